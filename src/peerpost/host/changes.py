"""Telling that files and folders have not changed, without reading them."""

import os
import time
from collections.abc import Callable, Iterable
from operator import attrgetter

Stamp = tuple[int, int, int, int] | int | None  # or the error with which the path cannot be reached
_FILE_TIME_STEP_NS = 50_000_000
_NS_PER_S = 10**9
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_mtime_ns", "st_ctime_ns", "st_size", "st_ino"
)


class Basis:
    """The files that a cached result was read from. Make it before they are read."""

    def __init__(self) -> None:
        self._began_ns = time.time_ns()
        self._paths: list[str] = []
        self._stamps: list[Stamp] = []
        self._was_at_rest = True

    def add(self, *paths: str) -> None:
        found = stamps(paths)
        self._paths += paths
        self._stamps += found
        self._was_at_rest &= all(was_at_rest(stamp, self._began_ns) for stamp in found)

    def holds(self) -> bool:
        """Whether reading them again would surely give the same."""
        return self._was_at_rest and stamps(self._paths) == self._stamps


def stamps(paths: Iterable[str]) -> list[Stamp]:
    found: list[Stamp] = []
    rest = map(stamp_of, map(os.stat, paths))  # a search has thousands, so no loop of ours
    while True:
        try:
            found.extend(rest)
        except OSError as error:
            found.append(error.errno)
        except ValueError:
            found.append(None)
        else:
            return found


def was_at_rest(stamp: Stamp, at_ns: int) -> bool:
    """Whether any change after that moment gives a new stamp. File times move in steps."""
    if not isinstance(stamp, tuple):
        return True
    changed_ns = max(stamp[:2])
    has_whole_seconds = changed_ns % _NS_PER_S == 0
    return at_ns - changed_ns > (2 * _NS_PER_S if has_whole_seconds else 0) + _FILE_TIME_STEP_NS
