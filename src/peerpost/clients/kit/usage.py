"""The size of a session's last request, from a transcript of JSON lines."""

import os
from functools import lru_cache

from peerpost.clients import protocol
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.host import files

_LOOK_BACK_BYTES = 2 * 1024 * 1024


class LineUsage(protocol.Usage):
    marker: bytes  # in each line that may tell
    place: tuple[str, ...]  # the keys that lead to the counts
    counts: tuple[str, ...]  # which add up to the request

    def context_tokens(self, transcript: str) -> int | None:
        return _latest(type(self), transcript, files.stamp(os.stat(transcript)))


@lru_cache(maxsize=1024)
def _latest(form: type[LineUsage], transcript: str, _stamp: str) -> int | None:
    for line in files.lines_backwards(transcript, _LOOK_BACK_BYTES):
        row: Row = rows.parse(line) if form.marker in line else {}
        is_subagents = row.get("isSidechain")
        for key in form.place:
            row = rows.part(row, key)
        # A failed request is recorded with a size of zero.
        if (size := sum(rows.number(row, key) or 0 for key in form.counts)) and not is_subagents:
            return int(size)
    return None
