"""Reading a database's rows as passages: only the new ones, unless an earlier one has changed.

Clients rewrite and remove rows, so a mark is a count of rows and a checksum of them.
"""

from binascii import crc32
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from peerpost.clients.kit import passage_files
from peerpost.clients.passages import Batch, Passage

_Row = TypeVar("_Row")


def batches(
    select: Callable[[], Iterator[_Row]],
    mark: str | None,
    text_of: Callable[[_Row], str],
    passages_in: Callable[[_Row], Iterable[Passage]],
) -> Iterator[Batch]:
    """Read on from the mark. `select` gives all rows in order, and `text_of` all that one holds."""
    count, wanted = map(int, (mark or "0:0").split(":"))
    found, checksum, size = select(), 0, 0
    for text in map(text_of, islice(found, count)):
        checksum, size = crc32(text.encode(errors="replace"), checksum), size + len(text)
    if checksum != wanted:
        found, count, checksum, size = select(), 0, 0, 0
    restarts, batch_began = count == 0, size
    passages: list[Passage] = []
    for row in found:
        passages += passages_in(row)
        text, count = text_of(row), count + 1
        checksum, size = crc32(text.encode(errors="replace"), checksum), size + len(text)
        if size - batch_began >= passage_files.BATCH_BYTES:
            yield Batch(passages, f"{count}:{checksum}", size, restarts)
            passages, restarts, batch_began = [], False, size
    yield Batch(passages, f"{count}:{checksum}", size, restarts)
