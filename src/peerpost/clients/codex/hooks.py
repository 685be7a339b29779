"""Codex's hook payloads and outputs. plugin.py says which events come here."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from peerpost.clients import protocol
from peerpost.clients.codex import DOORBELL, liveness, rollout, roots
from peerpost.clients.codex.discovery import Discovery
from peerpost.clients.codex.routes import why_unwatched
from peerpost.clients.kit import rows
from peerpost.clients.kit.hooks import is_work, json_output
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Answer, Depth, Hook, HookOutput, Route, Sighting
from peerpost.core import envelope
from peerpost.host import processes

_NOT_WORK = ("mcp__peerpost__", "tool_search")
_STALE = "peerpost: no mail waits any more, so its doorbell was dropped."


def _size_in_stop(text: str) -> int:
    """Measure a Stop hook's text. A body with `<`, `>` or `&` never fits: Codex escapes them."""
    if text.startswith(envelope.MARK) and re.search("[<>&]", text):
        return sys.maxsize
    return envelope.utf8_size(text)


# Codex cuts the middle out of longer output. The plugin lifts the first cap to 40,000 bytes.
CONTEXT = Route("hook", 32_000)
_STOP = Route("stop-hook", 9_000, _size_in_stop)


class Hooks(protocol.Hooks):
    def read(self, payload: Row, meta: Mapping[str, Any]) -> Hook:
        session_id = (rows.text(payload, "session_id") or "").lower()
        # A subagent's hooks come under its parent's id. Only the call's metadata tells them apart.
        subagent = str(meta.get("threadId")).lower() != session_id
        hook = Hook("other", session_id, subagent=subagent, payload=payload)
        match payload.get("hook_event_name"):
            case "SessionStart" if not subagent:
                hook = hook._replace(kind="start", is_read_at_once=True)  # it fires with a turn
            case "UserPromptSubmit" if not subagent:
                hook = _prompt(hook, payload)
            case "PreToolUse":
                hook = hook._replace(kind="tool", will_edit=next(iter(_patched(payload)), None))
            case "PostToolUse":
                worked = is_work(payload.get("tool_name"), _command(payload), _NOT_WORK)
                edited = _patched(payload)
                hook = hook._replace(kind="step", route=CONTEXT, worked=worked, edited=edited)
            case "Stop":
                hook = hook._replace(kind="stop", route=_STOP)
        # An ephemeral thread has no transcript that could prove anything.
        if not rows.text(payload, "transcript_path"):
            return hook._replace(route=None)
        # With no route the doorbell is dropped, and the mail waits.
        return hook._replace(route=None) if self._rings_unwatched(hook) else hook

    def sight(self, hook: Hook) -> Sighting:
        root, payload = roots.default(self.surroundings), hook.payload
        host = liveness.remembered(self.surroundings, root, hook.session_id)
        parent = None if host else processes.find(processes.parent())
        process = host.process if host else parent.key if parent else None
        sighting = Sighting(hook.session_id, "running", root, process=process)
        if hook.subagent:
            return sighting
        return sighting._replace(
            cwd=rows.text(payload, "cwd"), transcript=rows.text(payload, "transcript_path")
        )

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        if hook.kind == "bell" and not answer.context:
            return json_output(hook, Answer(), {}, block=answer.for_person or _STALE)
        if hook.kind == "stop" or not answer.context:
            return json_output(hook, answer, {}, block=answer.context)
        return json_output(hook, answer, {"additionalContext": answer.context})

    def _rings_unwatched(self, hook: Hook) -> bool:
        """Whether this is a doorbell whose window has gone since it was queued."""
        if hook.kind != "bell":
            return False
        sightings = Discovery(self.surroundings).survey(Depth.LIVE).sightings
        running = (each for each in sightings if each.state == "running")
        own = next((each for each in running if each.id == hook.session_id), None)
        return bool(own and why_unwatched(self.surroundings, own))


def _prompt(hook: Hook, row: Row) -> Hook:
    prompt, transcript = str(row.get("prompt", "")), rows.text(row, "transcript_path")
    is_bell = prompt == DOORBELL
    # The payload's mode says nothing of the sandbox.
    bypasses = row.get("permission_mode") == "bypassPermissions" or (
        transcript and rollout.last_turn_bypasses(transcript)
    )
    return hook._replace(
        kind="bell" if is_bell else "prompt",
        route=CONTEXT,
        mode="bypasses" if bypasses else "asks",
        by_person=not is_bell,
    )


def _command(row: Row) -> str:
    return rows.text(rows.part(row, "tool_input"), "command") or ""


def _patched(row: Row) -> list[str]:
    if row.get("tool_name") != "apply_patch":
        return []
    paths = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", _command(row))
    return [os.path.join(rows.text(row, "cwd") or "", path.strip()) for path in paths]
