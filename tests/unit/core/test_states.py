"""The life of a delivery."""

from typing import get_args

import pytest

from peerpost.core.states import ON_ITS_WAY, TRANSITIONS, State

#                 to: queued held offered seen expired refused cancelled
TABLE = {
    "queued":    "    -      x    x       x    x       x       x",
    "held":      "    x      -    x       x    x       x       x",
    "offered":   "    x      x    x       x    x       x       -",
    "seen":      "    -      -    -       -    -       -       -",
    "expired":   "    -      -    -       x    -       -       -",
    "refused":   "    -      -    -       x    -       -       -",
    "cancelled": "    -      -    -       x    -       -       -",
}  # fmt: skip


def test_each_move_is_allowed_or_not():
    assert set(TABLE) == set(TRANSITIONS) == set(get_args(State))
    for state, row in TABLE.items():
        allowed = {to for to, mark in zip(TABLE, row.split(), strict=True) if mark == "x"}
        assert set(TRANSITIONS[state]) == allowed, state


@pytest.mark.parametrize("state", TABLE)
def test_mail_is_on_its_way_for_as_long_as_it_can_be_offered(state):
    assert (state in ON_ITS_WAY) == ("offered" in TRANSITIONS[state])
