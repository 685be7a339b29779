"""Reading a transcript: a header, then entries that form a tree by `id` and `parentId`."""

from collections.abc import Iterator
from typing import Any

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core import envelope, limits
from peerpost.core.records import Turn
from peerpost.host import files

OURS = "peerpost"  # the `customType` of what the extension puts before the model
_VERSIONS = (2, 3)
_LOOK_BACK_BYTES = 16 * 1024 * 1024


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


def last_turns(path: str) -> Iterator[Turn]:
    """Along the branch that was written last, which is the one that a resume follows."""
    if not is_understood(header(path)):
        return
    wanted: Any = ...
    for entry in map(rows.parse, files.lines_backwards(path, _LOOK_BACK_BYTES)):
        if "parentId" not in entry or wanted not in (..., entry.get("id")):
            continue
        wanted, message = entry["parentId"], message_in(entry)
        role, text = message.get("role"), text_in(message.get("content"))
        if entry.get("type") == "custom_message" and entry.get("customType") == OURS:
            mail = text_in(entry.get("content"))
            role, text = "user", mail[mail.find(envelope.MARK) :] if envelope.MARK in mail else ""
        if role in ("user", "assistant") and text.strip():
            yield Turn(rows.moment(entry, "timestamp"), role, text)
