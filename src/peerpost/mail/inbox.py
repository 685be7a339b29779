"""Reading mail on request. A mailbox acknowledges; an agent session is proven like any other."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from peerpost.core import limits
from peerpost.core.errors import Refused, unknown_message
from peerpost.core.records import Inbox, Message, Note
from peerpost.core.text import one_line
from peerpost.delivery import delivering, offering, transitions
from peerpost.host import locks
from peerpost.runtime import elsewhere, notices
from peerpost.runtime.context import Office
from peerpost.runtime.listening import Patience
from peerpost.sessions import callers, health, presence, watching
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail, Notice


class Taken(NamedTuple):
    """What a mailbox was shown. It is shown again unless it is acknowledged."""

    message_ids: Sequence[str] = ()
    notices: Sequence[Notice] = ()


def unread(office: Office, session_id: str) -> list[Mail]:
    on_its_way, now = office.store.mail.open_for(session_id), office.now()
    return [mail for mail in on_its_way if mail.state != "held" and mail.expires_at > now]


def wait(office: Office, caller: Caller, patience: Patience, stay: ExitStack | None = None) -> bool:
    """Whether there is something to read."""
    callers.refuse_subagent(caller)

    def has_mail() -> bool:
        if not caller.is_mailbox:
            presence.scan(office)
        elif office.store.teams.watches_by(caller.id):
            presence.scan(office)
            watching.review(office, caller.id)
        delivering.review(office, caller.id)
        return _has_news(office, caller)

    if elsewhere.link(office) and not has_mail():
        elsewhere.catch_up(office)
    return patience.wait(office, caller.id, "reader", has_mail, stay=stay)


@contextmanager
def turn(office: Office, caller: Caller, patience: Patience) -> Iterator[bool]:
    """Wait, and say whether there is something to read. Read and acknowledge inside it."""
    while True:
        with ExitStack() as stack:
            # It stays a reader until it has the mail, or the courier would carry that in first.
            has_mail = wait(office, caller, patience, stack)
            stack.enter_context(alone(office, caller))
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
                stack.enter_context(locks.held(path, limits.SLOW_POLL_S, create=True))
        yield


def _has_news(office: Office, caller: Caller) -> bool:
    if caller.is_mailbox:
        has_mail = bool(unread(office, caller.id))
    else:  # what an agent's transcript has recorded is in its conversation already
        backlog = offering.backlog(office, caller.id, caller.process, for_tool=True)
        is_barred = health.may_be_refusing(office, caller.id, caller.process)
        has_mail = bool(backlog.pending or backlog.in_flight) and not is_barred
    return has_mail or any(notice.wakes for notice in notices.waiting(office, caller.id))


def listed(
    office: Office, caller: Caller, *, everything: bool = False, limit: int = 50
) -> tuple[Inbox, Taken]:
    """The messages as data. Nothing changes until `acknowledge`."""
    callers.refuse_subagent(caller)
    mail = unread(office, caller.id)
    shown = mail[:limit]
    if everything:
        mail = office.store.mail.readable(caller.id, limit + 1)
        shown = mail[:limit][::-1]
    told = notices.waiting(office, caller.id) if caller.is_mailbox else []
    notes = [Note(notice.code, notice.text) for notice in told]
    taken = Taken([each.message_id for each in shown], told) if caller.is_mailbox else Taken()
    return Inbox(messages(office, caller, shown), len(mail) > limit, notes), taken


def messages(office: Office, caller: Caller, mail: list[Mail]) -> list[Message]:
    describe = Describer(office, caller.id)
    return [
        Message(
            id=each.message_id,
            sender=describe(each.sender),
            body=office.store.mail.body(each.message),
            sent_at=each.sent_at,
            reply_to=each.reply_to,
            asks=bool(each.asks),
        )
        for each in mail
    ]


def acknowledge(office: Office, caller: Caller, taken: Taken, *, is_final: bool = True) -> None:
    """Call it once the reader has the text. Unless it is final, the mail is shown again."""
    if not any(taken):
        return
    with office.store.transaction():
        notices.set_told(office, taken.notices)
        for message_id in taken.message_ids:
            mail = _delivery_to(office, caller, message_id)
            if mail.state in ("held", "refused"):
                raise Refused("not-allowed", f"{message_id} is {mail.state}: {mail.reason}.")
            if is_final:
                transitions.move(office, mail.id, "seen", evidence="ack")
            elif mail.state == "queued":
                transitions.move(office, mail.id, "offered", "read, not yet acknowledged")


def acknowledge_by_id(office: Office, caller: Caller, message_id: str) -> None:
    """On the reader's word alone, which cannot be true of mail that ended before it was shown."""
    with office.store.transaction():
        mail = _delivery_to(office, caller, message_id)
        steps = [event.state for event in office.store.mail.events_of(mail.id)]
        if mail.state in ("expired", "cancelled") and "offered" not in steps:
            raise Refused(
                "too-late",
                f"{mail.message_id} is {mail.state}, and was never read. Ask its sender for it.",
            )
        if not caller.is_mailbox:
            raise Refused(
                "not-allowed",
                "Only a mailbox acknowledges. An agent's mail is proven from its transcript.",
            )
        acknowledge(office, caller, Taken([message_id]))


def _delivery_to(office: Office, caller: Caller, message_id: str) -> Mail:
    deliveries = office.store.mail.deliveries_of(one_line(message_id.lower(), 40))
    if not deliveries:
        raise unknown_message(message_id)
    if not (mail := next((m for m in deliveries if m.recipient == caller.id), None)):
        raise Refused(
            "unknown-message",
            f"{deliveries[0].message_id} was not written to {office.address(caller.id)}. "
            "Give the same --as as when you read it.",
        )
    return mail
