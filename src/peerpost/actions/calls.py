"""What every action is given: a request, with who makes it."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.runtime.remote import Spaces
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer

__all__ = ["Call", "HostCall", "Runtime", "Timeout", "ToolCall", "open_runtime"]


def open_runtime(
    folder: str | None = None, lock_wait_s: float = limits.STORE_LOCK_WAIT_S
) -> Runtime:
    return Runtime(folder, _open_spaces, lock_wait_s=lock_wait_s)


def _open_spaces(runtime: Runtime) -> Spaces:
    from peerpost.spaces.gateway import Gateway

    return Gateway(runtime)


class Call:
    """A command, or a call from Python. Nothing is looked up until an action needs it."""

    def __init__(self, runtime: Runtime, as_name: str | None = None) -> None:
        self.runtime, self.as_name = runtime, as_name

    @cached_property
    def snapshot(self) -> Snapshot:
        """A scan of everyone. After it, the store is right about every session."""
        return presence.scan(self.runtime)

    @cached_property
    def look(self) -> Snapshot:
        """For an action that concerns few sessions, and reads their state through the snapshot."""
        return vars(self).get("snapshot") or presence.look_at(self.runtime)

    @cached_property
    def caller(self) -> Caller:
        return callers.of_command(self.runtime, self.look, self.as_name)

    @cached_property
    def you(self) -> str | None:
        """The caller's id, for actions that only look: they open no mailbox for the terminal."""
        if self.as_name is None and "caller" not in vars(self):
            return callers.onlooker(self.runtime, self.look)
        return self.caller.id

    @property
    def is_by_person(self) -> bool:
        if "caller" in vars(self):
            return self.caller.mode == "person"
        return callers.surrounding_agent(self.runtime, self.look)[1] == "person"

    def describer(self) -> Describer:
        return Describer(self.runtime, vars(self).get("snapshot") or self.look, self.you)

    def take_news(self) -> str | None:
        """What an upgrade has to tell the person, once. It opens no store, and never fails."""
        store = self.runtime.store
        with suppress(PeerpostError):
            is_due = self.as_name is None and store.is_open and store.spaces.has_sharing_news()
            if is_due and self.is_by_person:
                return self.runtime.spaces.take_news()
        return None


class HostCall(Call):
    """A tool call by an MCP host that acts as a mailbox."""

    def __init__(self, runtime: Runtime, as_name: str) -> None:
        super().__init__(runtime, as_name)
        self.caller = callers.of_host(runtime, self.look, as_name)


class ToolCall(Call):
    """A tool call by an agent session."""

    def __init__(self, runtime: Runtime, client: str, meta: Mapping[str, Any]) -> None:
        super().__init__(runtime)
        self.caller = callers.of_tool_call(runtime, self.look, client, meta)
