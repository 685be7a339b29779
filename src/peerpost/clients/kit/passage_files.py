"""Reading a file as passages: only what was appended, unless any earlier byte has changed.

host/tail.py checks the last bytes before its mark. Search checks them all, since a secret that
somebody overwrote in the middle of a transcript must leave the index.
"""

import json
import re
from binascii import crc32
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from peerpost.clients.kit import packed, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.passages import Batch, Passage, Source

BATCH_BYTES = 2 * 1024 * 1024
_BLOCK_BYTES = 256 * 1024
_ESCAPES = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+'


# Given a row and the folders that its session has worked in before, those that the row names.
FoldersIn = Callable[[Row, Sequence[str]], Iterable[str | None]]


class _Mark(NamedTuple):
    offset: int = 0  # behind the last whole line
    checksum: int = 0
    unfinished_bytes: int = 0  # read beyond it
    unfinished_checksum: int = 0
    folders: Sequence[str] = ()

    def with_unfinished(self, data: bytes) -> "_Mark":
        return self._replace(unfinished_bytes=len(data), unfinished_checksum=crc32(data))


def json_lines(
    source: Source,
    mark: str | None,
    passages_in: Callable[[Row], Iterable[Passage]],
    folders_in: FoldersIn,
) -> Iterator[Batch]:
    """Read a JSON Lines file on from the mark. A line that is no object is kept as it stands."""

    def read(line: bytes) -> Iterable[Passage]:
        if not (row := rows.parse(line)):
            return _unparsed(line)
        if source.kind == "main":  # a subagent works for its parent, wherever it goes
            folders.extend(
                each for each in folders_in(row, folders) if each and each not in folders
            )
        return passages_in(row)

    def batch(found: list[Passage], unfinished: bytes = b"") -> Batch:
        reached = _Mark(offset, checksum, folders=[*folders]).with_unfinished(unfinished)
        return Batch(found, json.dumps(reached), offset, restarts, bool(unfinished), [*folders])

    with packed.opened(source.key, _BLOCK_BYTES) as file:
        resumed = _resume(file, mark)
        offset, checksum, *_, earlier = resumed or _Mark()
        restarts, batch_began, folders, rest = not resumed, offset, [*earlier], b""
        passages: list[Passage] = []
        for line in file:
            if not line.endswith(b"\n"):
                rest = line
                break
            passages += read(line)
            offset, checksum = offset + len(line), crc32(line, checksum)
            if offset - batch_began >= BATCH_BYTES:
                yield batch(passages)
                passages, restarts, batch_began = [], False, offset
    yield batch(passages)
    if rest:
        restarts = False
        yield batch([*read(rest)], rest)


def tool_output(path: str, mark: str | None) -> Iterator[Batch]:
    """Read a tool's output as one passage, which is replaced when the file grows."""
    with packed.opened(path, _BLOCK_BYTES) as file:
        restarts, data = not _resume(file, mark), file.read()
    passage = Passage(None, "tool-result", data.decode(errors="replace"))
    reached = json.dumps(_Mark().with_unfinished(data))
    yield Batch([passage], reached, len(data), restarts, provisional=True)


def _resume(file: BinaryIO, saved: str | None) -> _Mark | None:
    """Go to the mark if all that was read before is as it was, and otherwise to the start."""
    mark, checksum = _Mark(*json.loads(saved or "[]")), 0
    while block := file.read(min(_BLOCK_BYTES, mark.offset - file.tell())):
        checksum = crc32(block, checksum)
    found = mark._replace(offset=file.tell(), checksum=checksum)
    is_same = found.with_unfinished(file.read(mark.unfinished_bytes)) == mark
    file.seek(mark.offset if is_same else 0)
    return mark if is_same and saved else None


def _unparsed(line: bytes) -> list[Passage]:
    text = re.sub(_ESCAPES, _unescaped, line.decode(errors="replace").strip())
    times = re.findall(r'"timestamp": ?"([^"]{10,40})"', text)
    return [Passage(rows.moment({"at": times[-1]}, "at") if times else None, "unparsed", text)]


def _unescaped(found: re.Match[str]) -> str:
    return str(rows.parse_value(f'"{found[0]}"'))
