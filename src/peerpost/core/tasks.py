"""The life of a task. A task is an ask, with a state for each of its recipients.

Its state follows from replies and from what peerpost observes, so it stays true when a model
forgets to report. An `open` task can also be stalled, which passes when its cause does.
"""

from typing import Literal

State = Literal["open", "done", "failed", "unanswered", "cancelled"]
UNFINISHED: tuple[State, ...] = ("open", "unanswered")

# What a message says of the ask that it follows, unless it is a plain answer:
#   progress     the work goes on
#   failed       a final answer: it could not be done
#   cancelled    from the asker, who withdraws it
#   not-a-reply  the last text of a turn that ended with no answer, passed on by peerpost
Outcome = Literal["progress", "failed", "cancelled", "not-a-reply"]

# `silence`: the recipient ended its turn without a final answer, or the ask ended unseen.
Event = Literal["answer", "failure", "progress", "silence", "withdrawal"]

# For each event: the states that it changes, and what it makes of them.
TRANSITIONS: dict[Event, tuple[tuple[State, ...], State]] = {
    "answer": (UNFINISHED, "done"),
    "failure": (UNFINISHED, "failed"),
    "progress": (UNFINISHED, "open"),
    "silence": (("open",), "unanswered"),
    "withdrawal": (UNFINISHED, "cancelled"),
}

Cause = Literal["stopped", "needs-person", "held", "unreachable"]
# How long a stall lasts before its asker is told. A restart or a quick click should wake nobody.
TOLD_AFTER_S: dict[Cause, float] = {"stopped": 4, "needs-person": 30, "held": 2, "unreachable": 15}


def after(state: State, event: Event) -> State | None:
    """None if the event comes too late to count."""
    changed, result = TRANSITIONS[event]
    return result if state in changed else None


def event_of_reply(outcome: Outcome | None, *, asks: bool) -> Event:
    """A reply that itself asks is no final answer."""
    if outcome == "failed":
        return "failure"
    return "progress" if asks or outcome == "progress" else "answer"
