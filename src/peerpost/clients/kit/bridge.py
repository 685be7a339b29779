"""The courier's end of bridge.js: answering a plugin, reading its record, and ringing it."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from peerpost.clients import protocol
from peerpost.clients.kit import rows
from peerpost.clients.kit.plugin_records import PluginRecords
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Access, Answer, Hook, HookOutput, Route, Sighting
from peerpost.core import limits
from peerpost.host import doorbell, processes

ROOM = limits.BODY_BYTES + 8 * 1024  # for a client that cuts no message: the longest goes whole
_FORMAT = 1
_BELL = Route("bell", ring_again_s=1, reaches_person=True)


def process_in(record: Row) -> str:
    """The key of the process that wrote a record. Raises ValueError if that is not understood."""
    if record.get("format") != _FORMAT:
        raise ValueError("it was written by another version of peerpost")
    if not re.fullmatch(r"[^/]*/[^/]*/\d+/[^/]*", process := rows.text(record, "process") or ""):
        raise ValueError("it names no process")
    return process


def port_in(record: Row) -> int:
    """The port of the plugin's doorbell, or 0."""
    port = record.get("port")
    return port if isinstance(port, int) and 0 < port < 2**16 else 0


def activity_in(record: Row) -> str | None:
    activity = rows.text(record, "activity")
    return activity if activity in ("idle", "busy", "needs-person") else None


class Hooks(protocol.Hooks):
    plugin_records: ClassVar[PluginRecords]

    @abstractmethod
    def _welcome(self, hello: Mapping[str, Any], process: processes.Process) -> tuple[str, Row]:
        """Give a name for the plugin's record, and the facts for it that only peerpost knows."""

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        if hook.payload.get("event") != "hello":
            reply = {"context": answer.context, "forPerson": answer.for_person}
            return HookOutput(json.dumps(reply))
        process = processes.find(hook.payload["pid"])
        assert process, "it has just written to us"
        name, facts = self._welcome(hook.payload, process)
        folder = self.plugin_records.folder(self.surroundings)
        os.makedirs(folder, mode=0o700, exist_ok=True)
        path = os.path.join(folder, f"{process.pid}-{name}.json")
        return HookOutput(json.dumps({"facts": facts | {"process": process.key}, "path": path}))


class Routes(protocol.Routes):
    """Wakes a session by a ring on `detail.port`, after which its plugin asks for the mail."""

    def _by_bell(
        self, sighting: Sighting, next_turn: Access, obstacle: str | None, *, has_courier: bool
    ) -> Access:
        """Make `next_turn` a wake, or add why not. `obstacle` is the client's own reason."""
        if not has_courier:
            why = "its courier is starting: if this lasts, run `peerpost doctor`"
        elif sighting.surface == "headless":
            why = "it runs one prompt: gets mail at its next step"
        elif obstacle:
            why = obstacle
        elif not sighting.detail.port:
            why = "it has no loopback to be rung on: type a prompt there"
        else:
            return next_turn._replace(reach="wake", routes=[_BELL])
        return next_turn._replace(why=why)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        doorbell.ring([sighting.detail.port])
