"""What plugin.js tells the courier, and what it is answered."""

import re
from collections.abc import Mapping
from typing import Any

from peerpost.clients.kit import bridge, rows
from peerpost.clients.kit.hooks import is_work
from peerpost.clients.kit.rows import Row
from peerpost.clients.opencode import ASK_VARIABLE, CONFIG_VARIABLES, RECORDS, database, records
from peerpost.clients.protocol import Hook, Route, Sighting
from peerpost.host import processes

_MESSAGE = Route("plugin", bridge.ROOM)
_APPROVES_ALL = {"--auto", "--yolo", "--dangerously-skip-permissions"}
_KEPT = (*CONFIG_VARIABLES, ASK_VARIABLE)  # they decide on permissions, so a resume needs them


class Hooks(bridge.Hooks):
    plugin_records = RECORDS

    def read(self, payload: Row, meta: Mapping[str, Any]) -> Hook:
        session, call = rows.part(payload, "session"), rows.part(payload, "call")
        mode, edits = records.mode_in(session), _edited_by(call)
        hook = Hook(
            "other",
            (rows.text(session, "id") or "").lower(),
            route=_MESSAGE if payload.get("carries") else None,
            subagent=bool(payload.get("subagent")),
            mode=None if mode == "unknown" else mode,
            client_mode=records.client_mode_in(session),
            can_show=bool(payload.get("canShow")),
            payload=payload,
        )
        match payload.get("event"):
            case "stop" | "error" | "bell" as kind:
                return hook._replace(kind=kind)
            case "start":
                return hook._replace(kind="start", can_show=False)
            case "end":
                return hook._replace(kind="end", ending=payload.get("ending", "unclear"))
            case "prompt":
                return hook._replace(kind="prompt", by_person=True)
            case "tool" | "mode":
                return hook._replace(kind="tool", will_edit=next(iter(edits), None))
            case "step":
                worked = is_work(call.get("name"), rows.text(call, "command"), ("peerpost_",))
                return hook._replace(kind="step", worked=bool(call) and worked, edited=edits)
        return hook

    def sight(self, hook: Hook) -> Sighting:
        return records.sighting(hook.payload["record"], hook.payload["session"], "running")

    def _welcome(self, hello: Mapping[str, Any], process: processes.Process) -> tuple[str, Row]:
        environment = self.surroundings.environment
        arguments = processes.arguments(process.pid) or []
        surface = records.surface_of(arguments)
        # Elsewhere a window or an app answers the requests for permission, and only it knows how.
        approval = "normal" if surface == "headless" else None
        return process.stamp, {
            "surface": surface,
            "approval": "auto" if _APPROVES_ALL & {*arguments} else approval,
            "variables": {name: value for name, value in environment.items() if name in _KEPT},
            "database": database.holding(self.surroundings, hello.get("session", "")),
            # That small window loads no plugin of its own, which would tell.
            "resumed": records.session_named_in(arguments) if "--mini" in arguments else None,
        }


def _edited_by(call: Row) -> list[str]:
    if call.get("name") in ("edit", "write"):
        return list(filter(None, [rows.text(call, "filePath")]))
    patch = rows.text(call, "patchText") or ""
    return re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", patch, re.M)
