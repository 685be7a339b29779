"""The inbox as a tool's result: framed, so that a transcript can prove it."""

from peerpost.clients.protocol import TOOL_RESULT, Route
from peerpost.core import envelope
from peerpost.core.text import count
from peerpost.delivery import briefs, offering
from peerpost.delivery.gating import Gate
from peerpost.mail.inbox import Taken
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health
from peerpost.sessions.callers import Caller

_READ_AGAIN = 50
_FOR_HOST = 200
_RECEIPT_BYTES = 1500  # the result of an ask has a receipt beside the mail
_MORE = "More waits: call inbox again."


def for_model(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    *,
    everything: bool = False,
    limit: int | None = None,
) -> tuple[str, Taken]:
    """The text, and what a mailbox is to acknowledge once it is out."""
    if caller.is_mailbox:
        return _for_host(runtime, caller, everything=everything)
    row = runtime.session(caller.id)
    route = runtime.client(row.client).traits.tool_result
    route = route._replace(room=route.room - _RECEIPT_BYTES)
    process = caller.process or row.process
    pushed_by = {each.name for each in Gate(runtime, snapshot, row).access.routes}
    snapshot = briefs.look_around(runtime, snapshot, row.id)
    with runtime.store.transaction():
        backlog = offering.backlog(runtime, row.id, process, for_tool=True)
        # What waits in the client's own queue enters after this result, and must not be overtaken.
        ahead = (runtime.mail(o.delivery) for o in backlog.in_flight if o.route in pushed_by)
        senders = {mail.sender for mail in ahead if mail and mail.state == "offered"}
        due = [each for each in backlog.pending if each.mail.sender not in senders]
        if health.may_be_refusing(runtime, row.id, process):
            backlog, due = backlog._replace(pending=[]), []
        offered = offering.offer(
            runtime, snapshot, row, route, process, backlog._replace(pending=due[:limit])
        )
        offering.note_hops(runtime, row.id, offered)
    lines = [offered.text]
    if everything:
        what_is_left = route._replace(room=route.room - route.size(offered.text))
        lines.append(_read_again(runtime, row.id, what_is_left))
    offers = [runtime.store.offers.get(token) for token in offered.tokens]
    if len(backlog.pending) > len(offered.mail) or any(
        each and not each.is_last for each in offers
    ):
        lines.append(_MORE)
    if coming := len(backlog.in_flight):
        lines.append(f"{count(coming, 'message')} will enter this conversation next.")
    return "\n".join(filter(None, lines)), Taken()


def _for_host(runtime: Runtime, caller: Caller, *, everything: bool) -> tuple[str, Taken]:
    """A host's limits are unknown, so a long message goes alone, but whole."""
    inbox_mail = runtime.store.mail.unread(caller.id, runtime.now(), _FOR_HOST + 1)
    letters = (offering.letter(runtime, mail) for mail in inbox_mail[:_FOR_HOST])
    frames = envelope.pack(letters, TOOL_RESULT.room, TOOL_RESULT.size, offering.new_token)
    frames = [envelope.frame(frame.letter, frame.token) for frame in frames]
    told = notices.waiting(runtime, caller.id)
    lines = [envelope.compose(frames), envelope.notices(notice.text for notice in told)]
    if everything:
        lines.append(_read_again(runtime, caller.id, TOOL_RESULT))
    if len(inbox_mail) > len(frames):
        lines.append(_MORE)
    return "\n".join(filter(None, lines)), Taken([frame.letter.id for frame in frames], told)


def _read_again(runtime: Runtime, session_id: str, route: Route) -> str:
    """Open asks first, then the latest."""
    seen = runtime.store.mail.unanswered_asks(session_id)
    recent = runtime.store.mail.readable(session_id, _READ_AGAIN)
    seen += [mail for mail in recent if mail.state == "seen" and not mail.awaited]
    if not seen:
        return ""
    letters = (offering.letter(runtime, mail) for mail in seen)
    frames = envelope.pack(letters, route.room - 300, route.size, offering.new_token)
    lines = ["Seen before:", envelope.compose(frames)]
    if rest := seen[sum(frame.stop == len(frame.letter.body) for frame in frames) :]:
        lines.append(f"`peerpost status {rest[0].message_id}` prints the next one whole.")
    return "\n".join(lines)
