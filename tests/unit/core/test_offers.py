"""What moves an offer on, and when a lost one is tried again."""

from typing import get_args

import pytest

from peerpost.core import offers
from peerpost.core.limits import LOSS_GRACE_S, LOSSES_PER_PROCESS, MINUTE_S
from peerpost.core.offers import Losses, Whereabouts

# What each event makes of each status. A dot leaves it as it is.
HEAD, *ROWS = map(
    str.split,
    """\
    event        sent        accepted    parked      recorded  proven  unprovable  lost
    accepted     accepted    .           accepted    .         .       .           .
    parked       parked      .           .           .         .       .           .
    recorded     recorded    recorded    recorded    .         .       recorded    .
    answered     proven      proven      proven      proven    .       proven      proven
    dropped      lost        lost        lost        lost      .       lost        .
    error        .           .           .           .         .       .           .
    escape       .           .           .           .         .       .           .
    unclear      unprovable  unprovable  unprovable  .         .       .           .
    compacted    .           .           .           .         lost    .           .
    ended        lost        lost        lost        .         .       .           .
    rested       lost        lost        .           .         .       .           .
    interrupted  .           .           .           lost      .       .           .
    unreadable   unprovable  unprovable  unprovable  .         .       .           .
    """.strip().splitlines(),
)
STATUSES = HEAD[1:]
TABLE = {event: results for event, *results in ROWS}


def test_the_table_is_whole():
    assert set(STATUSES) == set(get_args(offers.Status))
    assert set(TABLE) == {*get_args(offers.Shown), *get_args(offers.Observed)}


@pytest.mark.parametrize("event", TABLE)
def test_an_event_moves_each_status(event):
    for status, result in zip(STATUSES, TABLE[event], strict=True):
        assert offers.after(status, event) == (status if result == "." else result), status


def test_every_loss_has_a_reason():
    assert set(offers.REASONS) == {event for event, results in TABLE.items() if "lost" in results}


RESTED = Whereabouts(rested_s=LOSS_GRACE_S)
QUIET = RESTED._replace(is_idle=True)
ENDED = Whereabouts(has_ended=True)


@pytest.mark.parametrize(
    ("status", "process", "readable", "fragile", "shown"),
    [
        ("sent", Whereabouts(), True, False, None),
        ("sent", ENDED, True, False, "ended"),
        ("sent", QUIET, True, False, "rested"),
        # Idle or gone elsewhere counts only once it has had the processor, and rest only if idle.
        ("sent", QUIET._replace(rested_s=LOSS_GRACE_S - 0.01), True, False, None),
        ("sent", Whereabouts(has_left=True), True, False, None),
        ("sent", RESTED._replace(has_left=True), True, False, "ended"),
        ("sent", RESTED, True, False, None),
        # What may have been read is never called lost.
        ("sent", ENDED, False, False, "unreadable"),
        ("sent", QUIET._replace(took_a_turn=True), False, False, "unreadable"),
        ("sent", QUIET, False, False, "rested"),
        ("sent", Whereabouts(took_a_turn=True), False, False, None),
        # What is recorded stays, unless it hung on a prompt that Esc took away.
        ("recorded", ENDED, True, True, None),
        ("recorded", QUIET, True, False, None),
        ("recorded", QUIET, True, True, "interrupted"),
        ("recorded", RESTED, True, True, None),
    ],
)
def test_what_a_process_shows(status, process, readable, fragile, shown):
    assert offers.observed(status, process, readable=readable, fragile=fragile) == shown


MANY = Losses(LOSSES_PER_PROCESS, first_at=10_000, last_at=10_010)
REFUSED = MANY._replace(may_be_refusal=True)


@pytest.mark.parametrize(
    ("losses", "later_s", "waits"),
    [
        (Losses(), 0, False),
        (MANY._replace(number=LOSSES_PER_PROCESS - 1), 0, False),
        (MANY, 0, True),
        (MANY, 1000 * MINUTE_S, True),
        (REFUSED, MINUTE_S - 1, True),
        (REFUSED, MINUTE_S, False),
        (REFUSED, -MINUTE_S, False),  # the clock was set back
        (REFUSED._replace(first_at=9_010), 999, True),  # as long again as it has gone on
        (REFUSED._replace(first_at=9_010), 1000, False),
    ],
)
def test_when_a_lost_offer_waits(losses, later_s, waits):
    assert losses.must_wait(losses.last_at + later_s) == waits
