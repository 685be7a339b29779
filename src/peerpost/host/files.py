"""Reading files as people and clients leave them, and replacing them without harm."""

import json
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from peerpost.core.limits import RECORD_BYTES
from peerpost.core.text import decode

_BLOCK_BYTES = 64 * 1024
_SEARCH_BYTES = 256 * 1024
_READERS_WAIT_S = 3 if sys.platform == "win32" else 0


def read_bytes(path: str, limit_bytes: int = RECORD_BYTES) -> bytes:
    """Raises OSError, or ValueError for what is too large or no file (a pipe would hang us)."""
    facts = os.stat(path)
    if not stat.S_ISREG(facts.st_mode):
        raise ValueError("it is not a file")
    if facts.st_size > limit_bytes:
        raise ValueError(f"it has {facts.st_size:,} bytes, over the limit of {limit_bytes:,}")
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_text(path: str, limit_bytes: int = RECORD_BYTES) -> str:
    return decode(read_bytes(path, limit_bytes))[0]


def read_object(path: str, limit_bytes: int = RECORD_BYTES) -> dict[str, Any]:
    """A JSON object. Raises OSError or ValueError."""
    return parse_object(read_text(path, limit_bytes))


def parse_object(text: str | bytes) -> dict[str, Any]:
    if not text or text.isspace():
        raise ValueError("it is empty")
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    if not isinstance(value, dict):
        raise ValueError("it holds no JSON object")
    return value


def cause(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def stamp(facts: os.stat_result) -> str:
    """A text that changes when the file does."""
    return f"{facts.st_mtime_ns}:{facts.st_size}"


def plain(path: str) -> str:
    r"""Without the prefix \\?\ by which some Windows programs allow for long paths."""
    if path.startswith("\\\\?\\UNC\\"):
        return "\\\\" + path[8:]
    return path.removeprefix("\\\\?\\")


def is_inside(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies below it, links followed."""
    path, folder = (os.path.normcase(os.path.realpath(plain(each))) for each in (path, folder))
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def entries(folder: str) -> list[os.DirEntry[str]]:
    """What is in a folder; nothing if there is no such folder. Raises OSError if unreadable."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except (FileNotFoundError, NotADirectoryError):
        return []


def names(folder: str) -> list[str]:
    """Like `entries`, for one who needs only the names."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def lines_backwards(path: str, limit_bytes: int) -> Iterator[bytes]:
    """The lines that lie within the last `limit_bytes`, last first."""
    with open(path, "rb") as file:
        position = file.seek(0, os.SEEK_END)
        floor = max(0, position - limit_bytes)
        pieces: list[bytes] = []
        while position > floor:
            size = min(_BLOCK_BYTES, position - floor)
            position = file.seek(position - size)
            first, *lines = file.read(size).split(b"\n")
            if lines:
                lines[-1] += b"".join(reversed(pieces))
                pieces = []
                yield from filter(None, reversed(lines))
            pieces.append(first)
        if floor == 0 and any(pieces):
            yield b"".join(reversed(pieces))


def lines_with(path: str, needle: bytes) -> Iterator[bytes]:
    """The lines that hold the needle, last first, however far from the end they stand."""
    with open(path, "rb") as file:
        end = file.seek(0, os.SEEK_END)
        while end > 0:
            start = file.seek(max(0, end - _SEARCH_BYTES))
            if (place := file.read(end - start).rfind(needle)) < 0:
                end = start and start + len(needle) - 1
                continue
            first = file.seek(max(0, start + place - _BLOCK_BYTES))
            before = file.read(start + place - first).rpartition(b"\n")[2]
            yield before + file.readline(_BLOCK_BYTES)
            end = start + place - len(before)


def private(path: str, flags: int) -> int:
    """An opener for `open`, which makes a file that only this user can read."""
    return os.open(path, flags, 0o600)


def replace(path: str, data: bytes) -> None:
    """Write all of it or nothing. A symlink and the file's mode survive."""
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
    draft = f"{target}.{os.urandom(4).hex()}.peerpost"
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        _move_over(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _move_over(draft: str, target: str) -> None:
    """Rename, and retry while Windows refuses since a client or a scanner has a file open."""
    deadline = time.monotonic() + _READERS_WAIT_S
    while True:
        try:
            return os.replace(draft, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.02)
