"""The life of a delivery. core/offers.py has that of each attempt to hand it over.

A delivery is `queued` on disk, `offered` to the client, and `seen` only on proof. Handing text
to a client proves nothing, so an offer that is known to be lost goes back to `queued`. `seen` is
the one state with no way out; every other has a way to it, because proof can come late.
"""

from typing import Literal

State = Literal["queued", "held", "offered", "seen", "expired", "refused", "cancelled"]

TRANSITIONS: dict[State, tuple[State, ...]] = {
    "queued": ("held", "offered", "seen", "expired", "refused", "cancelled"),
    "held": ("queued", "offered", "seen", "expired", "refused", "cancelled"),
    "offered": ("queued", "held", "offered", "seen", "expired", "refused"),
    "expired": ("seen",),
    "refused": ("seen",),
    "cancelled": ("seen",),
    "seen": (),
}
ON_ITS_WAY: tuple[State, ...] = ("queued", "held", "offered")
