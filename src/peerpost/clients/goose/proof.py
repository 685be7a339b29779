"""What Goose's database proves of the frames that were offered.

A frame was in context if it stands whole in a row that the model is given, and a later response of
the model follows. Order alone does not show that a response is later: Goose splits one response
into a row for each tool call, and writes each result between them.

Compaction rewrites rows and `/clear` deletes them, so every reading starts again at the first row
that matters, and reports what has changed since the last.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from peerpost.clients import rows
from peerpost.clients.goose import database, messages
from peerpost.clients.goose.database import Database, Unreadable
from peerpost.clients.goose.messages import Message
from peerpost.clients.protocol import Finding, Reading
from peerpost.core import envelope

Fate = Literal["dropped", "unclear", "recorded", "answered"]
_WORST_FIRST: tuple[Fate, ...] = ("dropped", "unclear", "recorded", "answered")
_GOOSES_OWN_ID = r"(msg_.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})?"


class Standing(NamedTuple):
    fate: Fate
    is_in_context: bool = False


def bookmark(transcript: str | None) -> str:
    end = 0
    with suppress(Unreadable), database.conversation(transcript or "") as (records, own_id):
        end = _Conversation(records, own_id).end()
    return json.dumps({"after": end})


def prove(transcript: str, bookmark: str | None, digests: Mapping[str, str]) -> Reading:
    saved = rows.parse(bookmark or "")
    # By token: its fate so far, or for one not found yet, the last row when it was first sought.
    before = rows.part(saved, "tokens")
    try:
        with database.conversation(transcript) as (records, own_id):
            conversation = _Conversation(records, own_id)
            end = conversation.end()
            standings, first_row = conversation.standings(saved.get("after", 0), digests)
            for token in digests.keys() - standings.keys():
                earlier = before.get(token, end)
                if isinstance(earlier, str) or conversation.has_prompt_after(earlier):
                    standings[token] = Standing("answered" if earlier == "answered" else "dropped")
    except Unreadable:
        return Reading([], bookmark, readable=False)
    tokens = {t: standings[t].fate if t in standings else before.get(t, end) for t in digests}
    mark = {"after": end if first_row is None else first_row - 1, "tokens": tokens}
    return Reading(_findings(standings, before), json.dumps(mark))


def _findings(standings: dict[str, Standing], before: Mapping[str, object]) -> list[Finding]:
    """First what happened to frames that have since left the context, then to the others."""
    gone: list[Finding] = []
    present: list[Finding] = []
    for token, standing in standings.items():
        if standing.fate != before.get(token):
            (present if standing.is_in_context else gone).append(Finding(standing.fate, token))
    has_lost_a_page = Standing("answered", is_in_context=False) in standings.values()
    return [*gone, *[Finding("compacted")] * has_lost_a_page, *present]


class _Conversation:
    def __init__(self, records: Database, own_id: str) -> None:
        self._records, self._own_id = records, own_id

    def end(self) -> int:
        last = "SELECT id FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT 1"
        return next((int(id_) for (id_,) in self._records.query(last, self._own_id)), 0)

    def has_prompt_after(self, row: int) -> bool:
        """If so, the turn that was offered a frame has ended without writing it down."""
        later = messages.select(self._records, self._own_id, "AND id > ? AND role = 'user'", row)
        return any(m.said and m.is_in_context and m.metadata.get("userVisible") for m in later)

    def standings(
        self, after: int, digests: Mapping[str, str]
    ) -> tuple[dict[str, Standing], int | None]:
        """Those of the frames that are mentioned, and the first row that mentions one."""
        found: dict[str, list[Standing]] = {}
        first_row = None
        marked = "AND id > ? AND role != 'assistant' AND instr(content_json, ?) ORDER BY id"
        for row in messages.select(self._records, self._own_id, marked, after, envelope.MARK):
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
                found.setdefault(token, []).append(Standing(own, row.is_in_context))
        best = {
            token: max(each, key=lambda s: (_WORST_FIRST.index(s.fate), s.is_in_context))
            for token, each in found.items()
        }
        return best, first_row

    def _fate_of(self, row: Message) -> Fate:
        if not self._marks_responses():  # a frame always follows one
            return "unclear"
        is_response_over = not row.is_tool_result
        is_usage_noted = is_response_over or self._follows_usage(row)
        for later in messages.select(self._records, self._own_id, "AND id > ? ORDER BY id", row.id):
            is_goose_speaking = later.role == "assistant" and not later.is_response
            if not row.is_in_context and (later.is_in_context or is_goose_speaking):
                break  # the summary that took its place
            if later.is_response:
                has_usage = "usage" in later.metadata  # one row of each response has it
                if is_response_over or (has_usage and is_usage_noted) or self._has_new_id(later):
                    return "answered"
                is_usage_noted |= has_usage
            elif later.role == "user" and later.said:
                is_response_over = True
        return "recorded" if row.is_in_context else "dropped"

    def _follows_usage(self, row: Message) -> bool:
        previous = "AND id < ? ORDER BY id DESC LIMIT 1"
        found = messages.select(self._records, self._own_id, previous, row.id)
        return any("usage" in each.metadata for each in found)

    def _has_new_id(self, response: Message) -> bool:
        """The rows of one response share the provider's id, or have one that Goose made up."""
        if re.fullmatch(_GOOSES_OWN_ID, response.message_id):
            return False
        return not self._exists("message_id = ? AND id < ?", response.message_id, response.id)

    def _marks_responses(self) -> bool:
        return self._exists("role = 'assistant' AND instr(metadata_json, '\"inference\"')")

    def _exists(self, condition: str, *values: object) -> bool:
        statement = f"SELECT 1 FROM messages WHERE session_id = ? AND {condition} LIMIT 1"
        return bool(list(self._records.query(statement, self._own_id, *values)))
