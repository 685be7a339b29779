"""Waiting for a condition, so that no test sleeps for a guessed time."""

import time


def until(condition, timeout=45, explain=None):
    """Return the first true value of `condition()`, or fail with `explain()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not true after {timeout} s\n{explain() if explain else ''}")
        time.sleep(0.05)
    return value


def stays(condition, seconds):
    """Fail if `condition()` turns false: the only way to show that nothing happens."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.05)
