"""Other programs' locks on whole files: whether one is held, and by which process."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from peerpost.host import processes

_RETRY_S = 0.002


@contextmanager
def held(path: str, wait_s: float = 0) -> Iterator[bool]:
    """Hold the lock of an existing file, or yield False if another does. Raises OSError."""
    descriptor, deadline = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), None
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

    def _take(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _release(descriptor: int) -> None:
        # Closing is not enough: a child that another thread is starting shares the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def holders(paths: Sequence[str], program: str) -> dict[str, int]:
    """The pid behind each taken lock, where it can be seen. It takes 10 ms or more.

    Where the system lists no locks, it is the process named like `program` that has the file open.
    """
    return _from_proc(paths) if processes.HAS_PROC else _from_open_files(paths, program)


def _from_proc(paths: Sequence[str]) -> dict[str, int]:
    with open("/proc/locks", encoding="ascii") as file:
        table = [line.split() for line in file]
    # Some file systems give another device here than to `stat`, so the descriptors decide.
    locks = [(int(row[4]), int(row[5].rpartition(":")[2])) for row in table if row[1] == "FLOCK"]
    found = {}
    for path in paths:
        with suppress(OSError):
            facts = os.stat(path)
            for pid, inode in locks:
                if inode == facts.st_ino and _has_open(pid, facts):
                    found[path] = pid
    return found


def _has_open(pid: int, facts: os.stat_result) -> bool:
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError as error:
        # A process may hide its descriptors; then the inode alone must do.
        return isinstance(error, PermissionError)
    for descriptor in descriptors:
        try:
            if os.path.samestat(os.stat(f"/proc/{pid}/fd/{descriptor}"), facts):
                return True
        except PermissionError:
            return True
        except OSError:
            continue
    return False


def _from_open_files(paths: Sequence[str], program: str) -> dict[str, int]:
    import psutil

    wanted = {os.path.normcase(os.path.realpath(path)): path for path in paths}
    found = {}
    for process in psutil.process_iter(["name"]):
        if (process.info["name"] or "").lower().startswith(program):
            with suppress(psutil.Error):
                for file in process.open_files():
                    if path := wanted.get(os.path.normcase(file.path)):
                        found[path] = process.pid
    return found
