"""The last look at an offer, as the client is about to put it before the model.

A frame can wait in the client for long. Meanwhile the window can go on to another session, and the
offer can be given up for lost and made again.
"""

from peerpost.clients.protocol import Hook
from peerpost.core import envelope
from peerpost.delivery import proving
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.store.rows import Mail, Offer, SessionRow


def objection(office: Office, row: SessionRow, hook: Hook) -> str:
    """Why the prompt must be kept from the model, in words for the person; or nothing."""
    frames = envelope.outer_frames(hook.prompt)
    made = {token: office.store.row(Offer, "offer", token=token) for token in frames}
    # An offer is gone once its message has been seen by way of another.
    recipients = {
        token: [offer.session] if offer else _recipients(office, frames[token])
        for token, offer in made.items()
    }
    if any(meant and row.id not in meant for meant in recipients.values()):
        return "peerpost kept back mail for this window's last session."
    live = [offer for offer in made.values() if offer and offer.status != "lost"]
    if len(live) == sum(map(bool, recipients.values())):
        return ""
    for offer in live:
        proving.settle(office, offer, "lost", "it came together with a stale copy of other mail")
    listening.ring(office, row.id, role="courier")
    return "peerpost kept back a stale copy of mail."


def _recipients(office: Office, message_id: str | None) -> list[str]:
    return [mail.recipient for mail in office.store.rows(Mail, "deliveries_of", id=message_id)]
