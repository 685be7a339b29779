"""One state folder at a time collects a profile's mail, however often its key has been copied.

The folder whose turn it is shows a token, and replaces it now and then. A copy is left behind with
a token that is no longer the hub's.
"""

from typing import NamedTuple

import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import wire
from peerpost.hub import access, bells
from peerpost.hub.tables import turns

_HELD = sa.select(turns.c.token, turns.c.number).where(turns.c.did == sa.bindparam("did"))


class Collector(NamedTuple):
    number: int | None  # None: the hub keeps no turn for this profile
    is_new: bool = False


def claim(db: sa.Connection, did: str, turn: wire.Turn | None) -> Collector:
    """Make the caller the profile's collector, or refuse it if another copy has overtaken it."""
    held = db.execute(_HELD, {"did": did}).first()
    if turn is None:
        if held:
            # Version 0.1.0 shows its person the cause only when it is the hub that fails.
            raise Refused("unavailable", "another copy of this profile has a newer peerpost")
        return Collector(None)
    if held is None:
        if not access.has_a_role(db, did):
            return Collector(None)
        db.execute(sa.insert(turns).values(did=did, token=turn.token, number=turn.number + 1))
        return Collector(turn.number + 1, is_new=True)
    if held.token == turn.token:
        return Collector(held.number)
    is_hub_behind = turn.number > held.number  # it was restored
    if not (turn.previous == held.token or turn.takes_over or is_hub_behind):
        raise Refused("profile-copied", "Another copy of this profile collects its mail.")
    number = max(turn.number, held.number) + 1
    unchanged = sa.update(turns).where(turns.c.did == did, turns.c.token == held.token)
    if not db.execute(unchanged.values(token=turn.token, number=number)).rowcount:
        return claim(db, did, turn)
    bells.ring_elsewhere(db, did)
    return Collector(number, is_new=True)
