"""Stamps for a client's sources, and results that are kept while their files are unchanged."""

import time
from binascii import crc32
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from peerpost.host import changes, files

_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found")
_COMMIT_NS = 500_000_000
_SLOWEST_COMMIT_NS = 60 * 10**9
_FILES_KEPT = 256


def of_value(value: object) -> int:
    """Stamp strings, numbers and lists of them, alike in every process."""
    return crc32(ascii(value).encode())


def of_paths(paths: Sequence[str]) -> list[int | None]:
    """Stamp files or folders. One that has only just changed can change again unseen: None."""
    now_ns, found = time.time_ns(), changes.stamps(paths)
    return [hash(each) if each and changes.was_at_rest(each, now_ns) else None for each in found]


def of_records(paths: Sequence[str]) -> list[int | None]:
    """Stamp small files that change often. One that has only just changed goes by its content."""
    found = of_paths(paths)
    return [stamp or _of_content(path) for stamp, path in zip(found, paths, strict=True)]


def _of_content(path: str) -> int | None:
    try:
        return crc32(files.read_bytes(path))
    except (OSError, ValueError):
        return None


def of_file(path: str) -> int | None:
    return of_paths([path])[0]


def of_database(path: str) -> int | None:
    """Stamp an SQLite file with its log.

    A commit shows only once it is synced, some time after the files have changed. So there is no
    stamp at first, and then a new one whenever the time since the change has doubled.
    """
    now_ns, (main, log) = time.time_ns(), changes.stamps([path, f"{path}-wal"])
    if not (isinstance(main, tuple) and changes.was_at_rest(main, now_ns)):
        return None
    # A mere reader makes an empty log, or touches its owner.
    written_ns, _, size, inode = log if isinstance(log, tuple) and log[2] else (0, 0, 0, 0)
    age_ns = min(now_ns - max(main[0], written_ns), _SLOWEST_COMMIT_NS)
    if age_ns < _COMMIT_NS or not changes.was_at_rest((written_ns, 0, size, inode), now_ns):
        return None
    return hash((main, written_ns, size, inode, age_ns.bit_length()))


def combined(stamps: Sequence[int | None]) -> int | None:
    return None if None in stamps else hash(tuple(stamps))


def kept_while(
    stamp_of: Callable[[str], int | None],
) -> Callable[
    [Callable[Concatenate[str, _Arguments], _Found]], Callable[Concatenate[str, _Arguments], _Found]
]:
    """Decorate a function of a path, so that this process keeps its results until that changes."""

    def decorate(
        read: Callable[Concatenate[str, _Arguments], _Found],
    ) -> Callable[Concatenate[str, _Arguments], _Found]:
        kept: dict[Hashable, tuple[int | None, _Found]] = {}

        @wraps(read)
        def recall(path: str, /, *given: _Arguments.args, **named: _Arguments.kwargs) -> _Found:
            key, stamp = (path, given, *named.items()), stamp_of(path)
            if stamp is None or (last := kept.get(key)) is None or last[0] != stamp:
                if len(kept) >= _FILES_KEPT:
                    kept.clear()
                last = kept[key] = stamp, read(path, *given, **named)
            return last[1]

        return recall

    return decorate
