"""Being a session's courier, and answering its hooks."""

import json
from collections.abc import Mapping
from typing import Any

from peerpost.actions.calls import Call, ToolCall, open_runtime
from peerpost.clients.protocol import HookOutput
from peerpost.core import limits
from peerpost.courier import hooks
from peerpost.courier.loop import DeliveryLoop
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers


def surrounding_client(runtime: Runtime) -> str | None:
    """The client that has started this process, if any has."""
    return callers.surrounding_client(runtime)


def record_fault(runtime: Runtime, during: str, error: Exception) -> None:
    faults.record(runtime.folder, during, error)
    runtime.close()


class Courier:
    def __init__(self, runtime: Runtime, client: str) -> None:
        self._runtime, self._client = runtime, client
        self.loop = DeliveryLoop(runtime.another(), client)
        self.longest_wait_s = runtime.client(client).traits.longest_wait_s

    def answer_hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> str | None:
        """None after a fault of ours, which must never block a prompt."""
        try:
            return hooks.handle(self._runtime, self._client, payload, meta, self.loop.nudge).stdout
        except Exception as error:
            self.loop.note_fault("answering a hook", error)
            self._runtime.close()
            return None

    def call(self, runtime: Runtime, meta: Mapping[str, Any]) -> Call:
        call = ToolCall(runtime, self._client, meta)
        if not call.caller.subagent:
            self.loop.nudge(meta, call.caller.id)
        return call


def answer_hook(folder: str | None, client: str, payload: bytes) -> HookOutput:
    """For a hook that is a command."""
    runtime = open_runtime(folder, limits.HOOK_LOCK_WAIT_S)
    try:
        return hooks.handle(runtime, client, json.loads(payload), {})
    except Exception as error:  # a fault of ours never blocks a prompt
        cause = faults.record(runtime.folder, f"answering a hook of {client}", error)
        return HookOutput(stderr=f"peerpost: {cause}\n")
