import sys
import time
from unittest.mock import Mock

import pytest

from peerpost.host import doorbell


@pytest.fixture
def bell():
    made = doorbell.Doorbell()
    yield made
    made.close()


def test_a_ring_from_another_process_ends_the_wait(home, bell):
    assert not bell.wait(0.01)
    home.spawn(
        sys.executable, "-c", f"from peerpost.host.doorbell import ring; ring([{bell.port}])"
    )
    assert bell.wait(45)


def test_rings_before_the_wait_are_kept_and_do_not_wake_it_once_each(bell):
    doorbell.ring([bell.port] * 50)
    assert bell.wait(45)
    assert sum(bell.wait(0.01) for _ in range(20)) < 10


def test_a_listener_that_is_gone_keeps_no_other_from_hearing(bell):
    gone = doorbell.Doorbell()
    gone.close()
    doorbell.ring([gone.port, gone.port, 0, bell.port])
    assert bell.wait(45)


def test_with_no_loopback_a_wait_still_waits(monkeypatch):
    """Else every poll behind it would spin."""
    unbindable = Mock(**{"bind.side_effect": PermissionError})
    monkeypatch.setattr("peerpost.host.doorbell._socket", Mock(socket=lambda *_: unbindable))
    deaf = doorbell.Doorbell()
    began = time.monotonic()
    assert (deaf.port, deaf.wait(0.2)) == (0, False)
    assert time.monotonic() - began > 0.1
    deaf.close()
