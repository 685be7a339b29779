"""Reading a file as passages: only what was appended, unless any earlier byte has changed.

host/tail.py checks the last bytes before its mark. Search checks them all, since a secret that
somebody overwrote in the middle of a transcript must leave the index.
"""

import io
import re
from binascii import crc32
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from peerpost.clients.kit import packed, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.passages import Batch, Passage
from peerpost.core.bodies import encoding_of

_BATCH_BYTES = 2 * 1024 * 1024
_BLOCK_BYTES = 256 * 1024
_ESCAPES = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+'


def json_lines(
    path: str, mark: str | None, passages_in: Callable[[Row], Iterable[Passage]]
) -> Iterator[Batch]:
    """A line that is no JSON object is searched as it stands."""

    def read(line: bytes) -> Iterable[Passage]:
        return passages_in(row) if (row := rows.parse(line)) else _unparsed(line)

    with _opened(path) as file:
        offset, checksum = _resume(file, mark)
        restarts, batch_began, unfinished = offset == 0, offset, b""
        passages: list[Passage] = []
        for line in file:
            if not line.endswith(b"\n"):
                unfinished = line
                break
            passages += read(line)
            offset, checksum = offset + len(line), crc32(line, checksum)
            if offset - batch_began >= _BATCH_BYTES:
                yield Batch(passages, f"{offset}:{checksum}", offset, restarts)
                passages, restarts, batch_began = [], False, offset
    yield Batch(passages, f"{offset}:{checksum}", offset, restarts)
    if unfinished:
        yield Batch([*read(unfinished)], f"{offset}:{checksum}", offset, provisional=True)


def tool_output(path: str) -> Iterator[Batch]:
    with _opened(path) as file:
        text = file.read().decode(errors="replace")
        yield Batch([Passage(None, "tool-result", text)], "", file.tell(), restarts=True)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    with packed.opened(path, _BLOCK_BYTES) as file:
        encoding = encoding_of(file.read(4))
        file.seek(0)
        is_utf8 = encoding.startswith("utf-8")
        yield file if is_utf8 else io.BytesIO(file.read().decode(encoding, "replace").encode())


def _resume(file: BinaryIO, mark: str | None) -> tuple[int, int]:
    """Go to the mark if all before it is as it was, and otherwise to the start."""
    offset, wanted = map(int, (mark or "0:0").split(":"))
    checksum = 0
    while block := file.read(min(_BLOCK_BYTES, offset - file.tell())):
        checksum = crc32(block, checksum)
    if (file.tell(), checksum) == (offset, wanted):
        return offset, checksum
    return file.seek(0), 0


def _unparsed(line: bytes) -> list[Passage]:
    text = re.sub(_ESCAPES, _unescaped, line.decode(errors="replace").strip())
    times = re.findall(r'"timestamp": ?"([^"]{10,40})"', text)
    return [Passage(rows.moment({"at": times[-1]}, "at") if times else None, "unparsed", text)]


def _unescaped(found: re.Match[str]) -> str:
    return str(rows.parse(f'{{"text": "{found[0]}"}}')["text"])
