"""The inbox as a tool's result: framed, so that a transcript can prove it."""

from peerpost.clients.protocol import TOOL_RESULT, Route
from peerpost.core import envelope
from peerpost.core.text import count
from peerpost.delivery import offering
from peerpost.delivery.gating import Gate
from peerpost.mail import inbox
from peerpost.mail.inbox import Taken
from peerpost.runtime import notices
from peerpost.runtime.context import Office
from peerpost.sessions import callers, health
from peerpost.sessions.callers import Caller

_READ_AGAIN = 50
_RECEIPT_BYTES = 1500  # the result of an ask has a receipt beside the mail
_MORE = "More waits: call inbox again."


def for_model(
    office: Office, caller: Caller, *, everything: bool = False, limit: int | None = None
) -> tuple[str, Taken]:
    """The text, and what a mailbox is to acknowledge once it is out."""
    callers.refuse_subagent(caller)
    if caller.is_mailbox:
        return _for_host(office, caller, everything=everything)
    row = office.session(caller.id)
    route = office.client(row.client).tool_result
    route = route._replace(room=route.room - _RECEIPT_BYTES)
    process = caller.process or row.process
    pushed_by = {each.name for each in Gate(office, row).intake.routes}
    with office.store.transaction():
        backlog = offering.backlog(office, row.id, process, for_tool=True)
        # What waits in the client's own queue enters after this result, and must not be overtaken.
        ahead = (office.mail(o.delivery) for o in backlog.in_flight if o.route in pushed_by)
        senders = {mail.sender for mail in ahead if mail and mail.state == "offered"}
        due = [each for each in backlog.pending if each.mail.sender not in senders]
        if health.may_be_refusing(office, row.id, process):
            backlog, due = backlog._replace(pending=[]), []
        parcel = offering.offer(office, row, route, process, backlog._replace(pending=due[:limit]))
        offering.note_hops(office, row.id, parcel)
    lines = [parcel.text]
    if everything:
        what_is_left = route._replace(room=route.room - route.size(parcel.text))
        lines.append(_read_again(office, row.id, what_is_left))
    offers = [office.store.offers.get(token) for token in parcel.tokens]
    if len(backlog.pending) > len(parcel.mail) or any(each and not each.is_last for each in offers):
        lines.append(_MORE)
    if coming := len(backlog.in_flight):
        lines.append(f"{count(coming, 'message')} will enter this conversation next.")
    return "\n".join(filter(None, lines)), Taken()


def _for_host(office: Office, caller: Caller, *, everything: bool) -> tuple[str, Taken]:
    """A host's limits are unknown, so a long message goes alone, but whole."""
    inbox_mail = inbox.unread(office, caller.id)
    letters = (offering.letter(office, mail) for mail in inbox_mail)
    frames = envelope.pack(letters, TOOL_RESULT.room, TOOL_RESULT.size, offering.new_token)
    frames = [envelope.frame(frame.letter, frame.token) for frame in frames]
    told = notices.waiting(office, caller.id)
    lines = [envelope.compose(frames), envelope.notices(notice.text for notice in told)]
    if everything:
        lines.append(_read_again(office, caller.id, TOOL_RESULT))
    if len(inbox_mail) > len(frames):
        lines.append(_MORE)
    return "\n".join(filter(None, lines)), Taken([frame.letter.id for frame in frames], told)


def _read_again(office: Office, session_id: str, route: Route) -> str:
    """Open asks first, then the latest."""
    seen = office.store.mail.unanswered_asks(session_id)
    recent = office.store.mail.readable(session_id, _READ_AGAIN)
    seen += [mail for mail in recent if mail.state == "seen" and not mail.awaited]
    if not seen:
        return ""
    letters = (offering.letter(office, mail) for mail in seen)
    frames = envelope.pack(letters, route.room - 300, route.size, offering.new_token)
    lines = ["Seen before:", envelope.compose(frames)]
    if rest := seen[sum(frame.stop == len(frame.letter.body) for frame in frames) :]:
        lines.append(f"`peerpost status {rest[0].message_id}` prints the next one whole.")
    return "\n".join(lines)
