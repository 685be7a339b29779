"""What a transcript proves of the frames that were offered.

A frame is answered when a finished response descends from its entry, and nothing on the way there
took it out of the context: a compaction, an edit, or another extension that filters requests. Only
our extension can see the last of these, and it writes an entry to say so.
"""

from collections.abc import Iterator
from typing import Literal

from peerpost.clients.kit import rows
from peerpost.clients.kit.proof import MARK, Digests, FileProof, mentions
from peerpost.clients.kit.rows import Row
from peerpost.clients.pi import entries
from peerpost.clients.protocol import FrameEvent
from peerpost.core import envelope
from peerpost.host import tail

_OMISSION = "peerpost-omitted"
# They can repeat a frame without putting it before the model as mail.
_ECHOES = ("compaction", "branch_summary", "context_edit", "custom", "label", "session_info")
_ECHOING_ROLES = ("assistant", "system", "bashExecution")

# For each frame that awaits an answer: the id of its entry, then those of all that descend from it.
Lineages = dict[str, list[str]]
Outcome = Literal["answered", "error", "escape"]


class Proof(FileProof):
    def _read_on(self, path: str, state: Row, digests: Digests) -> tuple[list[FrameEvent], bool]:
        lineages = {t: ids for t, ids in rows.part(state, "lineages").items() if t in digests}
        lines = tail.Tail(path, state.get("mark"))
        events: list[FrameEvent] = []
        is_understood = entries.is_understood(entries.header(path))
        for line in lines:
            if not is_understood:
                events += mentions("unclear", line, digests)
            elif lineages or MARK in line or b'"compaction"' in line:
                entry = rows.parse(line)
                events += _follow(entry, lineages)
                events += _arrivals(entry, line, lineages, digests) if MARK in line else []
        state.update(mark=lines.mark, lineages=lineages)
        return events, is_understood


def _arrivals(
    entry: Row, line: bytes, lineages: Lineages, digests: Digests
) -> Iterator[FrameEvent]:
    message, entry_id = entries.message_in(entry), rows.text(entry, "id")
    is_custom = entry.get("type") == "custom_message"
    if entry_id and (is_custom or message.get("role") in ("user", "toolResult", "custom")):
        text = entries.text_in((entry if is_custom else message).get("content"))
        for token in envelope.whole_frames(text, digests):
            lineages[token] = [entry_id]
            yield FrameEvent("recorded", token)
    elif entry and entry.get("type") not in _ECHOES and message.get("role") not in _ECHOING_ROLES:
        yield from mentions("unclear", line, digests)


def _follow(entry: Row, lineages: Lineages) -> Iterator[FrameEvent]:
    outcome = _outcome(entries.message_in(entry))
    for token, lineage in list(lineages.items()):
        if entry.get("parentId") not in lineage:
            # It stays in `lineages`: a second process may yet answer it on its own branch.
            if outcome == "answered":
                yield FrameEvent("dropped", token)
            continue
        if _removes(entry, token, lineage):
            del lineages[token]
            yield FrameEvent("dropped", token)
            continue
        if entry_id := rows.text(entry, "id"):
            lineage.append(entry_id)
        if outcome == "answered":
            del lineages[token]
        if outcome:
            yield FrameEvent(outcome, token)
    if entry.get("type") == "compaction":
        yield FrameEvent("compacted")


def _outcome(message: Row) -> Outcome | None:
    if message.get("role") != "assistant":
        return None
    match message.get("stopReason"):
        case "stop" | "toolUse":
            return "answered"
        case "length":  # with no output, it is how some providers refuse a context that is too long
            return "answered" if message.get("content") else "error"
        case "error":
            return "error"
        case "aborted":
            return "escape"
    return None


def _removes(entry: Row, token: str, lineage: list[str]) -> bool:
    match entry.get("type"):
        case "compaction":
            first_kept = rows.text(entry, "firstKeptEntryId")
            return first_kept in (None, entry.get("id"), *lineage[1:])
        case "context_edit":
            return entry.get("targetId") == lineage[0]
        case "custom":
            return entry.get("customType") == _OMISSION and token in str(entry.get("data"))
    return False
