"""Codex's rollouts as turns for `show`, and as passages for search."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice

from peerpost.clients import passages
from peerpost.clients.codex import DOORBELL, rollout, roots, threads
from peerpost.clients.kit import packed, passage_files, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.passages import Batch, Passage, Source, Walk, mail_in, said_in, words_in
from peerpost.core.records import Turn
from peerpost.core.text import storable

_BOOKKEEPING_ROWS = (
    *("session_meta", "event_msg", "turn_context", "world_state", "token_usage"),
    *("dynamic_tools_updated", "retained_context", "security_risk_score"),
    "inter_agent_communication_metadata",
)
_SPOKEN_ROWS = ("inter_agent_communication", "realtime_item")
# They hold tool definitions, settings, or only what is encrypted.
_UNSAID_ITEMS = (
    *("additional_tools", "configuration_update", "ghost_snapshot", "other"),
    *("compaction", "compaction_summary", "compaction_trigger", "context_compaction"),
)
_UNSAID_KEYS = ("type", "id", "call_id", "status", "encrypted_content", rollout.METADATA)
_ARGUMENT_KEYS = ("arguments", "input", "action", "revised_prompt")
_SHELL_COMMAND = r"(?s)<user_shell_command>\s*<command>(.*?)</command>\s*<result>(.*)</result>"
_DEEPEST_SUBAGENT = 20


class Transcripts(passages.Transcripts):
    def last_turns(self, transcript: str) -> Iterator[Turn]:
        """What was said, latest first, back through the files that this one goes on from."""
        for segment, end in rollout.segments(transcript):
            for line in rollout.lines_backwards(segment):
                row = rows.parse(line)
                ordinal = rows.number(row, "ordinal") or 0
                if end is None or ordinal < end:
                    yield from passages.calls_in(passages_in(row))
                    yield from filter(None, [_turn(row)])

    def folders(self) -> list[str]:
        found = roots.find(self.surroundings)
        return [os.path.join(root, top) for root in found for top in ("sessions", roots.ARCHIVE)]

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        found = [
            (rollout.thread_of(e.name), e) for place in folders for e in _rollouts(place, walk)
        ]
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
        return passage_files.json_lines(source, mark, passages_in, partial(_folders_in, source))


def _rollouts(folder: str, walk: Walk) -> Iterator[os.DirEntry[str]]:
    for entry in walk.entries(folder):
        if not entry.name.startswith("rollout-"):
            yield from _rollouts(entry.path, walk) if entry.name.isdecimal() else ()
        elif rollout.is_rollout(entry.path):
            yield entry


def _parent_of(entry: os.DirEntry[str], walk: Walk) -> str | None:
    """The parent of a subagent's rollout. None for a session, and empty for Codex's own thread."""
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


def _folders_in(source: Source, row: Row, _: Sequence[str]) -> Iterator[str | None]:
    """Give a row's folder and, for a fork such as `/cd` makes, those of the turns it brought."""
    if row.get("type") == "session_meta" and rows.part(row, "payload").get("history_base"):
        for path, end in islice(rollout.segments(source.key), 1, None):
            with packed.opened(path) as file:
                named = (rows.parse(line) for line in file if b'"cwd"' in line)
                taken = (r for r in named if not end or (rows.number(r, "ordinal") or 0) < end)
                yield from map(_folder_in, taken)
    yield _folder_in(row)


def _folder_in(row: Row) -> str | None:
    names_folder = row.get("type") in ("session_meta", "turn_context")
    return rows.text(rows.part(row, "payload"), "cwd") if names_folder else None


def passages_in(row: Row) -> Iterator[Passage]:
    kind, at = rows.text(row, "type") or "", rows.moment(row, "timestamp")
    item = rollout.content_of(row)
    item_kind = item.get("type")
    # The earliest rollouts begin with a header that has no type, and mark each turn's end.
    is_early_bookkeeping = not kind and ("record_type" in row or {"id", "timestamp"} <= row.keys())
    if kind.startswith(_BOOKKEEPING_ROWS) or item_kind in _UNSAID_ITEMS or is_early_bookkeeping:
        return
    if kind == "compacted":
        yield Passage(at, "context", said_in(item.get("message")))
    elif rollout.is_output(item):
        yield Passage(at, "tool-result", _with_json_decoded(said_in(item.get("output"))))
    elif item_kind == "tool_search_output":
        yield Passage(at, "tool-result", words_in(item.get("tools"), ("type", "parameters")))
    elif rollout.is_call(item):
        name = " ".join(filter(None, (rows.text(item, key) for key in ("namespace", "name"))))
        given = next(filter(None, map(item.get, _ARGUMENT_KEYS)), None)
        arguments = rows.parse(given) or given if isinstance(given, str) else given
        yield passages.tool_call(at, name or item_kind, arguments)
    elif item_kind == "reasoning":
        yield Passage(at, "thinking", words_in(item, _UNSAID_KEYS))
    elif item_kind in ("message", "agent_message") or kind in _SPOKEN_ROWS:
        role, text = rollout.speech(row)
        if role == "context" and (ran := re.match(_SHELL_COMMAND, text)):  # the person's `!command`
            yield passages.tool_call(at, "shell", ran[1].strip())
            role, text = "tool-result", ran[2].strip()
        yield Passage(at, role, text)
    else:
        yield Passage(at, "unparsed", words_in(item, _UNSAID_KEYS))


def _with_json_decoded(output: str) -> str:
    """Put the words of any escaped JSON lines, such as an MCP tool's result, before the output."""
    escaped = (line for line in output.split("\n") if line[:1] in '[{"' and "\\" in line)
    decoded = (words_in(rows.parse_value(line), ("type",)) for line in escaped)
    return "\n".join([*filter(None, decoded), output])


def _turn(row: Row) -> Turn | None:
    role, text = rollout.speech(row)
    if role == "context":
        role, text = "peer", mail_in(text)
    text = storable(text.strip())
    return Turn(rows.moment(row, "timestamp"), role, text) if text not in ("", DOORBELL) else None
