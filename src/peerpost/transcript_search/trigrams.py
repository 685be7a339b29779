"""Choosing the trigrams to ask for. A query costs as much as its trigrams are common."""

import json
from binascii import crc32
from collections.abc import Iterable, Mapping

_BUCKETS = 2**16
_RAREST = 6
_MOST = 32


def bucket(trigram: str) -> int:
    """Trigrams are counted in buckets, so that the counts take little room."""
    return crc32(trigram.encode()) % _BUCKETS


def buckets(trigrams: Iterable[str]) -> str:
    """The distinct buckets of the trigrams, as JSON."""
    return json.dumps([*{*map(bucket, trigrams)}])


def places_in(text: str) -> dict[str, int]:
    return {text[at : at + 3]: at for at in range(len(text) - 2)}


def rarest(places: Mapping[str, int], counts: Mapping[int, int]) -> list[str]:
    """A few rare trigrams. One beside a chosen one counts as commoner, as they come together."""
    weights = {each: counts.get(bucket(each), 0) + 1 for each in places}
    chosen: list[str] = []
    while weights and len(chosen) < _RAREST:
        chosen.append(best := min(weights, key=weights.__getitem__))
        del weights[best]
        for each in weights:
            weights[each] *= {1: 4, 2: 2}.get(abs(places[each] - places[best]), 1)
    return chosen


def spread(places: Mapping[str, int]) -> list[str]:
    return list(places)[:: len(places) // _MOST + 1]


def query(trigrams: list[str]) -> str:
    """An FTS5 query for all of the trigrams, with no character taken as an operator."""
    return " AND ".join('"{}"'.format(each.replace('"', '""')) for each in trigrams)
