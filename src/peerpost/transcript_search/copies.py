"""One conversation can be on disk several times: in a copied config root, or under a later id."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from peerpost.clients.passages import Source
from peerpost.transcript_search.finding import Match


def once_each(matches: Iterable[Match], sources: Mapping[int, Source]) -> Iterator[Match]:
    """Leave out a match that another of the conversation's files has given already.

    What one file holds twice was said twice.
    """
    given, met = Counter[int](), Counter[tuple[int, int]]()
    for match in matches:
        source = sources[match.source]
        part = None if source.kind == "main" else source.name  # subagents can say the same
        at = match.at if match.is_dated else None  # a file's own time changes when it is copied
        passage = hash((source.session_id, part, at, match.role, match.text))
        met[passage, match.source] += 1
        if met[passage, match.source] > given[passage]:
            given[passage] += 1
            yield match


def count(sources: Iterable[Source]) -> int:
    """How many transcripts these are, copies and tools' outputs aside."""
    return len({(each.session_id, each.name) for each in sources if each.kind != "output"})
