"""Which of our messages a match lies in. Its state comes from the store, never from the match."""

import re

from peerpost.core import envelope, literal
from peerpost.core.hits import Mention, MentionedDelivery
from peerpost.delivery import delivering
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.store.rows import Mail
from peerpost.transcript_search.finding import Match

_ID = r"\bm[0-9a-z]{9}\b"
_ID_CHARS = 10
_BEGIN = re.escape(envelope.MAIL_MARK) + r"([0-9a-f]{16}) begin\] message (m\w+) from [^\n\\]*"


def find(
    runtime: Runtime, snapshot: Snapshot, session_id: str, match: Match
) -> tuple[Mention | None, bool]:
    """The message that the match names or lies in, and whether it lies in its frame."""
    framed = match.message_id or _framing(runtime, match)
    near = re.compile(_ID).finditer(
        match.text, max(0, match.first - _ID_CHARS), match.stop + _ID_CHARS + 1
    )
    named = (each[0] for each in near if each.start() < match.stop and each.end() > match.first)
    for message_id in [framed] if framed else named:
        mail = runtime.store.mail.deliveries_of(message_id)
        if mail := [each for each in mail if each.recipient == session_id] or mail:
            return Mention(message_id, [_delivery(runtime, snapshot, each) for each in mail]), bool(
                framed
            )
    return None, False


def _framing(runtime: Runtime, match: Match) -> str | None:
    """The outermost frame counts, and only if the message really holds the matched text."""
    text, position, begin = match.text, 0, re.compile(_BEGIN)
    while (frame := begin.search(text, position)) and frame.start() < match.stop:
        marker = f"{envelope.MAIL_MARK}{frame[1]} end]"
        end = text.find(marker, frame.end())
        if 0 <= end <= match.first - len(marker):
            position = end
            continue
        in_body = text[
            max(match.first, frame.end()) : match.stop if end < 0 else min(match.stop, end)
        ]
        mail = runtime.store.mail.deliveries_of(frame[2])
        body = runtime.store.mail.body(mail[0].message) if mail else None
        if body and literal.unquoted(in_body) in literal.unquoted(literal.clean(body)):
            return frame[2]
        position = frame.end()
    return None


def _delivery(runtime: Runtime, snapshot: Snapshot, mail: Mail) -> MentionedDelivery:
    if mail.state == "offered":  # the proof may be in the very rows that were just read
        delivering.deliver(runtime, snapshot, mail.recipient)
        mail = runtime.mail(mail.id) or mail
    return MentionedDelivery(runtime.address(mail.recipient), mail.state, mail.evidence)
