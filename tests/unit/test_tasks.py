"""The table of a task's states."""

import pytest

from peerpost.core import tasks

EVENTS = ("answer", "failure", "progress", "silence", "withdrawal")
TABLE = {
    "open": ("done", "failed", "open", "unanswered", "cancelled"),
    "unanswered": ("done", "failed", "open", None, "cancelled"),
    "done": (None,) * 5,
    "failed": (None,) * 5,
    "cancelled": (None,) * 5,
}


@pytest.mark.parametrize("state", TABLE)
def test_each_event_in_each_state(state):
    assert tuple(tasks.after(state, event) for event in EVENTS) == TABLE[state]


@pytest.mark.parametrize(
    ("outcome", "asks", "event"),
    [
        (None, False, "answer"),
        (None, True, "progress"),
        ("progress", False, "progress"),
        ("failed", False, "failure"),
    ],
)
def test_what_a_reply_means(outcome, asks, event):
    assert tasks.event_of_reply(outcome, asks=asks) == event
