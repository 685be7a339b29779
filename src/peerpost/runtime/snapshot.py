"""What one scan of the clients' records found. sessions/presence.py takes it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from peerpost.clients.protocol import Access, Sighting
from peerpost.core.records import Problem


class Snapshot(NamedTuple):
    """It never changes. Whoever needs a later or deeper one takes another."""

    taken_at: float
    depth: int  # to which every client was surveyed; 0 if some were left out
    running: Mapping[str, Sequence[Sighting]]  # by client
    live: Mapping[str, Sequence[Sighting]]  # the same, by session: one for each process
    problems: Sequence[Problem]
    accesses: dict[tuple[str, str | None], Access]  # only a cache, for sessions/health.py

    def as_of(self, now: float) -> "Snapshot":
        """For one who has checked that the sessions which matter to them are unchanged."""
        return self._replace(taken_at=now, depth=0, accesses={})
