"""The last look at an offer, as the client is about to put it before the model.

A frame can wait in the client for long. Meanwhile the window can go on to another session, the
offer can be given up for lost and made again, and the person can turn the permission prompts off.
"""

from peerpost.clients.protocol import Hook
from peerpost.core import envelope
from peerpost.delivery import proving
from peerpost.delivery.gating import Gate
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.sessions import presence
from peerpost.store.rows import Offer, SessionRow


def objection(office: Office, row: SessionRow, hook: Hook) -> str:
    """Why the prompt must be kept from the model, in words for the person; or nothing."""
    frames = envelope.outer_frames(hook.prompt)
    made = {token: office.store.offers.get(token) for token in frames}
    # An offer is gone once its message has been seen by way of another.
    recipients = {
        token: [offer.session] if offer else _recipients(office, frames[token])
        for token, offer in made.items()
    }
    if any(meant and row.id not in meant for meant in recipients.values()):
        return "peerpost kept back mail for this window's last session."
    live = [offer for offer in made.values() if offer and offer.status != "lost"]
    if len(live) < sum(map(bool, recipients.values())):
        return _keep_back(office, row, live, "a stale copy of mail")
    if hook.mode != "asks" and _must_be_held(office, row, live):
        return _keep_back(office, row, live, "mail that is now held")
    return ""


def _must_be_held(office: Office, row: SessionRow, live: list[Offer]) -> bool:
    """The person can change the session's mode at any time, and only a hook tells of it."""
    if not (mail := [each for offer in live if (each := office.mail(offer.delivery))]):
        return False
    presence.scan(office, only=row.client)
    gate = Gate(office, row)
    return any(gate.verdict_on(each).by in ("bypass", "remote") for each in mail)


def _keep_back(office: Office, row: SessionRow, live: list[Offer], what: str) -> str:
    presence.scan(office, only=row.client)
    with office.store.transaction():
        for offer in live:
            proving.settle(office, offer, "lost", f"it was stopped together with {what}")
        Gate(office, row).review()
        listening.ring(office, row.id, role="courier")
    return f"peerpost kept back {what}."


def _recipients(office: Office, message_id: str | None) -> list[str]:
    return [mail.recipient for mail in office.store.mail.deliveries_of(message_id)]
