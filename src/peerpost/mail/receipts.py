"""What became of a message."""

from peerpost.core.errors import unknown_message
from peerpost.core.records import Delivery, Receipt, Session, is_remote
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import one_line
from peerpost.delivery import delivering
from peerpost.mail import delivery_notes
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail


def status(runtime: Runtime, caller: Caller, message_id: str, timeout: Timeout) -> Receipt:
    """Collect proof, until each delivery is seen or has ended, or the wait runs out."""
    message_id = deliveries(runtime, message_id)[0].message_id
    if any(is_remote(mail.recipient) for mail in deliveries(runtime, message_id)):
        link_process.catch_up(runtime)
    for _ in timeout.rounds(runtime, caller.id, "waiter"):
        snapshot = presence.look_at(runtime)
        delivering.deliver_to_recipients(runtime, snapshot, message_id)
        if all(mail.state not in ON_ITS_WAY for mail in deliveries(runtime, message_id)):
            break
    return receipt(runtime, snapshot, caller, message_id, with_body=True)


def receipt(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    message_id: str,
    *,
    with_body: bool = False,
) -> Receipt:
    mail, describe = deliveries(runtime, message_id), Describer(runtime, snapshot, caller.id)
    states = [
        _delivery(runtime, each, describe.with_size(describe(each.recipient))) for each in mail
    ]
    first = mail[0]
    # A recipient must not get around a hold by asking for the receipt.
    has_got_it = any(each.recipient == caller.id and each.state == "seen" for each in mail)
    may_read = caller.mode == "person" or first.sender == caller.id or has_got_it
    body = runtime.store.mail.body(first.message) if with_body and may_read else None
    return Receipt(
        first.message_id, states, first.sent_at, first.reply_to, describe(first.sender), body
    )


def _delivery(runtime: Runtime, mail: Mail, to: Session) -> Delivery:
    notes = delivery_notes.of(runtime, mail, to)
    events = runtime.store.mail.events_of(mail.id)
    return Delivery(to, mail.state, mail.evidence, notes, events, mail.task)


def deliveries(runtime: Runtime, message_id: str) -> list[Mail]:
    if not (mail := runtime.store.mail.deliveries_of(one_line(message_id.lower(), 40))):
        raise unknown_message(message_id)
    return mail
