"""The store as files: store.db, and the log and index that SQLite keeps beside it.

People delete, move and swap store.db and leave the other two where they are. SQLite would apply
that log to whichever file has the name next, and damage it.
"""

import os
import time
from contextlib import suppress

from peerpost.core import limits
from peerpost.host import locks, state_folder

NAME = "store.db"
SIDECARS = ("-wal", "-shm")
_SAME_MOMENT_S = 2


def inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def prepare(path: str) -> None:
    """Make the file if it is missing, and move a log that belongs to another out of its way."""
    if not _needs_preparing(path):
        return
    try:
        with locks.held(f"{path}.lock", limits.STORE_LOCK_WAIT_S, create=True):
            if not _needs_preparing(path):
                return
            with suppress(FileNotFoundError):
                os.replace(f"{path}-wal", f"{path}-wal.orphan")
            for stale in (f"{path}-shm", f"{path}.log-owner"):
                with suppress(FileNotFoundError):
                    os.unlink(stale)
            # Never open an existing one: closing it would drop this process's SQLite locks on it.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise state_folder.unwritable(path, error.strerror) from None


def note_log_owner(path: str) -> None:
    """Write down which file the present log belongs to. Call it once the store is open."""
    pair = _pair(path)
    if _noted_pair(path) != pair:
        with suppress(OSError), open(f"{path}.log-owner", "w", encoding="ascii") as file:
            file.write(f"{pair[0]} {pair[1]} {time.time()}\n")


def _needs_preparing(path: str) -> bool:
    if inode(path) is None:
        return True
    noted, present = _noted_pair(path), _pair(path)
    return noted is not None and noted[1] == present[1] and noted[0] != present[0]


def _pair(path: str) -> tuple[str, str]:
    return str(inode(path)), str(inode(f"{path}-wal"))


def _noted_pair(path: str) -> tuple[str, str] | None:
    """None also where the note came with a copy of the folder, whose inodes mean nothing here."""
    with suppress(OSError, ValueError), open(f"{path}.log-owner", encoding="ascii") as file:
        store, log, written_at = file.read().split()
        facts = os.fstat(file.fileno())
        if abs(max(facts.st_ctime, facts.st_mtime) - float(written_at)) < _SAME_MOMENT_S:
            return store, log
    return None


def move_aside(path: str, aside: str) -> None:
    """Rename the store together with its log. Raises OSError."""
    with locks.held(f"{path}.lock", limits.STORE_LOCK_WAIT_S, create=True):
        for ending in ("", *SIDECARS):
            with suppress(FileNotFoundError):
                os.replace(path + ending, aside + ending)
