"""Proof from a transcript that is a file of lines, read on from a bookmark."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import FrameEvent, Proof, ProofReport
from peerpost.core import envelope, offers
from peerpost.host import tail

MARK = envelope.MARK.encode()
Digests = Mapping[str, str]  # of the frames that are sought, by token


class FileProof(Proof):
    """A bookmark is a JSON object: a `mark` for `tail.Tail`, and what else the client must keep."""

    @abstractmethod
    def _read_on(self, path: str, state: Row, digests: Digests) -> tuple[list[FrameEvent], bool]:
        """Give the events and whether the format is understood; update `state`. Raises OSError."""

    def _state_at_end(self, path: str) -> Row:
        return {"mark": tail.end_of(path)}

    def bookmark(self, transcript: str | None) -> str:
        with suppress(OSError):
            if transcript:
                return json.dumps(self._state_at_end(transcript))
        return "{}"

    def prove(self, transcript: str, bookmark: str | None, digests: Digests) -> ProofReport:
        state = rows.parse(bookmark or "")
        try:
            events, is_understood = self._read_on(transcript, state, digests)
        except OSError:
            return ProofReport([], bookmark, readable=False)
        return ProofReport(events, json.dumps(state), readable=is_understood)


def mentions(kind: offers.Shown, line: bytes, digests: Digests) -> list[FrameEvent]:
    """An event of this kind for each sought frame that the line mentions, whole or not."""
    tokens = envelope.tokens_in(line.decode(errors="replace")) if MARK in line else []
    return [FrameEvent(kind, token) for token in tokens if token in digests]
