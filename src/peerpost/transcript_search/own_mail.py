"""An agent finds the messages that it sent, even in a transcript that it may not read.

The query is matched against the stored body. The transcript is asked only whether the message
stands in it, so nothing else in it can shape the answer.
"""

from collections.abc import Mapping
from typing import NamedTuple

from peerpost.clients.passages import Source
from peerpost.core import literal
from peerpost.runtime.context import Runtime
from peerpost.sessions.callers import Caller
from peerpost.transcript_search import finding
from peerpost.transcript_search.finding import Match
from peerpost.transcript_search.index import Index


class Sent(NamedTuple):
    """One delivery of a message whose body holds the query, or whose id is the query."""

    id: str
    recipient: str
    text: str
    place: tuple[int, int]


def sent(runtime: Runtime, caller: Caller, needle: str) -> list[Sent]:
    found = []
    for id_, recipient, body in runtime.store.mail.sent_by(caller.id, caller.agent):
        text = literal.clean(f"{id_}\n{body}" if needle == id_ else body)
        if place := literal.locate(needle, text):
            found.append(Sent(id_, recipient, text, place))
    return found


def matches(
    index: Index, messages: list[Sent], sources: Mapping[int, Source], since: float
) -> list[Match]:
    """Those of the messages that stand in their recipients' sources, newest first."""
    by_session: dict[str, list[int]] = {}
    for id_, source in sources.items():
        by_session.setdefault(source.session_id, []).append(id_)
    found = []
    for each in messages:
        if ids := by_session.get(each.recipient):
            frames = finding.matches(index, f"begin] message {each.id} from ", ids, since)
            if frame := next(frames, None):
                first, stop = each.place
                found.append(
                    frame._replace(text=each.text, first=first, stop=stop, message_id=each.id)
                )
    return sorted(found, key=lambda match: -match.at)
