"""Waiting for something that rings no doorbell."""

import time
from collections.abc import Iterator

from peerpost.core import limits


def polls(seconds: float) -> Iterator[None]:
    """Yield at once, and then ever less often until the time is up."""
    began = time.monotonic()
    yield
    while (waited_s := time.monotonic() - began) < seconds:
        time.sleep(min(max(limits.FAST_POLL_S / 2, waited_s / 40), 1))
        yield
