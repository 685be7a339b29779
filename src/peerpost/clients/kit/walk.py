"""Listing transcripts for search, so that a later search can tell cheaply what has changed."""

import os
import stat
import time
from itertools import compress
from operator import ne

from peerpost.clients.passages import Kind, Source, unreadable
from peerpost.core.records import Problem
from peerpost.host import changes, files

_COARSEST_CLOCK_NS = 2 * 10**9


class Walk:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.owners: dict[str, str] = {}  # the session of a problem's path, where that is known
        self._landmarks: dict[str, changes.Stamp] = {}
        self._files: dict[str, changes.Stamp] = {}
        self._is_repeatable = True

    def watch(self, path: str) -> None:
        """Call it before reading something that decides which transcripts there are."""
        began_ns, (stamp,) = time.time_ns(), changes.stamps([path])
        self._landmarks[path] = stamp
        self._is_repeatable &= changes.was_at_rest(stamp, began_ns)

    def fail(self, path: str, error: Exception) -> None:
        self.problems.append(unreadable(path, error))
        self._is_repeatable = False

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        self.watch(folder)
        try:
            return files.entries(folder)
        except OSError as error:
            self.fail(folder, error)
            return []

    def source(self, path: str, session_id: str, kind: Kind = "main") -> Source | None:
        try:
            facts = os.stat(path)
            if not stat.S_ISREG(facts.st_mode):  # opening a pipe would hang
                raise ValueError("it is not a file")
        except (OSError, ValueError) as error:
            self._is_repeatable = False
            if os.path.lexists(path) or not isinstance(error, FileNotFoundError):
                self.fail(path, error)
                self.owners[path] = session_id
            return None
        stamp, now_ns = f"{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_size}", time.time_ns()
        self._files[path] = changes.stamp_of(facts)
        # A second change within one tick of the file system's clock would leave the times alone.
        if 0 <= now_ns - facts.st_mtime_ns < _COARSEST_CLOCK_NS:
            stamp, self._files[path] = f"{stamp}:{now_ns}", None
        return Source(path, session_id, stamp, facts.st_mtime, facts.st_size, kind)

    def changed_files(self) -> list[str] | None:
        """None if there may be other transcripts now, and so it takes a new walk."""
        is_same = changes.stamps(self._landmarks) == list(self._landmarks.values())
        if not (is_same and self._is_repeatable):
            return None
        differ = map(ne, self._files.values(), changes.stamps(self._files))
        return list(compress(self._files, differ))
