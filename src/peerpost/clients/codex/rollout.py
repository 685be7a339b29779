"""Reading a rollout, Codex's transcript. Only its `response_item` rows are the model's context."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.codex import roots
from peerpost.clients.kit import packed, rows, stamps
from peerpost.clients.kit.rows import Row
from peerpost.core import limits
from peerpost.core.hits import Role
from peerpost.host import files

_SEGMENTS = 20
_ID_STARTS = len("rollout-2026-01-01T00-00-00-")
METADATA = "internal_chat_message_metadata_passthrough"
_STANDING_KINDS = (".instructions", ".environment_context")
# Older versions do not label a message's parts, so only their beginnings tell what they are.
_STANDING_TEXTS = (
    *("<environment_context>", "<user_instructions>", "<permissions instructions>"),
    "# AGENTS.md instructions for ",
)
_UNTYPED_TEXTS = (
    *("<user_shell_command>", "<user_action>", "<turn_aborted>", "<subagent_notification>"),
    *("<hook_prompt", "<skill>"),
    "peerpost: mail has come; this line is automatic",  # Codex records the doorbell as typed
)


class TurnState(NamedTuple):
    activity: str | None = None  # None where the rows are not understood
    since: float | None = None
    is_paused: bool = False  # Esc ended the last turn, so Codex holds its queue
    is_in_tool: bool = False


def meta(path: str) -> Row:
    with packed.opened(path) as file:
        return rows.part(rows.parse(file.readline(limits.RECORD_BYTES)), "payload")


def lines_backwards(path: str) -> Iterator[bytes]:
    with packed.unpacked(path) as plain:
        yield from files.lines_backwards(plain, rows.LOOK_BACK_BYTES)


def event_of(row: Row) -> str | None:
    return rows.text(rows.part(row, "payload"), "type") if row.get("type") == "event_msg" else None


def item_of(row: Row) -> Row:
    return rows.part(row, "payload") if row.get("type") == "response_item" else {}


def is_call(item: Row) -> bool:
    return (rows.text(item, "type") or "").endswith("_call")


def is_output(item: Row) -> bool:
    return (rows.text(item, "type") or "").endswith("_call_output")


def is_models(item: Row) -> bool:
    return item.get("role") == "assistant" or is_call(item)


def texts_of(item: Row) -> list[str]:
    key = "output" if is_output(item) else "content"
    found = [item.get(key), *(part.get("text") for part in rows.parts(item, key))]
    return [text for text in found if isinstance(text, str)]


def bypasses(approval_policy: object, sandbox: Row) -> bool:
    """Whether Codex asks for no permission. With no sandbox, it has nothing to ask about."""
    return approval_policy == "never" or sandbox.get("type") in ("danger-full-access", "disabled")


def last_turn_bypasses(path: str) -> bool:
    with suppress(OSError):
        for line in lines_backwards(path):
            if (
                b'"turn_context"' in line
                and (row := rows.parse(line)).get("type") == "turn_context"
            ):
                terms = rows.part(row, "payload")
                return bypasses(terms.get("approval_policy"), rows.part(terms, "sandbox_policy"))
    return False


@stamps.kept_while(stamps.of_file)
def turn_state(path: str) -> TurnState:
    """Read a thread's activity from the last row that tells it, mostly one of the last three."""
    for line in lines_backwards(path):
        row = rows.parse(line)
        event, item = event_of(row), item_of(row)
        if event in ("task_complete", "turn_aborted") or row.get("type") == "session_meta":
            is_paused = rows.part(row, "payload").get("reason") == "interrupted"
            return TurnState("idle", rows.moment(row, "timestamp"), is_paused)
        if event == "task_started" or is_models(item) or is_output(item):
            return TurnState("busy", rows.moment(row, "timestamp"), is_in_tool=is_call(item))
    return TurnState()


def segments(path: str) -> Iterator[tuple[str, int | None]]:
    """The file, then those that hold the turns before a fork or a rewind, each with its end."""
    end = None
    for _ in range(_SEGMENTS):
        yield path, end
        base = rows.part(meta(path), "history_base")
        if not (earlier := _segment(path, rows.text(base, "thread_id"))):
            return
        path, end = earlier, rows.number(base, "end_ordinal_exclusive")


def _segment(beside: str, segment_id: str | None) -> str | None:
    is_archived = os.path.basename(os.path.dirname(beside)) == roots.ARCHIVE
    root = os.path.normpath(os.path.join(beside, "../.." if is_archived else "../../../../.."))
    found = (path for path in all_in(root) if segment_of(path) == segment_id)
    return next(found, None) if segment_id else None


def content_of(row: Row) -> Row:
    """What a row holds. The earliest rollouts have the items themselves as rows."""
    return rows.part(row, "payload") if "payload" in row else row


def speech(row: Row) -> tuple[Role, str]:
    """Who speaks in a row, and what. The text is empty for tools, reasoning and bookkeeping."""
    item = content_of(row)
    kind, text = item.get("type"), "\n".join(_without_instructions(item))
    if row.get("type") == "event_msg" or rows.part(row, "metadata").get("compaction_output"):
        return "context", ""  # another row has the same text
    if kind == "agent_message" or row.get("type") == "inter_agent_communication":
        return "peer", text
    if kind == "transcript_segment":  # of a conversation by voice
        return "user" if item.get("role") == "user" else "assistant", rows.text(item, "text") or ""
    if kind != "message":
        return "context", ""
    if item.get("role") == "assistant":
        return "assistant", text
    labels = rows.part(item, METADATA).get("content_item_kinds")
    is_typed = item.get("role") == "user" and "user." in str(labels or "user.")
    return "user" if is_typed and not text.startswith(_UNTYPED_TEXTS) else "context", text


def _without_instructions(item: Row) -> list[str]:
    content, labels = item.get("content"), rows.part(item, METADATA).get("content_item_kinds")
    if isinstance(content, list) and isinstance(labels, list) and len(labels) == len(content):
        labelled = zip(content, map(str, labels), strict=True)
        kept = [part for part, label in labelled if not label.endswith(_STANDING_KINDS)]
        return texts_of({"content": kept})
    texts = texts_of({"content": content})
    is_models = item.get("role") == "assistant"
    return [text for text in texts if is_models or not text.startswith(_STANDING_TEXTS)]


def all_in(root: str) -> Iterator[str]:
    """Every transcript file, the latest first."""
    for top in ("sessions", roots.ARCHIVE):
        for folder, below, names in os.walk(os.path.join(root, top)):
            below.sort(reverse=True)
            for name in sorted(names, reverse=True):
                if is_rollout(path := os.path.join(folder, name)):
                    yield path


def is_rollout(path: str) -> bool:
    """Whether the file is a transcript, and not the packed twin of one that is being unpacked."""
    name = os.path.basename(path)
    if name.endswith(f".jsonl{packed.SUFFIX}"):
        return name.startswith("rollout-") and packed.on_disk(path) == path
    return name.startswith("rollout-") and name.endswith(".jsonl")


def thread_of(path: str) -> str:
    return os.path.basename(path)[_ID_STARTS:][: roots.ID_CHARS].lower()


def segment_of(path: str) -> str:
    """The id that ends the file's name: the thread's, or after a rewind that of the new file."""
    return path.removesuffix(packed.SUFFIX).removesuffix(".jsonl")[-roots.ID_CHARS :]
