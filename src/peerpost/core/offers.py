"""The life of an offer: one frame handed to a client, with a message, a page of one, or a notice.

Two things move an offer on: what the transcript shows of it, and what became of the process that
took it. It is `lost`, and so repeated, only on evidence. Time that passes is none: a process that
gets no processor has not lost anything yet.
"""

from typing import Literal, NamedTuple

from peerpost.core import limits

# sent        handed over; no other mail goes out meanwhile
# accepted    in the client's own queue, which a kill would empty
# parked      held by the client for its person
# recorded    in the conversation, but no model has answered yet
# proven      a model answered with it in context
# unprovable  the transcript cannot be understood, so it is never repeated
# lost        to be offered again
Status = Literal["sent", "accepted", "parked", "recorded", "proven", "unprovable", "lost"]
UNRECORDED: tuple[Status, ...] = ("sent", "accepted", "parked")

# What a transcript shows:
#   accepted     it is in the client's own queue
#   parked       the client holds whatever was just sent for the person
#   recorded     it stands whole in the conversation
#   answered     a real model response had it in context: the only proof
#   dropped      the conversation went on without it
#   error        a model error cut its turn short, and it stays in the conversation
#   escape       the person did, and it stays
#   unclear      it stands in a row that is not understood
#   compacted    earlier context is gone
Shown = Literal[
    "accepted",
    "parked",
    "recorded",
    "answered",
    "dropped",
    "error",
    "escape",
    "unclear",
    "compacted",
]
# What its process shows:
#   ended        it has ended, or has gone on to another session
#   rested       it has had the processor and nothing to do for a while
#   interrupted  it rested, and the frame hung on a typed prompt, which an early Esc takes away
#   unreadable   it ended or took a turn, and its transcript cannot be read
Observed = Literal["ended", "rested", "interrupted", "unreadable"]
Event = Shown | Observed

# For each event: the statuses that it changes, and what it makes of them.
TRANSITIONS: dict[Event, tuple[tuple[Status, ...], Status]] = {
    "accepted": (("sent", "parked"), "accepted"),
    "parked": (("sent",), "parked"),
    "recorded": ((*UNRECORDED, "unprovable"), "recorded"),
    "answered": ((*UNRECORDED, "recorded", "unprovable", "lost"), "proven"),
    "dropped": ((*UNRECORDED, "recorded", "unprovable"), "lost"),
    "unclear": (UNRECORDED, "unprovable"),
    "compacted": (("proven",), "lost"),  # a page: the whole text must be in context at once
    "ended": (UNRECORDED, "lost"),
    "rested": (("sent", "accepted"), "lost"),
    "interrupted": (("recorded",), "lost"),
    "unreadable": (UNRECORDED, "unprovable"),
}
REASONS: dict[Event, str] = {
    "dropped": "the conversation went on without it",
    "compacted": "the session was compacted between two of its pages",
    "ended": "the session stopped before recording it",
    "rested": "the session went idle without recording it",
    "interrupted": "its turn was interrupted before the model answered",
}


def after(status: Status, event: Event) -> Status:
    changed, result = TRANSITIONS.get(event, ((), status))
    return result if status in changed else status


class Whereabouts(NamedTuple):
    """What became of the process that took an offer, noted before its transcript was read."""

    has_ended: bool = False
    has_left: bool = False  # it lives, but no longer has this session open
    is_idle: bool = False
    took_a_turn: bool = False  # since the offer
    rested_s: float = 0  # how long it has been seen so, with all its threads asleep


def observed(
    status: Status, process: Whereabouts, *, readable: bool, fragile: bool
) -> Observed | None:
    """What the process shows of an offer that the transcript has not settled."""
    has_rested = process.rested_s >= limits.LOSS_GRACE_S
    is_gone = process.has_ended or (process.has_left and has_rested)
    is_quiet = process.is_idle and has_rested
    if status == "recorded":
        return "interrupted" if fragile and is_quiet else None
    if not readable and (is_gone or (is_quiet and process.took_a_turn)):
        return "unreadable"
    return "ended" if is_gone else "rested" if is_quiet else None


class Losses(NamedTuple):
    """How often one message or notice was lost by the process that runs now."""

    number: int = 0
    first_at: float = 0
    last_at: float = 0
    may_be_refusal: bool = False  # the client left no trace of the last one

    def must_wait(self, now: float) -> bool:
        """After a few losses it waits for a prompt.

        What may have been refused cannot go with a prompt, so it is tried ever more seldom.
        """
        pause_s = max(limits.MINUTE_S, self.last_at - self.first_at)
        is_due = self.may_be_refusal and abs(now - self.last_at) >= pause_s
        return self.number >= limits.LOSSES_PER_PROCESS and not is_due
