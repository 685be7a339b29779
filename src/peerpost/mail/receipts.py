"""What became of a message."""

from peerpost.core.errors import Refused, unknown_message
from peerpost.core.records import Delivery, Receipt, Session
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import one_line, some
from peerpost.delivery import delivering, transitions
from peerpost.mail import delivery_notes
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.runtime.listening import Patience
from peerpost.sessions import presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail

_UNSEEN_LISTED = 200


def status(office: Office, caller: Caller, message_id: str, patience: Patience) -> Receipt:
    """Collect proof, until each delivery is seen or has ended, or the wait runs out."""
    message_id = _deliveries(office, message_id)[0].message_id
    if any(elsewhere.is_remote(mail.recipient) for mail in _deliveries(office, message_id)):
        elsewhere.catch_up(office)

    def is_settled() -> bool:
        presence.scan(office)
        delivering.tend_recipients(office, message_id)
        return all(mail.state not in ON_ITS_WAY for mail in _deliveries(office, message_id))

    patience.wait(office, caller.id, "waiter", is_settled)
    return receipt(office, caller, message_id, with_body=True)


def is_on_its_way(receipt: Receipt) -> bool:
    return any(delivery.state in ON_ITS_WAY for delivery in receipt.deliveries)


def unseen(office: Office, caller: Caller, patience: Patience) -> list[Receipt]:
    def is_settled() -> bool:
        presence.scan(office)
        waiting = office.store.mail.open_from(caller.id)
        for recipient in {mail.recipient for mail in waiting}:
            delivering.tend(office, recipient)
        return not office.store.mail.open_from(caller.id)

    patience.wait(office, caller.id, "waiter", is_settled)
    mail = office.store.mail.unseen_from(caller.id, _UNSEEN_LISTED)
    message_ids = dict.fromkeys(each.message_id for each in reversed(mail))
    return [receipt(office, caller, message_id) for message_id in message_ids]


def cancel(office: Office, caller: Caller, message_id: str) -> Receipt:
    deliveries = _deliveries(office, message_id)
    if deliveries[0].sender != caller.id and caller.mode != "person":
        raise Refused("not-allowed", f"Only its sender or a person can cancel {message_id}.")
    with office.store.transaction():
        moved = [
            transitions.move(office, m.id, "cancelled", "its sender took it back")
            for m in deliveries
        ]
        if not any(moved):
            now = some([mail.state for mail in _deliveries(office, message_id)])
            raise Refused(
                "too-late",
                f"{message_id} is {now}, and only queued or held mail can be cancelled. "
                "Send a correction instead.",
            )
    return receipt(office, caller, message_id)


def receipt(office: Office, caller: Caller, message_id: str, *, with_body: bool = False) -> Receipt:
    mail, describe = _deliveries(office, message_id), Describer(office, caller.id)
    deliveries = [_delivery(office, each, describe(each.recipient)) for each in mail]
    first = mail[0]
    # A recipient must not get around a hold by asking for the receipt.
    has_got_it = any(each.recipient == caller.id and each.state == "seen" for each in mail)
    may_read = caller.mode == "person" or first.sender == caller.id or has_got_it
    body = office.store.mail.body(first.message) if with_body and may_read else None
    return Receipt(
        first.message_id, deliveries, first.sent_at, first.reply_to, describe(first.sender), body
    )


def _delivery(office: Office, mail: Mail, to: Session) -> Delivery:
    notes = delivery_notes.of(office, mail, to)
    events = office.store.mail.events_of(mail.id)
    return Delivery(to, mail.state, mail.evidence, notes, events)


def _deliveries(office: Office, message_id: str) -> list[Mail]:
    if not (mail := office.store.mail.deliveries_of(one_line(message_id.lower(), 40))):
        raise unknown_message(message_id)
    return mail


def tend_all(office: Office) -> None:
    """Bring every open delivery up to date, for those who look at all the mail."""
    presence.scan(office)
    for recipient in {mail.recipient for mail in office.store.mail.all_open()}:
        delivering.tend(office, recipient)
