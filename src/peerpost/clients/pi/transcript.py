"""Reading a transcript: a header, then entries that form a tree by `id` and `parentId`."""

from collections.abc import Iterator
from typing import Any

from peerpost.clients.kit import rows
from peerpost.clients.kit.mail_text import mail_in
from peerpost.clients.kit.rows import Row
from peerpost.core import limits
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
    head = header(path)
    entries = map(rows.parse, files.lines_backwards(path, _LOOK_BACK_BYTES))
    # The first format has no branches, and its entries have no ids.
    is_first_format = head.get("type") == "session" and head.get("version") in (None, 1)
    if is_first_format or is_understood(head):
        yield from filter(None, map(_turn, entries if is_first_format else _last_branch(entries)))


def _last_branch(entries: Iterator[Row]) -> Iterator[Row]:
    wanted: Any = ...
    for entry in entries:
        if "parentId" in entry and wanted in (..., entry.get("id")):
            wanted = entry["parentId"]
            yield entry


def _turn(entry: Row) -> Turn | None:
    message = entry if entry.get("type") == "custom_message" else message_in(entry)
    role, text = message.get("role"), text_in(message.get("content"))
    if message.get("customType") == OURS:
        role, text = "peer", mail_in(text)
    is_said = role in ("user", "assistant", "peer") and text.strip()
    return Turn(rows.moment(entry, "timestamp"), str(role), text) if is_said else None
