"""pi's transcripts as turns for `show`, and as passages for search, which cover every branch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from peerpost.clients import passages
from peerpost.clients.kit import passage_files, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.passages import Batch, Passage, Source, Walk, mail_in, said_in, words_in
from peerpost.clients.pi import entries, roots
from peerpost.core.records import Turn
from peerpost.host import files

_BOOKKEEPING = (
    *("session", "session_info", "model_change", "thinking_level_change", "label", "custom"),
    "usage",
)
_MOST_FORKS = 20
_OURS = "peerpost"  # the `customType` of what the extension puts before the model


class Transcripts(passages.Transcripts):
    def last_turns(self, transcript: str) -> Iterator[Turn]:
        """Follow the branch that was written last, which is the one that a resume goes on with."""
        head = entries.header(transcript)
        found = map(rows.parse, files.lines_backwards(transcript, rows.LOOK_BACK_BYTES))
        # The first format has no branches, and its found have no ids.
        is_first_format = head.get("type") == "session" and head.get("version") in (None, 1)
        if is_first_format or entries.is_understood(head):
            for entry in found if is_first_format else _last_branch(found):
                yield from passages.calls_in(passages_in(entry))
                yield from filter(None, [_turn(entry)])

    def folders(self) -> list[str]:
        found = roots.find(self.surroundings)
        chosen = (each for root in found for each in roots.chosen_folders(self.surroundings, root))
        return [*map(_usual, found), *chosen]

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        # `--session` and `--session-dir` put a transcript anywhere, under any name.
        holding = {os.path.dirname(path) for path in known}.union(folders)
        for root in roots.find(self.surroundings):
            holding.update(entry.path for entry in walk.entries(_usual(root)))
        distinct = {os.path.realpath(folder): folder for folder in sorted(holding)}
        for folder in distinct.values():
            for entry in walk.entries(folder):
                if session_id := known.get(entry.path) or entries.id_in_name(entry.name):
                    yield walk.source(entry.path, session_id)

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        return passage_files.json_lines(source, mark, passages_in, partial(_folders_in, source))


def _usual(root: str) -> str:
    return os.path.join(root, "sessions")


def _folders_in(source: Source, entry: Row, _: Sequence[str]) -> Iterator[str | None]:
    """Give the header's folder and those of its forks' parents, whose entries it has copied."""
    if entry.get("type") != "session":
        return
    for _generation in range(_MOST_FORKS):
        yield rows.text(entry, "cwd")
        if not (parent := rows.text(entry, "parentSession") or rows.text(entry, "branchedFrom")):
            return
        entry = {}
        with suppress(OSError):
            entry = entries.header(parent) if os.path.isfile(parent) else {}
        # pi keeps each folder's sessions apart, so one that is gone from elsewhere was not ours.
        if not entry and os.path.dirname(parent) != os.path.dirname(source.key):
            yield os.path.dirname(parent)


def passages_in(entry: Row) -> Iterator[Passage]:
    kind, at = entry.get("type"), rows.moment(entry, "timestamp")
    if kind == "message":
        yield from _message(rows.part(entry, "message"), at)
    elif kind == "custom_message":
        yield Passage(at, "context", said_in(entry.get("content")))
    elif kind in ("compaction", "branch_summary"):
        yield Passage(at, "context", said_in(entry.get("summary")))
    elif kind == "context_edit":
        yield Passage(at, "context", said_in(rows.part(entry, "replacement").get("content")))
    elif kind not in _BOOKKEEPING:
        yield Passage(at, "unparsed", words_in(entry))


def _message(message: Row, at: float | None) -> Iterator[Passage]:
    role, content = message.get("role"), message.get("content")
    if role == "user":
        yield Passage(at, "user", said_in(content))
    elif role == "toolResult":
        yield Passage(at, "tool-result", said_in(content))
    elif role == "assistant":
        for block in rows.parts(message, "content"):
            if block.get("type") == "toolCall":
                yield passages.tool_call(at, block.get("name"), block.get("arguments"))
            elif block.get("type") == "thinking":
                yield Passage(at, "thinking", said_in(block.get("thinking")))
            else:
                yield Passage(at, "assistant", said_in(block))
        yield Passage(at, "context", said_in(message.get("errorMessage")))
    elif role == "bashExecution":  # the person's `!command`
        yield passages.tool_call(at, "bash", message.get("command"))
        yield Passage(at, "tool-result", said_in(message.get("output")))
    elif role != "system":
        yield Passage(at, "context", said_in(content or message.get("summary") or message))


def _last_branch(latest_first: Iterator[Row]) -> Iterator[Row]:
    wanted: Any = ...
    for entry in latest_first:
        if "parentId" in entry and wanted in (..., entry.get("id")):
            wanted = entry["parentId"]
            yield entry


def _turn(entry: Row) -> Turn | None:
    message = entry if entry.get("type") == "custom_message" else entries.message_in(entry)
    role, text = message.get("role"), entries.text_in(message.get("content"))
    if message.get("customType") == _OURS:
        role, text = "peer", mail_in(text)
    is_said = role in ("user", "assistant", "peer") and text.strip()
    return Turn(rows.moment(entry, "timestamp"), str(role), text) if is_said else None
