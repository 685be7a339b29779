"""Signs of life that couriers leave in the state folder, one file for each process.

A pid means nothing in another pid namespace, such as a container's, but a lock on a shared file
does. So a courier holds one for itself and one for its client. It also touches its own file in
every round, and writes there why it cannot go on: that needs no store.
"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from peerpost.core import limits
from peerpost.host import files, locks, processes
from peerpost.host.processes import Liveness

_IN_FILE_NAMES = str.maketrans("/", "-", ":[]")


class Sign(NamedTuple):
    at: float
    fault: str


class Life:
    def __init__(self, state_folder: str) -> None:
        self._folder = os.path.join(state_folder, "processes")
        self._held: dict[str, int] = {}

    def of(self, key: str) -> Liveness:
        """Whether the process with this key runs, in this pid namespace or another."""
        state = processes.liveness(key)
        if state == "unknown" and processes.HAS_PROC and os.path.exists(path := self._path(key)):
            with suppress(OSError):
                return "running" if locks.is_taken(path) else "stopped"
        return state

    def last_sign(self, key: str) -> Sign | None:
        try:
            facts = os.stat(path := self._path(key))
            return Sign(facts.st_mtime, files.read_text(path) if facts.st_size else "")
        except (OSError, ValueError):
            return None

    def show(self, key: str, fault: str = "") -> None:
        """Vouch for the process until this one ends. Call it in every round. Raises OSError."""
        path, descriptor = self._path(key), self._held.get(key)
        if descriptor is None or not os.path.exists(path):
            if descriptor is not None:
                os.close(self._held.pop(key))
            os.makedirs(os.path.dirname(self._folder), mode=0o700, exist_ok=True)
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            descriptor = self._held[key] = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            locks.share(descriptor)
        if fault or os.fstat(descriptor).st_size:
            with open(path, "w", encoding="utf-8") as file:
                file.write(fault)
        os.utime(path)

    def prune(self) -> None:
        """Remove the files of processes that have long ended."""
        with suppress(OSError):
            for entry in files.entries(self._folder):
                is_old = time.time() - entry.stat().st_mtime > limits.QUEUE_S
                if is_old and not locks.is_taken(entry.path):
                    os.unlink(entry.path)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, key.translate(_IN_FILE_NAMES))
