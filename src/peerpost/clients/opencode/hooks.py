"""What plugin.js tells the courier, and what it is answered."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from peerpost.clients import protocol
from peerpost.clients.kit import rows
from peerpost.clients.kit.hooks import is_work
from peerpost.clients.kit.rows import Row
from peerpost.clients.opencode import ASK_VARIABLE, RECORDS, database, records
from peerpost.clients.protocol import Answer, Hook, HookOutput, Route, Sighting
from peerpost.core import limits
from peerpost.host import processes

# OpenCode cuts no message, so the longest body goes whole.
_MESSAGE = Route("plugin", limits.BODY_BYTES + 8 * 1024)
_APPROVES_ALL = {"--auto", "--yolo", "--dangerously-skip-permissions"}
# They choose settings, and so permissions. A resume needs them too.
_VARIABLES = (
    "XDG_CONFIG_HOME",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_PERMISSION",
    ASK_VARIABLE,
)


class Hooks(protocol.Hooks):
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

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        if hook.payload.get("event") == "hello":
            return self._welcome(hook.payload)
        return HookOutput(json.dumps({"context": answer.context, "forPerson": answer.for_person}))

    def _welcome(self, hello: Mapping[str, Any]) -> HookOutput:
        """The parts of its record that the plugin cannot know, and the place to keep it."""
        process, environment = processes.find(hello["pid"]), self.surroundings.environment
        assert process, "it has just written to us"
        arguments = processes.arguments(process.pid) or []
        surface = records.surface_of(arguments)
        # Elsewhere a window or an app answers the requests for permission, and only it knows how.
        approval = "normal" if surface == "headless" else None
        facts = {
            "process": process.key,
            "surface": surface,
            "approval": "auto" if _APPROVES_ALL & {*arguments} else approval,
            "variables": {name: environment[name] for name in _VARIABLES if name in environment},
            "database": database.holding(self.surroundings, hello.get("session", "")),
            # That small window loads no plugin of its own, which would tell.
            "resumed": records.session_named_in(arguments) if "--mini" in arguments else None,
        }
        os.makedirs(folder := RECORDS.folder(self.surroundings), mode=0o700, exist_ok=True)
        path = os.path.join(folder, f"{process.pid}-{process.stamp}.json")
        return HookOutput(json.dumps({"facts": facts, "path": path}))


def _edited_by(call: Row) -> list[str]:
    if call.get("name") in ("edit", "write"):
        return list(filter(None, [rows.text(call, "filePath")]))
    patch = rows.text(call, "patchText") or ""
    return re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", patch, re.M)
