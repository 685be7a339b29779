"""Reading mail on request. A mailbox acknowledges; an agent session is proven like any other."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from peerpost.clients.protocol import TOOL_RESULT, Route
from peerpost.core import envelope, limits
from peerpost.core.errors import Refused
from peerpost.core.records import Inbox, Message, Note
from peerpost.core.text import count, one_line
from peerpost.host import foreign_locks
from peerpost.office import (
    delivering,
    elsewhere,
    notices,
    offering,
    presence,
    sending,
    transitions,
    watching,
)
from peerpost.office.callers import Caller
from peerpost.office.context import Office
from peerpost.office.gating import Gate
from peerpost.office.listening import Patience
from peerpost.office.roster import Describer
from peerpost.store.rows import Mail, Offer

SUBAGENT_REFUSAL = (
    "A subagent cannot read its parent session's mail. Report to your parent instead."
)
_READ_AGAIN = 50


def check_reader(caller: Caller) -> None:
    if caller.subagent:
        raise Refused("not-allowed", SUBAGENT_REFUSAL)


def unread(office: Office, session_id: str) -> list[Mail]:
    return [
        m for m in office.store.rows(Mail, "open_mail", session=session_id) if m.state != "held"
    ]


def wait(office: Office, caller: Caller, patience: Patience) -> bool:
    """Whether there is something to read."""
    check_reader(caller)

    def has_mail() -> bool:
        if not caller.is_mailbox:
            presence.scan(office)
        elif office.store.values("watches_by", watcher=caller.id):
            presence.scan(office)
            watching.review(office, caller.id)
        delivering.review(office, caller.id)
        return _has_news(office, caller)

    if elsewhere.link(office) and not has_mail():
        elsewhere.catch_up(office)
    return patience.wait(office, caller.id, "reader", has_mail)


@contextmanager
def turn(office: Office, caller: Caller, patience: Patience) -> Iterator[bool]:
    """Wait, and say whether there is something to read. Read and acknowledge inside it."""
    while True:
        has_mail = wait(office, caller, patience)
        with alone(office, caller):
            if caller.is_mailbox and has_mail and patience.left_s and not _has_news(office, caller):
                continue  # another reader was faster
            yield has_mail
            return


@contextmanager
def alone(office: Office, caller: Caller) -> Iterator[None]:
    """A mailbox acknowledges after the text is out. Until then, no other reader may take it too.

    One that is stuck, as on a full pipe, is passed after a while: a repeat beats a blocked mailbox.
    """
    with ExitStack() as stack:
        if caller.is_mailbox:
            with suppress(OSError):
                path = os.path.join(office.folder, f"reader-{caller.id}.lock")
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
                stack.enter_context(foreign_locks.held(path, limits.SLOW_POLL_S))
        yield


def _has_news(office: Office, caller: Caller) -> bool:
    is_notified = any(notice.wakes for notice in notices.waiting(office, caller.id))
    if caller.is_mailbox:
        return is_notified or bool(unread(office, caller.id))
    # What an agent's transcript has recorded is in its conversation already.
    return is_notified or any(offering.backlog(office, caller.id, caller.process, for_tool=True))


def listed(office: Office, caller: Caller, *, everything: bool = False, limit: int = 50) -> Inbox:
    """The messages as data. Nothing changes until `acknowledge`."""
    check_reader(caller)
    mail = unread(office, caller.id)
    shown = mail[:limit]
    if everything:
        mail = office.store.rows(Mail, "readable_mail", session=caller.id, limit=limit + 1)
        shown = mail[:limit][::-1]
    told = notices.take(office, caller.id) if caller.is_mailbox else []
    return Inbox(
        messages(office, caller, shown), len(mail) > limit, [Note(n.code, n.text) for n in told]
    )


def messages(office: Office, caller: Caller, mail: list[Mail]) -> list[Message]:
    describe = Describer(office, caller.id)
    return [
        Message(
            id=each.message_id,
            sender=describe(each.sender),
            body=office.store.value("body", message=each.message),
            sent_at=each.sent_at,
            reply_to=each.reply_to,
            asks=bool(each.asks),
        )
        for each in mail
    ]


def acknowledge(
    office: Office, caller: Caller, message_ids: list[str], *, taken: bool = True
) -> None:
    """Call it once the reader has the text. Not `taken`, the mail is shown again until it is."""
    if not caller.is_mailbox:
        raise Refused(
            "not-allowed",
            "Only a mailbox acknowledges. An agent session's mail is proven from its transcript.",
        )
    with office.store.transaction():
        for message_id in message_ids:
            deliveries = office.store.rows(Mail, "deliveries_of", id=one_line(message_id, 40))
            if not (mail := next((m for m in deliveries if m.recipient == caller.id), None)):
                raise sending.unknown_message(message_id)
            if mail.state in ("held", "refused"):
                raise Refused("not-allowed", f"{message_id} is {mail.state}: {mail.reason}.")
            if taken:
                transitions.move(office, mail.id, "seen", evidence="ack")
            elif mail.state == "queued":
                transitions.move(office, mail.id, "offered", "read, not yet acknowledged")


def for_model(
    office: Office, caller: Caller, *, everything: bool = False, limit: int | None = None
) -> tuple[str, list[str]]:
    """Framed text that fits a tool's result, and the ids that a mailbox is to acknowledge."""
    check_reader(caller)
    if caller.is_mailbox:
        return _for_host(office, caller, everything=everything)
    row = office.session(caller.id)
    route = office.client(row.client).tool_result
    route = route._replace(room=route.room - 1500)  # for the receipt that may stand beside it
    process = caller.process or row.process
    pushed_by = {each.name for each in Gate(office, row).intake.routes}
    with office.store.transaction():
        backlog = offering.backlog(office, row.id, process, for_tool=True)
        # What waits in the client's own queue enters after this result, and must not be overtaken.
        ahead = (office.mail(o.delivery) for o in backlog.in_flight if o.route in pushed_by)
        senders = {mail.sender for mail in ahead if mail and mail.state == "offered"}
        due = [each for each in backlog.pending if each.mail.sender not in senders]
        parcel = offering.offer(office, row, route, process, due[:limit])
        offering.note_hops(office, row.id, parcel)
    lines = [parcel.text]
    if everything:
        lines.append(
            _read_again(office, row.id, route._replace(room=route.room - route.size(parcel.text)))
        )
    left = offering.backlog(office, row.id, process, for_tool=True).pending
    if left or any(
        not o.is_last for t in parcel.tokens for o in office.store.rows(Offer, "offer", token=t)
    ):
        lines.append("More waits: call inbox again.")
    if backlog.in_flight:
        lines.append(
            f"{count(len(backlog.in_flight), 'message')} will enter this conversation next."
        )
    return "\n".join(filter(None, lines)), []


def _for_host(office: Office, caller: Caller, *, everything: bool) -> tuple[str, list[str]]:
    """A host's limits are unknown, so a long message goes alone, but whole."""
    inbox_mail = unread(office, caller.id)
    letters = (offering.letter(office, mail) for mail in inbox_mail)
    frames = envelope.pack(letters, TOOL_RESULT.room, TOOL_RESULT.size, offering.new_token)
    frames = [envelope.frame(frame.letter, frame.token) for frame in frames]
    told = notices.take(office, caller.id)
    lines = [envelope.compose(frames), envelope.notices(notice.text for notice in told)]
    if everything:
        lines.append(_read_again(office, caller.id, TOOL_RESULT))
    if len(inbox_mail) > len(frames):
        lines.append("More waits: call inbox again.")
    return "\n".join(filter(None, lines)), [frame.letter.id for frame in frames]


def _read_again(office: Office, session_id: str, route: Route) -> str:
    """Open asks first, then the latest."""
    seen = office.store.rows(Mail, "unanswered_asks", session=session_id)
    recent = office.store.rows(Mail, "readable_mail", session=session_id, limit=_READ_AGAIN)
    seen += [mail for mail in recent if mail.state == "seen" and not mail.awaited]
    letters = (offering.letter(office, mail) for mail in seen)
    frames = envelope.pack(letters, route.room - 300, route.size, offering.new_token)
    if not seen:
        return ""
    whole = sum(frame.stop == len(frame.letter.body) for frame in frames)
    rest = (
        f"\n`peerpost status {seen[whole].message_id}` prints the next one whole."
        if seen[whole:]
        else ""
    )
    return f"Seen before:\n{envelope.compose(frames)}{rest}"


def left_behind(office: Office, session_id: str) -> list[Mail]:
    """Mail for the sessions that this window had before /clear."""
    earlier = map(office.session, office.store.values("predecessors", id=session_id))
    return [
        mail
        for row in earlier
        if row.state == "stopped"
        for mail in office.store.rows(Mail, "open_mail", session=row.id)
    ]


def adopt(office: Office, caller: Caller) -> int:
    check_reader(caller)
    for earlier in {mail.recipient for mail in left_behind(office, caller.id)}:
        delivering.review(office, earlier)
    adopted = 0
    with office.store.transaction():
        for mail in left_behind(office, caller.id):
            text = f"{office.address(caller.id)} took it over from session {mail.recipient}"
            kept = [note for note in transitions.notes_of(mail) if note.code != "cleared"]
            notes = json.dumps([*kept, Note("adopted", text)])
            if office.store.write("readdress", id=mail.id, recipient=caller.id, notes=notes):
                office.store.write("drop_offers", delivery=mail.id)
                if not transitions.move(office, mail.id, "queued", "adopted"):
                    event = {"delivery": mail.id, "at": office.now(), "state": "queued"}
                    office.store.write("add_event", **event, detail="adopted")
                adopted += 1
        delivering.review(office, caller.id)
    return adopted
