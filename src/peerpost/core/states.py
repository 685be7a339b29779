"""The life of a delivery, and the rule for calling an offer lost.

A delivery is `queued` on disk, `offered` to the client, and `seen` only on proof. Handing text
to a client proves nothing, so an offer that is known to be lost goes back to `queued`. `seen` is
the one state with no way out; every other has a way to it, because proof can come late.
"""

from typing import Literal, NamedTuple

from peerpost.core import limits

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

# One frame, holding a message or a page of one:
#   sent        handed over; nothing else goes out meanwhile
#   accepted    in the client's own queue, which a kill would empty
#   parked      held by the client for its person
#   recorded    in the conversation, but no model has answered yet
#   proven      a model answered with it in context
#   unprovable  the transcript cannot be understood, so it is never repeated
#   lost        to be offered again
OfferStatus = Literal["sent", "accepted", "parked", "recorded", "proven", "unprovable", "lost"]
UNRECORDED: tuple[OfferStatus, ...] = ("sent", "accepted", "parked")
INTERRUPTED = "its turn was interrupted before the model answered"


class Whereabouts(NamedTuple):
    """What became of the process that took an offer, noted before its transcript was read."""

    ended: bool = False
    left_for_s: float | None = None  # it lives, but has had another session open this long
    idle_for_s: float | None = None
    took_a_turn: bool = False  # since the offer


def judge(
    status: OfferStatus, age_s: float, process: Whereabouts, *, readable: bool, fragile: bool
) -> tuple[OfferStatus, str] | None:
    """The new status of an offer that the transcript has not settled, and the reason.

    `fragile`: its row hangs on a typed prompt, which an early Esc takes out of the conversation.
    """
    quiet = min(process.idle_for_s or 0, age_s) >= limits.LOSS_GRACE_S
    left = min(process.left_for_s or 0, age_s) >= limits.LOSS_GRACE_S
    if status == "recorded":
        if fragile and quiet:
            return "lost", INTERRUPTED
        return None
    if status not in UNRECORDED:
        return None
    if not readable and (process.ended or left or (quiet and process.took_a_turn)):
        return "unprovable", "the session's transcript cannot be read"
    if process.ended or left:
        return "lost", "the session stopped before recording it"
    if quiet and status != "parked":
        return "lost", "the session went idle without recording it"
    return None
