"""What the clients' records showed. sessions/presence.py takes it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from peerpost.clients.protocol import Access, Origin, Sighting
from peerpost.core.records import Problem
from peerpost.store.rows import Listener


class Snapshot(NamedTuple):
    """What it has told of a session never changes. Whoever needs later news takes another.

    One from `presence.look_at` looks at a session when `live` is first asked for it, and at all of
    them when `live` is iterated.
    """

    taken_at: float
    depth: int  # to which every client was surveyed; 0 if some were left out
    live: Mapping[str, Sequence[Sighting]]  # by running session: one for each process
    # A client's running sessions, or at least those that a call from that origin could belong to.
    around: Callable[[str, Origin], Sequence[Sighting]]
    problems: Sequence[Problem]  # of the clients that were surveyed
    # Only caches, for sessions/health.py and presence.py.
    accesses: dict[tuple[str, str | None], Access]
    couriers: dict[str, list[Listener]]

    def as_of(self, now: float) -> "Snapshot":
        """For one who has checked that the sessions which matter to them are unchanged."""
        return self._replace(taken_at=now, depth=0, accesses={}, couriers={})
