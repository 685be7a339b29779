"""Finding a literal text in the index. Trigrams name candidates, and the text itself decides."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from peerpost.core import limits, literal
from peerpost.core.hits import Role
from peerpost.transcript_search import trigrams
from peerpost.transcript_search.index import OVERLAP_CHARS, PIECE_CHARS, Index
from peerpost.transcript_search.queries import Piece, Queries

_FEW_CANDIDATES = 3000
_NEWEST_PIECES = 1000
_PIECES_PER_MESSAGE = limits.BODY_BYTES // PIECE_CHARS + 2


class Match(NamedTuple):
    """The first match in a passage."""

    source: int
    at: float
    role: Role
    text: str  # the passage; of a very long one, enough to reach back to a message's marker
    first: int
    stop: int
    is_dated: bool = True  # whether the transcript gives that time for it
    message_id: str | None = None  # set when `text` is that message's body, from the store


def matches(index: Index, needle: str, sources: Collection[int], since: float) -> Iterator[Match]:
    """The passages that hold the folded needle, newest first, found as far as they are read."""
    # This much of a match lies within the piece where it begins.
    beginning = needle[:OVERLAP_CHARS]
    chosen = None if len(sources) == len(index.sources().ids) else json.dumps(list(sources))
    matched = set()
    for piece in _candidates(index.sql, beginning, chosen, round(since * 1000)):
        if piece.passage in matched:
            continue
        text = index.sql.text(piece.id) or ""
        if beginning in literal.fold(text) and (match := _match(index.sql, piece, needle)):
            matched.add(piece.passage)
            yield match


def _candidates(sql: Queries, text: str, sources: str | None, since_ms: int) -> Iterator[Piece]:
    """The pieces that may hold the text, newest first."""
    if places := trigrams.places_in(text):
        counts = dict(sql.trigram_counts(trigrams.buckets(places)))
        few = sql.with_trigrams(trigrams.query(trigrams.rarest(places, counts)), _FEW_CANDIDATES)
    else:
        few = sql.with_prefix(text, _FEW_CANDIDATES)
    if len(few) < _FEW_CANDIDATES:
        yield from sql.newest_of(json.dumps(few), sources, since_ms)
    elif places:
        # Common text fills a page from the newest pieces, long before all candidates are sorted.
        newest = set()
        for piece in islice(sql.newest(sources, since_ms), _NEWEST_PIECES):
            newest.add(piece)
            yield piece
        rest = sql.newest_with(trigrams.query(trigrams.spread(places)), sources, since_ms)
        yield from (piece for piece in rest if piece not in newest)
    else:
        yield from sql.newest(sources, since_ms)


def _match(sql: Queries, piece: Piece, needle: str) -> Match | None:
    first = max(piece.passage, piece.id - _PIECES_PER_MESSAGE)
    last = piece.id + len(needle) // PIECE_CHARS + 2
    text = "".join(each[:PIECE_CHARS] for each in sql.texts_between(first, last, piece.passage))
    place = literal.locate(needle, text, (piece.id - first) * PIECE_CHARS)
    return place and Match(
        piece.source, piece.at_ms / 1000, piece.role, text, *place, piece.is_dated
    )
