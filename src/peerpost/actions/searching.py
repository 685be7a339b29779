"""Searching the transcripts."""

from contextlib import ExitStack

from peerpost.actions.calls import Call, Timeout
from peerpost.core.hits import Query, Results
from peerpost.transcript_search import searching, wording
from peerpost.transcript_search.indexing import OnProgress
from peerpost.transcript_search.searching import MOST_HITS
from peerpost.transcript_search.shelves import Shelves

__all__ = ["MOST_HITS", "OnProgress", "search", "search_again", "wording"]
_spare_shelves: list[Shelves] = []  # searches can overlap, and each needs its own


def search(
    call: Call,
    query: Query,
    timeout: Timeout | None = None,
    on_progress: OnProgress | None = None,
    *,
    rebuild: bool = False,
) -> Results:
    runtime, snapshot, caller = call.runtime, call.snapshot, call.caller
    return searching.search(runtime, snapshot, caller, query, timeout, on_progress, rebuild=rebuild)


def search_again(call: Call, query: Query, timeout: Timeout, afterwards: ExitStack) -> Results:
    """For a process that searches often. It closes `afterwards` once it has answered."""
    try:
        shelves = _spare_shelves.pop()
    except IndexError:
        shelves = Shelves()
    found = searching.search(
        call.runtime,
        call.snapshot,
        call.caller,
        query,
        timeout,
        shelves=shelves,
        afterwards=afterwards,
    )
    _spare_shelves[:] = [shelves]
    return found
