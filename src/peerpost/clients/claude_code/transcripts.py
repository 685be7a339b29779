"""Claude Code's transcripts as turns for `show`, and as passages for search."""

import html
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from peerpost.clients import passages
from peerpost.clients.claude_code import ROOTS, entries
from peerpost.clients.claude_code.registry import SESSION_ID
from peerpost.clients.kit import passage_files, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.passages import Batch, Passage, Source, Walk, mail_in, said_in, words_in
from peerpost.core.records import Problem, Turn
from peerpost.host import files

_TRANSCRIPT_NAME = re.compile(rf"(?!agent-)({SESSION_ID})\.jsonl")
_ENCODED = r'<cross-session-message [^>]*encoded="1"'
# Attachments that repeat another row, are for the person alone, or are standing instructions.
_UNSAID_ATTACHMENTS = (
    *("hook_success", "hook_system_message", "async_hook", "prompt_snapshot", "skill_listing"),
    *("agent_listing", "deferred_tools", "mcp_instructions", "environment", "model", "date"),
    "remote_session",
)
# `informational` previews mail that the client holds back from the model.
_UNSAID_SYSTEM_ROWS = ("informational", "stop_hook_summary")
# Rows of type `user` that the person did not type. Not all versions mark them in another way.
_NOTICES = (
    *("<local-command-", "<task-notification>", "<system-reminder>", "<user-prompt-submit-hook>"),
    "[Request interrupted by user",
)
_FROM_PEERS = ("<cross-session-message ", "<teammate-message ")


class Transcripts(passages.Transcripts):
    def last_turns(self, transcript: str) -> Iterator[Turn]:
        """Follow the live conversation back, leaving out what Esc or a rewind took out of it."""
        wanted = None
        for line in files.lines_backwards(transcript, rows.LOOK_BACK_BYTES):
            row = rows.parse(line)
            if not row.get("uuid") or row.get("isSidechain") or wanted not in (None, row["uuid"]):
                continue
            yield from passages.calls_in(passages_in(row))
            if turn := _turn_in(row):
                yield turn
            if not (wanted := row.get("parentUuid") or row.get("logicalParentUuid")):
                return

    def folders(self) -> list[str]:
        return [os.path.join(root, "projects") for root in ROOTS.find(self.surroundings)]

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        for place in folders:
            found = [entry for each in walk.entries(place) for entry in walk.entries(each.path)]
            yield from _sources(found, walk)

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        if source.kind == "output":
            return passage_files.tool_output(source.key, mark)
        return passage_files.json_lines(source, mark, passages_in, _folders_in)


def _sources(found: list[os.DirEntry[str]], walk: Walk) -> Iterator[Source | None]:
    sessions, others = set(), []
    for entry in found:
        if named := _TRANSCRIPT_NAME.fullmatch(entry.name.lower()):
            sessions.add(named[1])
            yield walk.source(entry.path, named[1])
        else:
            others.append(entry)
    # What a deleted session left behind is gone with it.
    for entry in others:
        if (name := entry.name.lower()) in sessions:
            yield from _beside(entry.path, name, walk)
        elif _is_subagents(entry) and (parent := _parent_of(entry, walk)) in sessions:
            yield walk.source(entry.path, parent, "subagent")
        elif name.endswith(".jsonl") and not _is_subagents(entry):
            walk.problems.append(Problem(entry.path, "its name is no session id"))


def _beside(folder: str, session_id: str, walk: Walk) -> Iterator[Source | None]:
    is_output = os.path.basename(folder) == "tool-results"
    for entry in walk.entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _beside(entry.path, session_id, walk)
        elif _is_subagents(entry):
            yield walk.source(entry.path, session_id, "subagent")
        elif is_output and entry.name.endswith((".txt", ".json")):
            yield walk.source(entry.path, session_id, "output")


def _is_subagents(entry: os.DirEntry[str]) -> bool:
    return entry.name.startswith("agent-") and entry.name.endswith(".jsonl")


def _parent_of(entry: os.DirEntry[str], walk: Walk) -> str:
    """Find the session of a subagent's file that an older version left beside the sessions'."""
    try:
        return _first_session_id(entry.path) if entry.is_file() else ""
    except (OSError, ValueError):
        walk.watch(entry.path)
        return ""


@lru_cache(maxsize=20_000)
def _first_session_id(path: str) -> str:
    with open(path, "rb") as file:
        for line in file:
            if session_id := rows.text(rows.parse(line), "sessionId"):
                return session_id.lower()
    raise ValueError("it names no session yet")


def _folders_in(row: Row, earlier: Sequence[str]) -> Iterator[str | None]:
    """Give a row's folders. `cwd` follows the shell into submodules, so only `/cd` goes down.

    A fork rewrites the `cwd` of the rows that it copies, but not what they told the model.
    """
    told = rows.part(rows.part(row, "attachment"), "snapshot")
    for folder in (rows.text(row, "cwd"), rows.text(told, "workingDirectory")):
        if folder and not folder.startswith(tuple(each + os.sep for each in earlier)):
            yield folder
    yield rows.text(row, "relocatedCwd")


def passages_in(row: Row) -> Iterator[Passage]:
    kind, at = row.get("type"), rows.moment(row, "timestamp")
    if kind in ("user", "assistant") and isinstance(row.get("message"), dict):
        yield from _message(row, at)
    elif kind == "attachment":
        yield from _attachment(row, at)
    elif kind == "system":
        if row.get("subtype") not in _UNSAID_SYSTEM_ROWS:
            yield Passage(at, "context", said_in(row.get("content")))
    elif kind == "summary":
        yield Passage(at, "context", said_in(row.get("summary")))
    elif kind is None or ("uuid" in row and kind != "progress"):
        yield Passage(at, "unparsed", words_in(row))


def _message(row: Row, at: float | None) -> Iterator[Passage]:
    content, spoken = row["message"].get("content"), []
    for block in content if isinstance(content, list) else [content]:
        kind = str(block.get("type")) if isinstance(block, dict) else ""
        if kind.endswith("tool_use"):
            yield passages.tool_call(at, block.get("name"), block.get("input"))
        elif kind.endswith("tool_result"):
            yield Passage(at, "tool-result", said_in(block.get("content")))
        elif kind.endswith("thinking"):
            yield Passage(at, "thinking", said_in(block.get("thinking")))
        else:
            spoken.append(block)
    if row["type"] == "assistant":
        # The client writes errors and the like as answers of a model that does not exist.
        is_notice = row["message"].get("model") == "<synthetic>"
        yield Passage(at, "context" if is_notice else "assistant", said_in(spoken))
    else:
        yield _incoming(row, at, said_in(spoken))


def _attachment(row: Row, at: float | None) -> Iterator[Passage]:
    attachment = rows.part(row, "attachment")
    kind = rows.text(attachment, "type") or ""
    if kind == "queued_command":
        yield _incoming(attachment, at, said_in(attachment.get("prompt")))
    elif not kind.startswith(_UNSAID_ATTACHMENTS):
        yield Passage(at, "context", words_in(attachment, ("type", "toolUseID", "base64", "data")))


def _incoming(row: Row, at: float | None, text: str) -> Passage:
    if re.search(_ENCODED, text):
        return Passage(at, "peer", f"{html.unescape(text)}\n{text}")
    origin = rows.part(row, "origin").get("kind")
    if origin == "peer" or text.startswith(_FROM_PEERS):
        return Passage(at, "peer", text)
    if command := re.fullmatch(r"(?s)<bash-input>(.*)</bash-input>", text):  # the person's `!`
        return passages.tool_call(at, "Bash", command[1])
    if text.startswith(("<bash-stdout>", "<bash-stderr>")):
        return Passage(at, "tool-result", html.unescape(text))
    is_marked = origin not in (None, "human") or row.get("isMeta") or row.get("isCompactSummary")
    is_notice = is_marked or (origin is None and text.startswith(_NOTICES))
    return Passage(at, "context" if is_notice else "user", text)


def _turn_in(row: Row) -> Turn | None:
    message, attachment = rows.part(row, "message"), rows.part(row, "attachment")
    origin = rows.part(row, "origin") or rows.part(attachment, "origin")
    content = message.get("content")
    if attachment.get("type") == "queued_command":
        content = attachment.get("prompt")
    text = "\n".join(entries.texts_in(content, results=False))
    at = rows.moment(row, "timestamp")
    if origin.get("kind") == "peer":
        return Turn(at, "peer", rows.text(origin, "body") or text)
    for said in passages_in(row):
        if said.role == "context" and (mail := mail_in(said.text)):
            return Turn(at, "peer", mail)
        is_spoken = said.role in ("user", "assistant", "peer") and text
        if is_spoken and not text.startswith("<command-"):
            return Turn(at, said.role, text)
    return None
