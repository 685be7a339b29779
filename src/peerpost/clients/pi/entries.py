"""Reading a transcript: a header, then entries that form a tree by `id` and `parentId`."""

from typing import Any

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core import limits

_VERSIONS = (2, 3)


def header(path: str) -> Row:
    """Raises OSError."""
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
    blocks = rows.parts({"content": content}, "content")
    return "\n".join(rows.text(b, "text") or "" for b in blocks if b.get("type") == "text")


def message_in(entry: Row) -> Row:
    return rows.part(entry, "message") if entry.get("type") == "message" else {}
