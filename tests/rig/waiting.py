"""Waiting for a condition, so that no test sleeps for a guessed time."""

import time

_LONGEST_PAUSE_S = 0.2


def until(condition, timeout=45, explain=None):
    """Return the first true value of `condition()`, or fail with `explain()`."""
    began = time.monotonic()
    while True:
        waited_s = time.monotonic() - began  # before the look, so that the last look is a late one
        if value := condition():
            return value
        if waited_s > timeout:
            raise AssertionError(f"not true after {timeout} s\n{explain() if explain else ''}")
        # Ever less often, since a look can be a whole command and cost more than what it awaits.
        time.sleep(min(0.02 + waited_s / 10, _LONGEST_PAUSE_S))


def stays(condition, seconds):
    """Fail if `condition()` turns false: the only way to show that nothing happens."""
    deadline = time.monotonic() + seconds
    assert condition()
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(left_s, _LONGEST_PAUSE_S))
        assert condition()
