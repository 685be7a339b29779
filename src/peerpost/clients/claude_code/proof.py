"""What a transcript proves of the frames that were offered."""

from collections.abc import Iterator

from peerpost.clients.claude_code import entries
from peerpost.clients.claude_code.lineage import Lineage, response_in
from peerpost.clients.kit import rows
from peerpost.clients.kit.proof import MARK, Digests, FileProof, mentions
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import FrameEvent
from peerpost.core import envelope
from peerpost.host import files, tail

_HELD = b"Held peer message"
_LOOK_BACK_BYTES = 1024 * 1024
# They repeat a frame without putting it before the model.
_BOOKKEEPING = ("system", "assistant", "last-prompt", "ai-title", "custom-title", "summary")
_BOOKKEEPING_PREFIXES = ("api-request", "hook_", "async_hook", "prompt_snapshot", "progress")


class Proof(FileProof):
    def _state_at_end(self, path: str) -> Row:
        mark, lines = tail.end_of(path), files.lines_backwards(path, _LOOK_BACK_BYTES)
        responses = (response_in(rows.parse(line)) for line in lines if b'"assistant"' in line)
        return {"mark": mark, "response": next(filter(None, responses), None)}

    def _read_on(self, path: str, state: Row, digests: Digests) -> tuple[list[FrameEvent], bool]:
        lineage, lines = Lineage(state), tail.Tail(path, state.get("mark"))
        lineage.keep(digests)
        understood: bool | None = state.get("understood")
        events: list[FrameEvent] = []
        for number, line in enumerate(lines):
            if number == 0 and lines.from_start:  # another file, in which its rows come again
                lineage = Lineage({})
            understood = understood or b'"parentUuid"' in line or b'"sessionId"' in line
            is_notable = MARK in line or _HELD in line or b'"compact_boundary"' in line
            if is_notable or lineage.needs(line):
                events += _events(line, lineage, digests)
        state.update(mark=lines.mark, understood=understood, **lineage.saved())
        return events, understood is not False


def _events(line: bytes, lineage: Lineage, digests: Digests) -> Iterator[FrameEvent]:
    row = rows.parse(line)
    if row.get("isSidechain"):
        return
    context = entries.context_of(row) if rows.text(row, "uuid") else None
    own = envelope.whole_frames(context, digests) if context and MARK in line else []
    yield from (FrameEvent("recorded", token) for token in own)
    yield from (FrameEvent(fate, token) for fate, token in lineage.follow(row, own))
    if context is not None:
        return
    if row.get("subtype") == "compact_boundary":
        yield FrameEvent("compacted")
    elif row.get("subtype") == "informational" and _HELD in line:
        yield FrameEvent("parked")
    elif row.get("type") == "queue-operation":
        yield from mentions("accepted", line, digests)
    elif row and not _is_bookkeeping(row):  # the client skips a torn line too
        yield from mentions("unclear", line, digests)


def _is_bookkeeping(row: Row) -> bool:
    kind = rows.text(rows.part(row, "attachment"), "type") or rows.text(row, "type") or ""
    return kind in _BOOKKEEPING or kind.startswith(_BOOKKEEPING_PREFIXES)
