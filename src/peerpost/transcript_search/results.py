"""From the matches in the index to the hits that a caller may see."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

from peerpost.clients.protocol import Depth
from peerpost.core import literal
from peerpost.core.hits import Hit, Results
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.roster import Describer
from peerpost.transcript_search import copies, echoes, finding, mentions, own_mail
from peerpost.transcript_search.finding import Match
from peerpost.transcript_search.indexing import Indexer
from peerpost.transcript_search.withholding import Withheld


def page(indexer: Indexer, snapshot: Snapshot) -> Results:
    """The page of hits that the query asks for, and what was and was not searched."""
    scope = indexer.scope
    runtime, caller, query = scope.runtime, scope.caller, scope.query
    wanted, with_own_mail, coverage = indexer.searchable()
    sources, since = wanted | with_own_mail, query.since or 0
    withheld = Withheld(runtime, snapshot, caller)

    def allowed() -> Iterator[Match]:
        for match in finding.matches(indexer.index, scope.needle, wanted, since):
            session_id = wanted[match.source].session_id
            is_echo = session_id == caller.agent and echoes.is_search_call(match)
            if not (is_echo or withheld.covers(session_id, match)):
                yield match

    def shown() -> Iterator[Match]:
        own = own_mail.matches(indexer.index, scope.sent, with_own_mail, since)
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
        withheld=withheld.count(wanted.values()), sends_withheld=withheld.sends
    )
    return Results(found[: query.limit], coverage, query.page, len(found) > query.limit)
