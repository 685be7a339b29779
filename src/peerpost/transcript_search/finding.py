"""Finding a literal text in the index. Trigrams name candidates, and the text itself decides."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from peerpost.core import limits, literal
from peerpost.core.hits import Role
from peerpost.transcript_search import trigrams
from peerpost.transcript_search.index import OVERLAP_CHARS, PIECE_CHARS, Index

_FEW_CANDIDATES = 3000
_NEWEST_PIECES = 1000
_PIECES_PER_MESSAGE = limits.BODY_BYTES // PIECE_CHARS + 2


class Piece(NamedTuple):
    id: int
    passage: int
    source: int
    at_ms: int
    role: Role
    is_dated: bool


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
    """Newest first, and only as far as it is read. The needle is folded."""
    # This much of a match lies within the piece where it begins.
    opening = needle[:OVERLAP_CHARS]
    chosen = None if len(sources) == len(index.ids()) else json.dumps(list(sources))
    scope = {"sources": chosen, "since_ms": round(since * 1000)}
    matched = set()
    for piece in (Piece(*row) for row in _candidates(index, opening, scope)):
        if piece.passage in matched:
            continue
        text = index.run("text", id=piece.id).get or ""
        if opening in literal.fold(text) and (match := _match(index, piece, needle)):
            matched.add(piece.passage)
            yield match


def _candidates(index: Index, opening: str, scope: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    if places := trigrams.places_in(opening):
        counts = index.run("trigram_counts", buckets=json.dumps([*map(trigrams.bucket, places)]))
        rarest = trigrams.query(trigrams.rarest(places, dict(counts)))
        few = index.run("with_trigrams", trigrams=rarest, limit=_FEW_CANDIDATES).fetchall()
    else:
        few = index.run("with_prefix", prefix=opening, limit=_FEW_CANDIDATES).fetchall()
    if len(few) < _FEW_CANDIDATES:
        yield from index.run("newest_of", ids=json.dumps([id_ for (id_,) in few]), **scope)
    elif places:
        # Common text fills a page from the newest pieces, long before all candidates are sorted.
        newest = set()
        for row in islice(index.run("newest", **scope), _NEWEST_PIECES):
            newest.add(row)
            yield row
        many = trigrams.query(trigrams.spread(places))
        rest = index.run("newest_with_trigrams", trigrams=many, **scope)
        yield from (row for row in rest if row not in newest)
    else:
        yield from index.run("newest", **scope)


def _match(index: Index, piece: Piece, needle: str) -> Match | None:
    first = max(piece.passage, piece.id - _PIECES_PER_MESSAGE)
    last = piece.id + len(needle) // PIECE_CHARS + 2
    texts = index.run("texts_between", first=first, last=last, passage=piece.passage)
    text = "".join(each[:PIECE_CHARS] for (each,) in texts)
    place = literal.locate(needle, text, (piece.id - first) * PIECE_CHARS)
    return place and Match(
        piece.source, piece.at_ms / 1000, piece.role, text, *place, piece.is_dated
    )
