"""Goose's hooks. Each notes that its session is open, and Stop alone can carry mail."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import apsw

from peerpost.clients import protocol
from peerpost.clients.goose import HANDSHAKE, database, hosts, launches, places, sightings
from peerpost.clients.goose.database import Database, GooseSession
from peerpost.clients.goose.records import Record, Records
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Answer, Hook, HookOutput, Route, Sighting
from peerpost.core import limits
from peerpost.host import processes

_TOOL_PREFIX = "peerpost_mail__"
# Goose cuts nothing here, so the largest body goes in one piece.
_STOP = Route("stop-hook", limits.BODY_BYTES + 16 * 1024)
_BLOCKS_PER_TURN = 8  # Goose discards the next one
_SHELLS_BETWEEN = 2  # Goose runs hooks through `sh`, which on Windows stays as their parent
_KINDS: dict[str, Literal["start", "prompt", "step", "stop", "end"]] = {
    HANDSHAKE: "start",
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "step",
    "Stop": "stop",
    "SessionEnd": "end",
}
EVENTS = [event for event in _KINDS if event != HANDSHAKE]
_NO_TURN = ("/compact", "/clear")  # they fire the prompt hook, and no Stop follows
_EDITING_TOOLS = ("write", "edit")
# Goose wraps the text in words that call it a denial.
_PREFACE = "Nothing was denied: peerpost uses this hook to hand you mail. Read it, then go on."
_HOW_MAIL_COMES = "Here it comes as a Stop hook's message when your turn ends, or sooner by inbox."


class Hooks(protocol.Hooks):
    def read(self, payload: Row, meta: Mapping[str, Any]) -> Hook:
        event = rows.text(payload, "event") or ""
        own_id = rows.text(payload, "session_id")
        if event == HANDSHAKE:
            own_id = self.surroundings.environment.get(places.SESSION_VARIABLE)
        launch = launches.nearest(processes.ancestors()[: _SHELLS_BETWEEN + 1])
        if not (own_id and launch and event in _KINDS):
            return Hook("other", "")
        with database.opened(places.default_root(self.surroundings)) as db:
            session = db.by_own_id(own_id)
            if session is None or session.is_subagent:
                return Hook("other", "")
            has_failed = event == "Stop" and _lacks_an_answer(db, session)
        records = Records(self.surroundings)
        with records.locked():
            record = _advance(records, sightings.record_of(session, launch, heard=True), payload)
            record = record._replace(program=__file__)
            if event == "Stop":
                record = record._replace(failures=record.failures + 1 if has_failed else 0)
            if event == HANDSHAKE:
                records.serve(record)
                if launch.is_server:
                    record = record._replace(courier=processes.own_key())
            sighting = sightings.of_open(record, session, self.surroundings)
            if event == "SessionEnd":
                records.remove(record)
                sighting = sighting._replace(state="stopped")
            else:
                records.save(record)
        tool = rows.text(payload, "tool_name")
        can_carry = event == "Stop" and not has_failed and record.blocks < _BLOCKS_PER_TURN
        return Hook(
            kind="error" if has_failed else _KINDS[event],
            session_id=session.id,
            route=_STOP if can_carry else None,
            mode=sighting.detail.mode,
            can_show=False,
            last_chance=True,
            is_read_at_once=True,
            by_person=event == "UserPromptSubmit" and payload.get("message") != hosts.DOORBELL,
            ending="quit",  # a signal fires no hook
            worked=bool(tool and not tool.startswith(_TOOL_PREFIX)),
            edited=_edited(payload) if tool in _EDITING_TOOLS else (),
            payload={"event": event, "sighting": sighting},
        )

    def sight(self, hook: Hook) -> Sighting:
        sighting: Sighting = hook.payload["sighting"]
        return sighting

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        event = hook.payload.get("event")
        if event == HANDSHAKE:
            return HookOutput(f"{_HOW_MAIL_COMES}\nAs of this session's opening: {answer.context}")
        if event != "Stop":
            return HookOutput()
        record: Record = hook.payload["sighting"].detail.record
        records = Records(self.surroundings)
        with suppress(OSError):  # the mail is on record as offered, so it must go out
            if answer.context:
                records.save(record._replace(blocks=record.blocks + 1))
            else:
                records.save(record._replace(blocks=0, idle_since=time.time()))
        block = {"decision": "block", "reason": f"{_PREFACE}\n{answer.context}"}
        return HookOutput(json.dumps(block) if answer.context else "")


def _advance(records: Records, fresh: Record, payload: Row) -> Record:
    """Update the record. Any event can be first: `/new` and `run --resume` fire no SessionStart."""
    record = records.current(fresh)
    if not (record and record.heard and record.state(records.life) == "running"):
        record = fresh._replace(idle_since=time.time())
    event = payload.get("event")
    if event == "UserPromptSubmit" and payload.get("message") not in _NO_TURN:
        return record._replace(idle_since=None, blocks=0)
    return record._replace(idle_since=None) if event in ("PostToolUse", "Stop") else record


def _lacks_an_answer(db: Database, session: GooseSession) -> bool:
    """Whether the model failed. Stop fires then too, and the failed request leaves no row."""
    last = "SELECT role FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT 1"
    with suppress(apsw.SQLError):
        return list(db.query(last, session.own_id)) == [("user",)]
    return False


def _edited(payload: Row) -> list[str]:
    path = rows.text(rows.part(payload, "tool_input"), "path")
    folder = rows.text(payload, "working_dir") or ""
    return [os.path.join(folder, path)] if path else []
