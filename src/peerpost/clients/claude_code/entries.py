"""Where a transcript lies, which of its rows are part of the conversation, and what they say."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from peerpost.clients.claude_code.registry import SESSION_ID, surface_of
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core.limits import TRANSCRIPT_LINE_BYTES
from peerpost.host import files

_HEAD_ROWS = 200
_CONTEXT_FIELDS = {"hook_additional_context": "content", "queued_command": "prompt"}


class Head(NamedTuple):
    """What the first rows of the conversation show."""

    began_at: float | None = None
    cwd: str | None = None
    surface: str | None = None
    is_branch: bool = False
    after_clear: bool = False


def find_transcript(root: str, session_id: str, cwd: str | None = None) -> str | None:
    projects, name = os.path.join(root, "projects"), f"{session_id}.jsonl"
    if cwd and os.path.isfile(usual := os.path.join(project_folder(root, cwd), name)):
        return usual
    # A session that was resumed elsewhere, or entered a worktree, keeps its file where it began.
    with suppress(OSError):
        found = (os.path.join(folder.path, name) for folder in files.entries(projects))
        return max(filter(os.path.isfile, found), key=os.path.getmtime, default=None)
    return None


def project_folder(root: str, cwd: str) -> str:
    return os.path.join(root, "projects", re.sub("[^A-Za-z0-9]", "-", cwd))


def context_of(row: Row) -> str | None:
    """The text that the row puts before the model, or None if it is no such row."""
    if row.get("type") == "user":
        return "\n".join(texts_in(rows.part(row, "message").get("content")))
    attachment = rows.part(row, "attachment")
    field = _CONTEXT_FIELDS.get(rows.text(attachment, "type") or "")
    return "\n".join(texts_in(attachment.get(field))) if field else None


def texts_in(content: Any, *, results: bool = True) -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield block
        elif isinstance(block, dict) and isinstance(block.get("text"), str):
            yield block["text"]
        elif isinstance(block, dict) and block.get("type") == "tool_result" and results:
            yield from texts_in(block.get("content"), results=False)


def is_tool_result(row: Row) -> bool:
    blocks = rows.parts(rows.part(row, "message"), "content")
    return any(block.get("type") == "tool_result" for block in blocks)


def command_in(row: Row) -> tuple[str, str] | None:
    """The slash command that the person ran, and its arguments."""
    said = row.get("content") if row.get("type") == "system" else None
    if row.get("type") == "user":
        said = rows.part(row, "message").get("content")
    found = isinstance(said, str) and re.match(
        r"<command-name>/(\w+)</command-name>(?>.*?<command-args>)(.*)</command-args>",
        said,
        re.DOTALL,
    )
    return (found[1], found[2].strip()) if found else None


def head(path: str | None) -> Head:
    found = Head()
    for line in _first_lines(path):
        row = rows.parse(line) if b'"uuid"' in line else {}
        if not row.get("uuid"):
            continue
        if found.began_at is None:
            surface = surface_of(rows.text(row, "entrypoint"))
            began_at = rows.moment(row, "timestamp")
            found = Head(began_at, rows.text(row, "cwd"), surface, "forkedFrom" in row)
        if command := command_in(row):
            return found._replace(after_clear=command[0] == "clear")
        if row.get("type") in ("user", "assistant") and not row.get("isMeta"):
            break
    return found


def _first_lines(path: str | None) -> Iterator[bytes]:
    if path is None:
        return
    try:
        with open(path, "rb") as file:
            yield from islice(iter(lambda: file.readline(TRANSCRIPT_LINE_BYTES), b""), _HEAD_ROWS)
    except OSError:
        return


def titles(path: str) -> tuple[str | None, str | None]:
    """The person's latest title and the model's. Raises OSError."""
    custom = next(_values(path, "custom-title", "customTitle"), None)
    return custom, next(_values(path, "ai-title", "aiTitle"), None)


def moved_to(path: str) -> str | None:
    """The folder that /cd last took the session to. Raises OSError."""
    return next(_values(path, "relocated", "relocatedCwd"), None)


def continuations(path: str) -> list[str]:
    """The ids under which the conversation went on, oldest first. Raises OSError."""
    found = _values(path, "continued-in", "continuedInSessionId")
    return [each.lower() for each in found if re.fullmatch(SESSION_ID, each)][::-1]


def _values(path: str, kind: str, key: str) -> Iterator[str]:
    for row in map(rows.parse, files.lines_with(path, f'"{kind}"'.encode())):
        if row.get("type") == kind and (value := rows.text(row, key)):
            yield value
