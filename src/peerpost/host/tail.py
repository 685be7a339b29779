"""Reading only what was appended to a file of lines, and noticing when it was rewritten."""

import os
from binascii import crc32
from collections.abc import Iterator
from typing import BinaryIO

from peerpost.core.limits import TRANSCRIPT_LINE_BYTES

_ANCHOR_BYTES = 256
_BLOCK_BYTES = 64 * 1024


class Tail:
    """The complete lines after `mark`. Once they are read, `mark` stands behind them.

    A mark is an offset and a checksum of the bytes before it. If those differ, the file was
    rewritten: it is read from the start, and `from_start` is true. Raises OSError.
    """

    def __init__(self, path: str, mark: str | None) -> None:
        self._path = path
        self.mark = mark or "0:0"
        self.from_start = False

    @property
    def offset(self) -> int:
        return int(self.mark.partition(":")[0])

    def __iter__(self) -> Iterator[bytes]:
        with open(self._path, "rb") as file:
            offset = self.offset if _mark_at(file, self.offset) == self.mark else 0
            self.from_start = offset == 0
            file.seek(offset)
            skipped = 0  # of a line that is too long to be a row
            while line := file.readline(TRANSCRIPT_LINE_BYTES):
                if line.endswith(b"\n"):
                    offset += skipped + len(line)
                    if not skipped:
                        yield line
                    skipped = 0
                elif len(line) == TRANSCRIPT_LINE_BYTES:
                    skipped += len(line)
                else:
                    break
            self.mark = _mark_at(file, offset)


def end_of(path: str) -> str:
    """The mark behind the last complete line. Raises OSError."""
    with open(path, "rb") as file:
        position = file.seek(0, os.SEEK_END)
        while position:
            size = min(_BLOCK_BYTES, position)
            position = file.seek(position - size)
            if (newline := file.read(size).rfind(b"\n")) >= 0:
                return _mark_at(file, position + newline + 1)
        return _mark_at(file, 0)


def _mark_at(file: BinaryIO, offset: int) -> str:
    start = file.seek(max(0, offset - _ANCHOR_BYTES))
    return f"{offset}:{crc32(file.read(offset - start))}"
