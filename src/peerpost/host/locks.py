"""Locks on whole files, which the system lets go of when their holder ends, however it ends."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_S = 0.002


def try_lock(path: str) -> int | None:
    """The descriptor that holds the lock, or None if another process has it."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    if _take(descriptor):
        return descriptor
    os.close(descriptor)
    return None


@contextmanager
def held(path: str, wait_s: float = 0, *, create: bool = False) -> Iterator[bool]:
    """Hold the lock of a file, or yield False if another does. Raises OSError."""
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | (os.O_CREAT if create else 0)
    descriptor, deadline = os.open(path, flags, 0o600), None
    try:
        while not (is_ours := _take(descriptor)):
            deadline = deadline or time.monotonic() + wait_s
            if time.monotonic() >= deadline:
                break
            time.sleep(_RETRY_S)
        try:
            yield is_ours
        finally:
            if is_ours:
                _release(descriptor)
    finally:
        os.close(descriptor)


def is_taken(path: str) -> bool:
    """This holds a free lock for an instant, so keep its owner from wanting it meanwhile."""
    try:
        with held(path) as is_ours:
            return not is_ours
    except FileNotFoundError:
        return False


if sys.platform == "win32":
    import msvcrt

    def share(descriptor: int) -> None:
        """Windows has no shared locks, and no pid namespaces that would need them."""

    def _take(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _release(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def share(descriptor: int) -> None:
        """Take a lock that other holders may share, and that `is_taken` finds."""
        fcntl.flock(descriptor, fcntl.LOCK_SH)

    def _take(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _release(descriptor: int) -> None:
        # Closing is not enough: a child that another thread is starting shares the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
