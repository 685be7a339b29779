"""Searching the sessions' transcripts. Each search first takes in what has changed.

scope.py chooses the transcripts, indexing.py brings the index up to date, and
finding.py finds the text. What was not searched is always told, in `coverage`.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from heapq import merge
from itertools import islice

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth
from peerpost.core import limits, literal
from peerpost.core.errors import EnvironmentFault, Refused, UsageError
from peerpost.core.hits import Hit, Query, Results
from peerpost.core.text import one_line
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences, presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.transcript_search import copies, echoes, finding, mentions, own_mail
from peerpost.transcript_search import index as index_file
from peerpost.transcript_search.finding import Match
from peerpost.transcript_search.indexing import Indexer, OnProgress
from peerpost.transcript_search.own_mail import Sent
from peerpost.transcript_search.scope import Scope
from peerpost.transcript_search.shelves import Shelves
from peerpost.transcript_search.withholding import Barred

MOST_HITS = 1000
_FARTHEST_S = 10**15


def search(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    query: Query,
    timeout: Timeout | None = None,
    on_progress: OnProgress | None = None,
    *,
    rebuild: bool = False,
    shelves: Shelves | None = None,
    afterwards: ExitStack | None = None,
) -> Results:
    """When the time runs out, what is indexed so far is searched, and the rest is `pending`.

    A caller that searches often keeps its `shelves`, and closes `afterwards` once it has answered.
    """
    _check(query)
    if rebuild or not runtime.settings.search:
        index_file.discard(runtime.folder)
    if not runtime.settings.search:
        remedy = f"Its person can set search = true in {runtime.settings_path}."
        raise Refused("search-off", f"Search is turned off. {remedy}")
    for guard in ("search", "search_exclude"):
        if doubt := fences.doubt(runtime, guard):
            raise Refused("search-off", f"Nothing was searched. {doubt}.")
    shelves, reader = shelves or Shelves(), fences.Reader(runtime, caller)
    needle = literal.fold(literal.clean(query.text))
    sent = [] if reader.reads_all else own_mail.sent(runtime, caller, needle)
    scope = Scope(
        runtime, snapshot, caller, query, shelves, reader, {each.recipient for each in sent}
    )
    for _ in range(2):
        try:
            with index_file.opened(runtime.folder, shelves.ledger, afterwards) as index:
                indexer = Indexer(index, scope, timeout, on_progress)
                indexer.catch_up()
                with index.snapshot():
                    return _results(runtime, snapshot, caller, query, needle, sent, indexer)
        except index_file.Damaged as error:
            index_file.discard(runtime.folder)
            cause = str(error)
    raise EnvironmentFault(
        "index-unusable",
        f"The search index is damaged again after a rebuild ({cause}). Check the disk that holds "
        f"{runtime.folder}.",
    )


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


def _results(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    query: Query,
    needle: str,
    sent: list[Sent],
    indexer: Indexer,
) -> Results:
    wanted, with_own_mail, coverage = indexer.standing()
    sources, since = wanted | with_own_mail, query.since or 0
    barred = Barred(runtime, snapshot, caller)

    def allowed() -> Iterator[Match]:
        for match in finding.matches(indexer.index, needle, wanted, since):
            session_id = wanted[match.source].session_id
            is_echo = session_id == caller.agent and echoes.is_search_call(match)
            if not (is_echo or barred.covers(session_id, match)):
                yield match

    def shown() -> Iterator[Match]:
        own = own_mail.matches(indexer.index, sent, with_own_mail, since)
        return merge(copies.once_each(allowed(), wanted), own, key=lambda match: -match.at)

    def hits() -> Iterator[Hit]:
        nonlocal snapshot
        for match in islice(shown(), (query.page - 1) * query.limit, None):
            snapshot = presence.deepen(runtime, snapshot, Depth.RECORDS)
            source = sources[match.source]
            message, is_inside = mentions.find(runtime, snapshot, source.session_id, match)
            yield Hit(
                describe(source.session_id),
                match.at,
                "peer" if is_inside and match.role in ("user", "context") else match.role,
                *literal.excerpt(match.text, match.first, match.stop),
                subagent=source.kind == "subagent",
                message=message,
            )

    describe = Describer(runtime, snapshot, caller.id)
    found = list(islice(hits(), query.limit + 1))
    coverage = coverage._replace(
        withheld=barred.count(wanted.values()), sends_withheld=barred.sends
    )
    return Results(found[: query.limit], coverage, query.page, len(found) > query.limit)
