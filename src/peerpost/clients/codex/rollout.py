"""Reading a rollout, Codex's transcript. Only its `response_item` rows are the model's context."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.codex import roots
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core import limits
from peerpost.core.records import Turn
from peerpost.core.text import storable
from peerpost.host import files

_LOOK_BACK_BYTES = 16 * 1024 * 1024
_SEGMENTS = 20


class Progress(NamedTuple):
    activity: str | None = None  # None where the rows are not understood
    since: float | None = None
    is_paused: bool = False  # Esc ended the last turn, so Codex holds its queue
    is_in_tool: bool = False


def meta(path: str) -> Row:
    with open(path, "rb") as file:
        return rows.part(rows.parse(file.readline(limits.RECORD_BYTES)), "payload")


def event_of(row: Row) -> str | None:
    return rows.text(rows.part(row, "payload"), "type") if row.get("type") == "event_msg" else None


def item_of(row: Row) -> Row:
    return rows.part(row, "payload") if row.get("type") == "response_item" else {}


def is_call(item: Row) -> bool:
    return (rows.text(item, "type") or "").endswith("_call")


def is_output(item: Row) -> bool:
    return (rows.text(item, "type") or "").endswith("_call_output")


def is_models(item: Row) -> bool:
    return item.get("role") == "assistant" or is_call(item)


def texts_of(item: Row) -> list[str]:
    key = "output" if is_output(item) else "content"
    found = [item.get(key), *(part.get("text") for part in rows.parts(item, key))]
    return [text for text in found if isinstance(text, str)]


def bypasses(approval_policy: object, sandbox: Row) -> bool:
    """With no sandbox, Codex has nothing to ask about."""
    return approval_policy == "never" or sandbox.get("type") in ("danger-full-access", "disabled")


def last_turn_bypasses(path: str) -> bool:
    with suppress(OSError):
        for line in files.lines_backwards(path, _LOOK_BACK_BYTES):
            if (
                b'"turn_context"' in line
                and (row := rows.parse(line)).get("type") == "turn_context"
            ):
                terms = rows.part(row, "payload")
                return bypasses(terms.get("approval_policy"), rows.part(terms, "sandbox_policy"))
    return False


def progress(path: str) -> Progress:
    """From the last row that tells, which is nearly always among the last three."""
    for line in files.lines_backwards(path, _LOOK_BACK_BYTES):
        row = rows.parse(line)
        event, item = event_of(row), item_of(row)
        if event in ("task_complete", "turn_aborted") or row.get("type") == "session_meta":
            is_paused = rows.part(row, "payload").get("reason") == "interrupted"
            return Progress("idle", rows.moment(row, "timestamp"), is_paused)
        if event == "task_started" or is_models(item) or is_output(item):
            return Progress("busy", rows.moment(row, "timestamp"), is_in_tool=is_call(item))
    return Progress()


def last_turns(path: str) -> Iterator[Turn]:
    """A fork, and what follows a rewind, point to the file that holds the turns before."""
    end = None
    for _ in range(_SEGMENTS):
        for line in files.lines_backwards(path, _LOOK_BACK_BYTES):
            row = rows.parse(line) if b'"message"' in line else {}
            ordinal = number(row, "ordinal") or 0
            if (end is None or ordinal < end) and (turn := _turn(row)):
                yield turn
        base = rows.part(meta(path), "history_base")
        if not (earlier := _segment(path, rows.text(base, "thread_id"))):
            return
        path, end = earlier, number(base, "end_ordinal_exclusive")


def number(row: Row, key: str) -> int | None:
    value = row.get(key)
    return value if type(value) is int else None


def _segment(beside: str, segment_id: str | None) -> str | None:
    is_archived = os.path.basename(os.path.dirname(beside)) == roots.ARCHIVE
    root = os.path.normpath(os.path.join(beside, *[os.pardir] * (2 if is_archived else 5)))
    found = (path for path in roots.rollouts(root) if roots.segment_of(path) == segment_id)
    return next(found, None) if segment_id else None


def _turn(row: Row) -> Turn | None:
    item = item_of(row)
    role = rows.text(item, "role")
    kinds = rows.part(item, "internal_chat_message_metadata_passthrough").get("content_item_kinds")
    is_typed = role == "user" and "user." in str(kinds or "user.")
    is_said = role == "assistant" and not rows.part(row, "metadata").get("compaction_output")
    text = "\n".join(texts_of(item)).strip()
    if role and text and (is_typed or is_said):
        return Turn(rows.moment(row, "timestamp"), role, storable(text))
    return None
