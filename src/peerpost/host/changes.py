"""Telling that files and folders have not changed, without reading them."""

import os
from collections.abc import Iterable

Stamp = tuple[int, int, int, int] | int | None  # or the error with which the path cannot be reached
_FILE_TIME_STEP_NS = 50_000_000
_NS_PER_S = 10**9


def stamps(paths: Iterable[str]) -> list[Stamp]:
    found: list[Stamp] = []
    for path in paths:
        try:
            facts = os.stat(path)
            found.append((facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size, facts.st_ino))
        except OSError as error:
            found.append(error.errno)
        except ValueError:
            found.append(None)
    return found


def was_at_rest(stamp: Stamp, at_ns: int) -> bool:
    """Whether any change after that moment gives a new stamp. File times move in steps."""
    if not isinstance(stamp, tuple):
        return True
    changed_ns = max(stamp[:2])
    has_whole_seconds = changed_ns % _NS_PER_S == 0
    return at_ns - changed_ns > (2 * _NS_PER_S if has_whole_seconds else 0) + _FILE_TIME_STEP_NS
