"""What Goose's database proves of the frames that were offered.

A frame was in context if it stands whole in a row that the model is given, and a later response of
the model follows. Order alone does not show that a response is later: Goose splits one response
into a row for each tool call, and writes each result between them. Nor do rows say which process
wrote them, so once two have been in a turn at once, only a turn that begins afterwards counts.

Compaction rewrites rows and `/clear` deletes them, so every reading starts again at the first row
that matters, and reports what has changed since the last.
"""

import json
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from peerpost.clients import protocol
from peerpost.clients.goose import database, messages, places
from peerpost.clients.goose.database import Database
from peerpost.clients.goose.messages import GooseMessage
from peerpost.clients.goose.records import Records
from peerpost.clients.kit import rows
from peerpost.clients.kit.database import Unreadable
from peerpost.clients.protocol import FrameEvent, ProofReport
from peerpost.core import envelope

Fate = Literal["dropped", "unclear", "recorded", "answered"]
_WORST_FIRST: tuple[Fate, ...] = ("dropped", "unclear", "recorded", "answered")
_GOOSES_OWN_ID = r"(msg_.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})?"


class FrameState(NamedTuple):
    fate: Fate
    is_in_context: bool = False


class Proof(protocol.Proof):
    def bookmark(self, transcript: str | None) -> str:
        return (transcript and self.prove(transcript, None, {}).bookmark) or "{}"

    def prove(
        self, transcript: str, bookmark: str | None, digests: Mapping[str, str]
    ) -> ProofReport:
        saved = rows.parse(bookmark or "")
        # By token: its fate so far, or if not found yet, the last row when it was first sought.
        before = rows.part(saved, "tokens")
        is_contested = Records(self.surroundings).is_contested(places.parts_of(transcript)[1])
        try:
            with database.conversation(transcript) as (db, own_id):
                conversation = _Conversation(db, own_id)
                end = conversation.end()
                contested = end if is_contested else saved.get("contested")
                if contested is not None:
                    conversation.trusted_from = conversation.prompt_after(contested) or end + 1
                after = saved.get("after", 0) if digests else end
                states, first_row = conversation.states(after, digests)
                for token in digests.keys() - states.keys():
                    earlier = before.get(token, end)
                    if isinstance(earlier, str) or conversation.prompt_after(earlier):
                        states[token] = FrameState("dropped")  # deleted, or never written
        except Unreadable:
            return ProofReport([], bookmark, readable=False)
        states |= {
            token: state._replace(fate="answered")
            for token, state in states.items()
            if before.get(token) == "answered"
        }
        tokens = {t: states[t].fate if t in states else before.get(t, end) for t in digests}
        after = end if first_row is None else first_row - 1
        mark = {"after": after, "tokens": tokens, "contested": contested}
        return ProofReport(_events(states, before), json.dumps(mark))


def _events(states: dict[str, FrameState], before: Mapping[str, object]) -> list[FrameEvent]:
    """Report the changed fates: first of frames that have left the context, then of the others."""
    gone: list[FrameEvent] = []
    present: list[FrameEvent] = []
    for token, state in states.items():
        if state.fate != before.get(token):
            (present if state.is_in_context else gone).append(FrameEvent(state.fate, token))
    if FrameState("answered", is_in_context=False) in states.values():
        gone.append(FrameEvent("compacted"))
    return gone + present


class _Conversation:
    def __init__(self, db: Database, own_id: str) -> None:
        self._db, self._own_id = db, own_id
        self.trusted_from = 0  # responses in earlier rows prove nothing

    def end(self) -> int:
        last = "SELECT id FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT 1"
        return next((int(id_) for (id_,) in self._db.query(last, self._own_id)), 0)

    def prompt_after(self, row: int) -> int | None:
        later = messages.select(self._db, self._own_id, "AND id > ? ORDER BY id", row)
        return next((message.id for message in later if message.is_prompt), None)

    def states(
        self, after: int, digests: Mapping[str, str]
    ) -> tuple[dict[str, FrameState], int | None]:
        """Find the state of each frame that is mentioned, and the first row that mentions one."""
        found: dict[str, list[FrameState]] = {}
        first_row = None
        marked = "AND id > ? AND role != 'assistant' AND instr(content_json, ?) ORDER BY id"
        for row in messages.select(self._db, self._own_id, marked, after, envelope.MARK):
            if not (mentioned := [t for t in envelope.tokens_in(row.raw) if t in digests]):
                continue
            first_row = first_row or row.id
            whole = envelope.whole_frames(row.for_model, digests)
            is_clear = row.is_understood and row.role == "user"
            fate = self._fate_of(row) if whole and is_clear else "unclear"
            # A shell's output is cut when it is long, and another route may do better.
            is_cut = is_clear and row.is_tool_result and envelope.MARK in row.for_model
            for token in mentioned:
                own: Fate = fate if token in whole else "dropped" if is_cut else "unclear"
                found.setdefault(token, []).append(FrameState(own, row.is_in_context))
        best = {
            token: max(each, key=lambda s: (_WORST_FIRST.index(s.fate), s.is_in_context))
            for token, each in found.items()
        }
        return best, first_row

    def _fate_of(self, row: GooseMessage) -> Fate:
        if not self._marks_responses():  # a frame always follows one
            return "unclear"
        is_response_over = not row.is_tool_result
        is_usage_noted = is_response_over or self._follows_usage(row)
        for later in messages.select(self._db, self._own_id, "AND id > ? ORDER BY id", row.id):
            is_goose_speaking = later.role == "assistant" and not later.is_response
            if not row.is_in_context and (later.is_in_context or is_goose_speaking):
                break  # the summary that took its place
            if later.is_response and later.id >= self.trusted_from:
                has_usage = "usage" in later.metadata  # one row of each response has it
                if is_response_over or (has_usage and is_usage_noted) or self._has_new_id(later):
                    return "answered"
                is_usage_noted |= has_usage
            elif later.role == "user" and later.said:
                is_response_over = True
        return "recorded" if row.is_in_context else "dropped"

    def _follows_usage(self, row: GooseMessage) -> bool:
        previous = "AND id < ? ORDER BY id DESC LIMIT 1"
        found = messages.select(self._db, self._own_id, previous, row.id)
        return any("usage" in each.metadata for each in found)

    def _has_new_id(self, response: GooseMessage) -> bool:
        """Whether the row begins a response, going by the provider's id, which its rows share."""
        if re.fullmatch(_GOOSES_OWN_ID, response.message_id):
            return False
        return not self._exists("message_id = ? AND id < ?", response.message_id, response.id)

    def _marks_responses(self) -> bool:
        return self._exists("role = 'assistant' AND instr(metadata_json, '\"inference\"')")

    def _exists(self, condition: str, *values: object) -> bool:
        statement = f"SELECT 1 FROM messages WHERE session_id = ? AND {condition} LIMIT 1"
        return bool(list(self._db.query(statement, self._own_id, *values)))
