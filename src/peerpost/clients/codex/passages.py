"""Codex's rollouts as passages for search. Its `event_msg` rows only repeat the items."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache

from peerpost.clients import passages
from peerpost.clients.codex import rollout, roots, threads
from peerpost.clients.kit import passage_files, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.kit.walk import Walk
from peerpost.clients.passages import Batch, Passage, Source, said_in, words_in
from peerpost.clients.protocol import Surroundings
from peerpost.core.records import Problem

_BOOKKEEPING = ("session_meta", "event_msg", "turn_context", "world_state", "token_usage")
_STANDING_KINDS = (".instructions", ".environment_context")
_METADATA = "internal_chat_message_metadata_passthrough"
_UNSAID_KEYS = ("type", "id", "call_id", "status", "encrypted_content", _METADATA)
_DEEPEST_SUBAGENT = 20


class Library:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings

    def folders(self) -> list[str]:
        found = roots.find(self._surroundings)
        return [os.path.join(root, top) for root in found for top in ("sessions", roots.ARCHIVE)]

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        found = [(roots.thread_of(e.name), e) for place in folders for e in _rollouts(place, walk)]
        sessions = set(known.values())
        parents = {id_: _parent_of(entry, walk) for id_, entry in found if id_ not in sessions}
        for thread_id, entry in found:
            owner = thread_id
            for _ in range(_DEEPEST_SUBAGENT):
                owner = owner if (parent := parents.get(owner)) is None else parent
            kind: passages.Kind = "main" if owner == thread_id else "subagent"
            if owner:
                yield walk.source(entry.path, owner, kind)

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        return passage_files.json_lines(source.key, mark, passages_in)


def library(surroundings: Surroundings) -> passages.Library:
    return Library(surroundings)


def _rollouts(folder: str, walk: Walk) -> Iterator[os.DirEntry[str]]:
    for entry in walk.entries(folder):
        if not entry.name.startswith("rollout-"):
            yield from _rollouts(entry.path, walk) if entry.name.isdecimal() else ()
        elif entry.name.endswith(".jsonl"):
            yield entry
        elif entry.name.endswith((".zst", ".gz")):
            walk.problems.append(Problem(entry.path, "it is compressed"))


def _parent_of(entry: os.DirEntry[str], walk: Walk) -> str | None:
    """None for a session. Empty for a thread that Codex runs for its own ends."""
    try:
        return _recorded_parent(entry.path) if entry.is_file() else None
    except (OSError, ValueError):
        walk.watch(entry.path)
        return None


@lru_cache(maxsize=20_000)
def _recorded_parent(path: str) -> str | None:
    if not (meta := rollout.meta(path)):
        raise ValueError("it has no header yet")
    if not threads.is_subagent(source := rows.part(meta, "source")):
        return None
    spawn = rows.part(rows.part(source, "subagent"), "thread_spawn")
    return (rows.text(meta | spawn, "parent_thread_id") or "").lower()


def passages_in(row: Row) -> Iterator[Passage]:
    kind, at = rows.text(row, "type") or "", rows.moment(row, "timestamp")
    # The earliest rollouts have the items themselves as rows.
    item = rows.part(row, "payload") if "payload" in row else row
    if kind.startswith(_BOOKKEEPING) or kind == "compacted":
        return
    if rollout.is_output(item):
        yield Passage(at, "tool-result", _with_json_decoded(said_in(item.get("output"))))
    elif rollout.is_call(item):
        name = " ".join(filter(None, (rows.text(item, key) for key in ("namespace", "name"))))
        given = item.get("arguments") or item.get("input") or item.get("action")
        arguments = rows.parse(given) or given if isinstance(given, str) else given
        yield passages.tool_call(at, name or item["type"], arguments)
    elif item.get("type") == "reasoning":
        yield Passage(at, "thinking", words_in(item, _UNSAID_KEYS))
    elif item.get("type") == "message":
        yield _message(item, at)
    else:
        yield Passage(at, "unparsed", words_in(item, _UNSAID_KEYS))


def _message(item: Row, at: float | None) -> Passage:
    content, kinds = item.get("content"), rows.part(item, _METADATA).get("content_item_kinds")
    if isinstance(content, list) and isinstance(kinds, list) and len(kinds) == len(content):
        labelled = zip(content, map(str, kinds), strict=True)
        content = [block for block, kind in labelled if not kind.endswith(_STANDING_KINDS)]
    if item.get("role") == "assistant":
        return Passage(at, "assistant", said_in(content))
    is_typed = item.get("role") == "user" and "user." in str(kinds or "user.")
    return Passage(at, "user" if is_typed else "context", said_in(content))


def _with_json_decoded(output: str) -> str:
    """An MCP tool's result can stand there as JSON, with its quotes and line ends escaped."""
    escaped = (line for line in output.split("\n") if line[:1] in '[{"' and "\\" in line)
    decoded = (words_in(rows.parse(f'{{"value":{line}}}'), ("type",)) for line in escaped)
    return "\n".join([*filter(None, decoded), output])
