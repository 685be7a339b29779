"""What extension.js tells the courier, and what it is answered."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from peerpost.clients.kit import bridge, rows
from peerpost.clients.kit.hooks import is_work
from peerpost.clients.kit.rows import Row
from peerpost.clients.pi import RECORDS, entries, records, roots
from peerpost.clients.protocol import Hook, Route, Sighting
from peerpost.host import processes, termination

_MESSAGE = Route("extension", bridge.ROOM)
_NOT_WORK = ("peerpost_", "tool_search")
_EDIT_TOOLS = ("edit", "write")
# With no permission modes, these flags are all that narrows a session.
_SWITCHES = ("--no-tools", "-nt", "--no-builtin-tools", "-nbt", "--no-approve", "-na")
_WITH_A_VALUE = ("--tools", "-t", "--exclude-tools", "-xt", "--extension", "-e")


class Hooks(bridge.Hooks):
    plugin_records = RECORDS

    def read(self, payload: Row, meta: Mapping[str, Any]) -> Hook:
        record, calls = rows.part(payload, "record"), rows.parts(payload, "calls")
        hook = Hook("other", rows.text(record, "id") or "", mode="unguarded", payload=payload)
        cwd = rows.text(rows.part(record, "header"), "cwd") or ""
        edits = [path for call in calls if (path := _edited_by(call, cwd))]
        route = _MESSAGE if payload.get("carries") else None
        match payload.get("event"):
            case "start":
                return hook._replace(kind="start", resume_flags=_limits_in(payload.get("flags")))
            case "end":
                return hook._replace(kind="end", ending=_ending(rows.text(payload, "signal")))
            case "stop" | "error" | "bell" as kind:
                return hook._replace(kind=kind, route=route)
            case "prompt":
                return hook._replace(kind="prompt", route=route, by_person=True)
            case "tool":
                return hook._replace(kind="tool", will_edit=edits[0] if edits else None)
            case "step":
                worked = any(
                    is_work(c.get("name"), rows.text(c, "command"), _NOT_WORK) for c in calls
                )
                return hook._replace(kind="step", route=route, worked=worked, edited=edits)
        return hook

    def sight(self, hook: Hook) -> Sighting:
        return records.parse(hook.payload["record"], "").sighting("running")

    def _welcome(self, hello: Mapping[str, Any], process: processes.Process) -> tuple[str, Row]:
        header = rows.part(hello, "header")
        session_id = entries.session_id_of(header["id"], header["timestamp"])
        facts = {"id": session_id, "root": roots.default(self.surroundings)}
        return os.path.basename(session_id), facts


def _ending(signal: str | None) -> Literal["quit", "cut-off", "unclear"]:
    if signal == "SIGTERM":
        return "cut-off"
    return "quit" if signal is None and termination.has_terminal() else "unclear"


def _limits_in(flags: object) -> list[str] | None:
    if not isinstance(flags, list):
        return None
    words, kept = [*map(str, flags)], []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        kept += [word] if word in _SWITCHES else [word, following] if word in _WITH_A_VALUE else []
    return kept


def _edited_by(call: Row, cwd: str) -> str | None:
    path = rows.text(call, "path")
    if not path or call.get("name") not in _EDIT_TOOLS or call.get("failed"):
        return None
    return os.path.join(cwd, os.path.expanduser(path.removeprefix("@")))
