"""Keeping held and refused mail from agents: its text stands in its sender's transcript too.

What is reported of this does not depend on the query, so that it gives nothing away.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.passages import Source
from peerpost.core import limits, literal
from peerpost.delivery import gating
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions.callers import Caller
from peerpost.transcript_search.echoes import CALL_OF
from peerpost.transcript_search.finding import Match

# Any run of _RUN + _STEP - 1 characters of a body is recognized.
_RUN = 16
_STEP = 8
_MARGIN_CHARS = 400  # wider than an excerpt, so that one cannot show a body's edge
_WRITING_S = 10 * limits.MINUTE_S
_SENDING = rf"(?i)\A[^\n]*send_?message|{CALL_OF}(?:send|ask|reply)\b"


class _Message(NamedTuple):
    sender: str
    sent_at: float
    body: str


class Withheld:
    def __init__(self, runtime: Runtime, snapshot: Snapshot, caller: Caller) -> None:
        self._runtime, self._reader = runtime, caller.agent
        self._messages: list[_Message] = []
        if caller.mode != "person":
            self._messages = [*map(_Message._make, runtime.store.mail.barred(caller.id))]
        # Mail that is refused at once is never stored, so only the call that wrote it is known.
        self.sends = caller.mode != "person" and _is_any_refused(runtime, snapshot, caller)

    def count(self, searched: Iterable[Source]) -> int:
        """How many such messages can stand in these sources. A mailbox's can stand in any."""
        if not self._messages:
            return 0
        senders = [self._runtime.session(message.sender) for message in self._messages]
        sessions = {source.session_id for source in searched}
        return len([row for row in senders if row.id in sessions or row.client not in PACKAGES])

    def covers(self, session_id: str, match: Match) -> bool:
        # An agent has its own conversation before it already; a damaged row may be anything.
        if session_id == self._reader and match.role != "unparsed":
            return False
        if self.sends and match.role == "tool-call" and re.search(_SENDING, match.text):
            return True
        return bool(self._messages) and self._is_near_a_body(session_id, match)

    def _is_near_a_body(self, session_id: str, match: Match) -> bool:
        begin = max(0, match.first - _MARGIN_CHARS)
        near = literal.unquoted(match.text[begin : match.stop + _MARGIN_CHARS])
        for at in range(len(near) - _RUN + 1):
            for message in self._by_run.get(near[at : at + _RUN], ()):
                # A mailbox has no transcript, and writes from some session's shell.
                if session_id == message.sender or match.at > message.sent_at - _WRITING_S:
                    return True
        # A word or two can be anybody's, so they count only around the time of writing.
        return any(
            body in near and abs(match.at - message.sent_at) < _WRITING_S
            for body, message in self._bodies
            if 0 < len(body) < _RUN
        )

    @cached_property
    def _bodies(self) -> list[tuple[str, _Message]]:
        return [(literal.unquoted(literal.clean(each.body)), each) for each in self._messages]

    @cached_property
    def _by_run(self) -> dict[str, list[_Message]]:
        found: dict[str, list[_Message]] = {}
        for body, message in self._bodies:
            for run in {body[at : at + _RUN] for at in range(0, len(body) - _RUN + 1, _STEP)}:
                found.setdefault(run, []).append(message)
        return found


def _is_any_refused(runtime: Runtime, snapshot: Snapshot, caller: Caller) -> bool:
    if any(rule == "refuse" for *_, rule in runtime.store.teams.policies()):
        return True
    return (
        gating.Gate(runtime, snapshot, runtime.session(caller.agent or caller.id)).access.rule
        == "refuse"
    )
