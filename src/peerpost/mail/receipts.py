"""What became of a message."""

from peerpost.core.errors import Refused, unknown_message
from peerpost.core.records import Delivery, Receipt, Session
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import one_line, some
from peerpost.delivery import delivering, transitions
from peerpost.mail import delivery_notes
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail

_UNSEEN_LISTED = 200


def status(runtime: Runtime, caller: Caller, message_id: str, timeout: Timeout) -> Receipt:
    """Collect proof, until each delivery is seen or has ended, or the wait runs out."""
    message_id = _deliveries(runtime, message_id)[0].message_id
    if any(elsewhere.is_remote(mail.recipient) for mail in _deliveries(runtime, message_id)):
        elsewhere.catch_up(runtime)

    def is_settled() -> bool:
        presence.scan(runtime)
        delivering.tend_recipients(runtime, message_id)
        return all(mail.state not in ON_ITS_WAY for mail in _deliveries(runtime, message_id))

    timeout.wait(runtime, caller.id, "waiter", is_settled)
    return receipt(runtime, caller, message_id, with_body=True)


def is_on_its_way(receipt: Receipt) -> bool:
    return any(delivery.state in ON_ITS_WAY for delivery in receipt.deliveries)


def unseen(runtime: Runtime, caller: Caller, timeout: Timeout) -> list[Receipt]:
    def is_settled() -> bool:
        presence.scan(runtime)
        waiting = runtime.store.mail.open_from(caller.id)
        for recipient in {mail.recipient for mail in waiting}:
            delivering.tend(runtime, recipient)
        return not runtime.store.mail.open_from(caller.id)

    timeout.wait(runtime, caller.id, "waiter", is_settled)
    mail = runtime.store.mail.unseen_from(caller.id, _UNSEEN_LISTED)
    message_ids = dict.fromkeys(each.message_id for each in reversed(mail))
    return [receipt(runtime, caller, message_id) for message_id in message_ids]


def cancel(runtime: Runtime, caller: Caller, message_id: str) -> Receipt:
    deliveries = _deliveries(runtime, message_id)
    if deliveries[0].sender != caller.id and caller.mode != "person":
        raise Refused("not-allowed", f"Only its sender or a person can cancel {message_id}.")
    with runtime.store.transaction():
        moved = [
            transitions.move(runtime, m.id, "cancelled", "its sender took it back")
            for m in deliveries
        ]
        if not any(moved):
            now = some([mail.state for mail in _deliveries(runtime, message_id)])
            raise Refused(
                "too-late",
                f"{message_id} is {now}, and only queued or held mail can be cancelled. "
                "Send a correction instead.",
            )
    return receipt(runtime, caller, message_id)


def receipt(
    runtime: Runtime, caller: Caller, message_id: str, *, with_body: bool = False
) -> Receipt:
    mail, describe = _deliveries(runtime, message_id), Describer(runtime, caller.id)
    deliveries = [_delivery(runtime, each, describe(each.recipient)) for each in mail]
    first = mail[0]
    # A recipient must not get around a hold by asking for the receipt.
    has_got_it = any(each.recipient == caller.id and each.state == "seen" for each in mail)
    may_read = caller.mode == "person" or first.sender == caller.id or has_got_it
    body = runtime.store.mail.body(first.message) if with_body and may_read else None
    return Receipt(
        first.message_id, deliveries, first.sent_at, first.reply_to, describe(first.sender), body
    )


def _delivery(runtime: Runtime, mail: Mail, to: Session) -> Delivery:
    notes = delivery_notes.of(runtime, mail, to)
    events = runtime.store.mail.events_of(mail.id)
    return Delivery(to, mail.state, mail.evidence, notes, events)


def _deliveries(runtime: Runtime, message_id: str) -> list[Mail]:
    if not (mail := runtime.store.mail.deliveries_of(one_line(message_id.lower(), 40))):
        raise unknown_message(message_id)
    return mail


def tend_all(runtime: Runtime) -> None:
    """Bring every open delivery up to date, for those who look at all the mail."""
    presence.scan(runtime)
    for recipient in {mail.recipient for mail in runtime.store.mail.all_open()}:
        delivering.tend(runtime, recipient)
