"""Reading mail on request. A mailbox acknowledges; an agent session is proven like any other."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from peerpost.core import limits
from peerpost.core.errors import Refused, unknown_message
from peerpost.core.records import Inbox, Message, Note
from peerpost.core.text import one_line
from peerpost.delivery import offering, transitions
from peerpost.host import locks
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail, Notice


class Taken(NamedTuple):
    """What a mailbox was shown. It is shown again unless it is acknowledged."""

    message_ids: Sequence[str] = ()
    notices: Sequence[Notice] = ()


@contextmanager
def alone(runtime: Runtime, caller: Caller) -> Iterator[None]:
    """A mailbox acknowledges after the text is out. Until then, no other reader may take it too.

    One that is stuck, as on a full pipe, is passed after a while: a repeat beats a blocked mailbox.
    """
    with ExitStack() as stack:
        if caller.is_mailbox:
            with suppress(OSError):
                path = os.path.join(runtime.folder, f"reader-{caller.id}.lock")
                stack.enter_context(locks.held(path, limits.SLOW_POLL_S, create=True))
        yield


def has_news(runtime: Runtime, caller: Caller) -> bool:
    if caller.is_mailbox:
        has_mail = runtime.store.mail.has_unread(caller.id, runtime.now())
    else:  # what an agent's transcript has recorded is in its conversation already
        backlog = offering.backlog(runtime, caller.id, caller.process, for_tool=True)
        is_barred = health.may_be_refusing(runtime, caller.id, caller.process)
        is_pending = any(each.mail.outcome != "progress" for each in backlog.pending)
        has_mail = bool(is_pending or backlog.in_flight) and not is_barred
    return has_mail or any(notice.wakes for notice in notices.waiting(runtime, caller.id))


def listed(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    *,
    everything: bool = False,
    limit: int = 50,
) -> tuple[Inbox, Taken]:
    """The messages as data. Nothing changes until `acknowledge`."""
    mail = runtime.store.mail.unread(caller.id, runtime.now(), limit + 1)
    shown = mail[:limit]
    if everything:
        mail = runtime.store.mail.readable(caller.id, limit + 1)
        shown = mail[:limit][::-1]
    told = notices.waiting(runtime, caller.id) if caller.is_mailbox else []
    notes = [Note(notice.code, notice.text) for notice in told]
    taken = Taken([each.message_id for each in shown], told) if caller.is_mailbox else Taken()
    return Inbox(messages(runtime, snapshot, caller, shown), len(mail) > limit, notes), taken


def messages(
    runtime: Runtime, snapshot: Snapshot, caller: Caller, mail: list[Mail]
) -> list[Message]:
    describe = Describer(runtime, snapshot, caller.id)
    return [
        Message(
            id=each.message_id,
            sender=describe(each.sender),
            body=runtime.store.mail.body(each.message),
            sent_at=each.sent_at,
            reply_to=None if each.outcome == "not-a-reply" else each.reply_to,
            asks=bool(each.asks),
            outcome=each.outcome,
        )
        for each in mail
    ]


def acknowledge(runtime: Runtime, caller: Caller, taken: Taken, *, is_final: bool = True) -> None:
    """Call it once the reader has the text. Unless it is final, the mail is shown again."""
    if not any(taken):
        return
    ids = taken.message_ids
    for first in range(0, len(ids) or 1, limits.MESSAGES_PER_OFFER):  # so that no writer waits long
        with runtime.store.transaction():
            notices.set_told(runtime, taken.notices if first == 0 else ())
            for message_id in ids[first : first + limits.MESSAGES_PER_OFFER]:
                mail = _delivery_to(runtime, caller, message_id)
                if mail.state in ("held", "refused"):
                    raise Refused("not-allowed", f"{message_id} is {mail.state}: {mail.reason}.")
                if is_final:
                    transitions.move(runtime, mail.id, "seen", evidence="ack")
                elif mail.state == "queued":
                    transitions.move(runtime, mail.id, "offered", "read, not yet acknowledged")


def acknowledge_by_id(runtime: Runtime, caller: Caller, message_id: str) -> None:
    """On the reader's word alone, which cannot be true of mail that ended before it was shown."""
    with runtime.store.transaction():
        mail = _delivery_to(runtime, caller, message_id)
        steps = [event.state for event in runtime.store.mail.events_of(mail.id)]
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
        acknowledge(runtime, caller, Taken([message_id]))


def _delivery_to(runtime: Runtime, caller: Caller, message_id: str) -> Mail:
    deliveries = runtime.store.mail.deliveries_of(one_line(message_id.lower(), 40))
    if not deliveries:
        raise unknown_message(message_id)
    if not (mail := next((m for m in deliveries if m.recipient == caller.id), None)):
        raise Refused(
            "unknown-message",
            f"{deliveries[0].message_id} was not written to {runtime.address(caller.id)}. "
            "Give the same --as as when you read it.",
        )
    return mail
