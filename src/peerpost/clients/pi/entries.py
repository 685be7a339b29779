"""Reading a transcript: a header, then entries that form a tree by `id` and `parentId`."""

import os
from typing import Any

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core import limits

_VERSIONS = (2, 3)


def header(path: str) -> Row:
    """Read the transcript's first line. Raises OSError."""
    with open(path, "rb") as file:
        return rows.parse(file.readline(limits.RECORD_BYTES))


def is_understood(head: Row) -> bool:
    return head.get("type") == "session" and head.get("version") in _VERSIONS


def last_naming(path: str) -> list[Row]:
    """The entry that holds the session's name, if there is one. Raises OSError."""
    with open(path, "rb") as file:
        entries = (rows.parse(line) for line in file if b'"session_info"' in line[:100])
        return [entry for entry in entries if entry.get("type") == "session_info"][-1:]


def text_in(content: Any) -> str:
    if isinstance(content, str):
        return content
    blocks = rows.objects_in(content)
    return "\n".join(rows.text(b, "text") or "" for b in blocks if b.get("type") == "text")


def message_in(entry: Row) -> Row:
    return rows.part(entry, "message") if entry.get("type") == "message" else {}


def session_id_of(pi_id: str, began: str) -> str:
    """peerpost's id. One from `--session-id` is unique only in its folder, so it gets the date."""
    if _is_uuid(pi_id):
        return pi_id.lower()
    return f"{pi_id.lower()}-{''.join(filter(str.isdigit, began))}"


def own_id_in(session_id: str) -> str:
    """pi's id, from peerpost's."""
    return session_id if _is_uuid(session_id) else session_id.rpartition("-")[0]


def id_in_name(path: str) -> str | None:
    """The session id in the name of a transcript, which is <date>_<id>.jsonl."""
    stem, extension = os.path.splitext(os.path.basename(path))
    began, _, pi_id = stem.partition("_")
    is_dated = began[:4].isdigit() and began.endswith("Z")
    return session_id_of(pi_id, began) if extension == ".jsonl" and is_dated and pi_id else None


def _is_uuid(text: str) -> bool:
    return [len(part) for part in text.split("-")] == [8, 4, 4, 4, 12]
