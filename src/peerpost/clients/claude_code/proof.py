"""What a transcript proves of the frames that were offered."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from peerpost.clients import protocol
from peerpost.clients.claude_code import entries
from peerpost.clients.claude_code.lineage import Lineage, response_in
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import FrameEvent, ProofReport
from peerpost.core import envelope
from peerpost.host import files, tail

_MARK = envelope.MARK.encode()
_HELD = b"Held peer message"
_LOOK_BACK_BYTES = 1024 * 1024
# They repeat a frame without putting it before the model.
_BOOKKEEPING = ("system", "assistant", "last-prompt", "ai-title", "custom-title", "summary")
_BOOKKEEPING_PREFIXES = ("api-request", "hook_", "async_hook", "prompt_snapshot", "progress")


class Proof(protocol.Proof):
    def bookmark(self, transcript: str | None) -> str:
        mark = response = None
        with suppress(OSError):
            if transcript:
                mark = tail.end_of(transcript)
                lines = files.lines_backwards(transcript, _LOOK_BACK_BYTES)
                responses = (
                    response_in(rows.parse(line)) for line in lines if b'"assistant"' in line
                )
                response = next(filter(None, responses), None)
        return json.dumps({"mark": mark, "response": response})

    def prove(
        self, transcript: str, bookmark: str | None, digests: Mapping[str, str]
    ) -> ProofReport:
        saved = rows.parse(bookmark or "")
        lineage, lines = Lineage(saved), tail.Tail(transcript, saved.get("mark"))
        lineage.keep(digests)
        understood: bool | None = saved.get("understood")
        events: list[FrameEvent] = []
        try:
            for number, line in enumerate(lines):
                if number == 0 and lines.from_start:  # another file, in which its rows come again
                    lineage = Lineage({})
                understood = understood or b'"parentUuid"' in line or b'"sessionId"' in line
                is_notable = _MARK in line or _HELD in line or b'"compact_boundary"' in line
                if is_notable or lineage.needs(line):
                    events += _events(line, lineage, digests)
        except OSError:
            return ProofReport([], bookmark, readable=False)
        state = {"mark": lines.mark, "understood": understood, **lineage.saved()}
        return ProofReport(events, json.dumps(state), readable=understood is not False)


def _events(line: bytes, lineage: Lineage, digests: Mapping[str, str]) -> Iterator[FrameEvent]:
    row = rows.parse(line)
    if row.get("isSidechain"):
        return
    context = entries.context_of(row) if rows.text(row, "uuid") else None
    own = envelope.whole_frames(context, digests) if context and _MARK in line else []
    yield from (FrameEvent("recorded", token) for token in own)
    yield from (FrameEvent(fate, token) for fate, token in lineage.follow(row, own))
    if context is not None:
        return
    mentioned = [t for t in envelope.tokens_in(line.decode(errors="replace")) if t in digests]
    if row.get("subtype") == "compact_boundary":
        yield FrameEvent("compacted")
    elif row.get("subtype") == "informational" and _HELD in line:
        yield FrameEvent("parked")
    elif row.get("type") == "queue-operation":
        yield from (FrameEvent("accepted", token) for token in mentioned)
    elif row and not _is_bookkeeping(row):  # the client skips a torn line too
        yield from (FrameEvent("unclear", token) for token in mentioned)


def _is_bookkeeping(row: Row) -> bool:
    kind = rows.text(rows.part(row, "attachment"), "type") or rows.text(row, "type") or ""
    return kind in _BOOKKEEPING or kind.startswith(_BOOKKEEPING_PREFIXES)
