"""pi's transcripts as passages for search. Every branch of a session's tree is covered."""

import os
from collections.abc import Iterator, Mapping

from peerpost.clients import passage_files, passages, rows
from peerpost.clients.passages import Batch, Passage, Source, said_in, words_in
from peerpost.clients.pi import ids, roots
from peerpost.clients.protocol import Surroundings
from peerpost.clients.rows import Row
from peerpost.core.records import Problem

_BOOKKEEPING = (
    *("session", "session_info", "model_change", "thinking_level_change", "label", "custom"),
    "usage",
)


class Library:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings

    def sources(self, known: Mapping[str, str], problems: list[Problem]) -> Iterator[Source]:
        # `--session` and `--session-dir` put a transcript anywhere, under any name.
        folders = {os.path.dirname(path) for path in known}
        for root in roots.find(self._surroundings):
            usual = passages.entries(os.path.join(root, "sessions"), problems)
            folders.update(entry.path for entry in usual)
            folders.update(roots.chosen_folders(self._surroundings, root))
        distinct = {os.path.realpath(folder): folder for folder in sorted(folders)}
        for folder in distinct.values():
            for entry in passages.entries(folder, problems):
                session_id = known.get(entry.path) or ids.of_file(entry.name)
                if session_id and (source := passages.file_source(entry, session_id, problems)):
                    yield source

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        return passage_files.json_lines(source.key, mark, passages_in)


def library(surroundings: Surroundings) -> passages.Library:
    return Library(surroundings)


def passages_in(entry: Row) -> Iterator[Passage]:
    kind, at = entry.get("type"), rows.moment(entry, "timestamp")
    if kind == "message":
        yield from _message(rows.part(entry, "message"), at)
    elif kind == "custom_message":
        yield Passage(at, "context", said_in(entry.get("content")))
    elif kind in ("compaction", "branch_summary"):
        yield Passage(at, "context", said_in(entry.get("summary")))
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
        yield Passage(at, "context", said_in(content or message))
