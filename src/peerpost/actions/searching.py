"""Searching the sessions' transcripts. Each search first takes in what has changed.

In transcript_search/, scope.py chooses the transcripts, indexing.py brings the index up to date,
and finding.py finds the text. What was not searched is always told, in `coverage`.
"""

from contextlib import ExitStack

from peerpost.actions.calls import Call, Timeout
from peerpost.clients import PACKAGES
from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault, Refused, UsageError
from peerpost.core.hits import Query, Results
from peerpost.core.text import one_line
from peerpost.sessions import fences
from peerpost.transcript_search import index, results, wording
from peerpost.transcript_search.cache import SearchCache
from peerpost.transcript_search.indexing import Indexer, OnProgress
from peerpost.transcript_search.scope import Scope

__all__ = ["MOST_HITS", "OnProgress", "search", "search_again", "wording"]
MOST_HITS = 1000
_FARTHEST_S = 10**15
_spare_caches: list[SearchCache] = []  # searches can overlap, and each needs its own


def search(
    call: Call,
    query: Query,
    timeout: Timeout | None = None,
    on_progress: OnProgress | None = None,
    *,
    rebuild: bool = False,
    cache: SearchCache | None = None,
    afterwards: ExitStack | None = None,
) -> Results:
    """When the time runs out, what is indexed so far is searched, and the rest is `pending`."""
    runtime, caller, cache = call.runtime, call.caller, cache or SearchCache()
    _check(query)
    if rebuild or not runtime.settings.search:
        index.discard(runtime.folder)
    if not runtime.settings.search:
        remedy = f"Its person can set search = true in {runtime.settings_path}."
        raise Refused("search-off", f"Search is turned off. {remedy}")
    for guard in ("search", "search_exclude"):
        if doubt := fences.doubt(runtime, guard):
            raise Refused("search-off", f"Nothing was searched. {doubt}.")
    scope = Scope(runtime, call.snapshot, caller, query, cache)
    for _ in range(2):
        try:
            with index.opened(runtime.folder, cache.indexed, afterwards) as opened:
                indexer = Indexer(opened, scope, timeout, on_progress)
                indexer.catch_up()
                with opened.snapshot():
                    return results.page(indexer, call.snapshot)
        except index.Damaged as error:
            index.discard(runtime.folder)
            cause = str(error)
    raise EnvironmentFault(
        "index-unusable",
        f"The search index is damaged again after a rebuild ({cause}). Check the disk that holds "
        f"{runtime.folder}.",
    )


def search_again(call: Call, query: Query, timeout: Timeout, afterwards: ExitStack) -> Results:
    """For a process that searches often. It closes `afterwards` once it has answered."""
    try:
        cache = _spare_caches.pop()
    except IndexError:
        cache = SearchCache()
    found = search(call, query, timeout, cache=cache, afterwards=afterwards)
    _spare_caches[:] = [cache]
    return found


def _check(query: Query) -> None:
    if not query.text.strip():
        raise UsageError("usage", "The text to search for is empty. Give at least one character.")
    if len(query.text) > limits.BODY_BYTES:
        raise UsageError("usage", "The text is longer than any message. Search for a part of it.")
    if query.client not in (None, *PACKAGES):
        wrong = one_line(query.client or "", 40)
        raise UsageError("usage", f"There is no client '{wrong}'. Use {', '.join(PACKAGES)}.")
    if not abs(query.since or 0) < _FARTHEST_S:
        raise UsageError("usage", "since is no time. Give seconds since 1970.")
    if not (1 <= query.page < 10**9 and 1 <= query.limit <= MOST_HITS):
        raise UsageError("usage", f"Pages count from 1, and hold from 1 to {MOST_HITS} hits.")
