"""The last look at an offer, as the client is about to put it before the model.

A frame can wait in the client for long. Meanwhile the window can go on to another session, the
offer can be given up for lost and made again, and the person can turn the permission prompts off.
"""

from peerpost.clients.protocol import Hook
from peerpost.core import envelope
from peerpost.delivery import proving
from peerpost.delivery.gating import Gate
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import presence
from peerpost.store.rows import Offer, SessionRow


def objection(runtime: Runtime, row: SessionRow, hook: Hook) -> str:
    """Why the prompt must be kept from the model, in words for the person; or nothing."""
    frames = envelope.outer_frames(hook.prompt)
    made = {token: runtime.store.offers.get(token) for token in frames}
    # An offer is gone once its message has been seen by way of another.
    recipients = {
        token: [offer.session] if offer else _recipients(runtime, frames[token])
        for token, offer in made.items()
    }
    if any(meant and row.id not in meant for meant in recipients.values()):
        return "peerpost kept back mail for this window's last session."
    live = [offer for offer in made.values() if offer and offer.status != "lost"]
    if len(live) < sum(map(bool, recipients.values())):
        return _keep_back(runtime, row, live, "a stale copy of mail")
    if hook.mode != "asks" and _must_be_held(runtime, row, live):
        return _keep_back(runtime, row, live, "mail that is now held")
    return ""


def _must_be_held(runtime: Runtime, row: SessionRow, live: list[Offer]) -> bool:
    """The person can change the session's mode at any time, and only a hook tells of it."""
    if not (mail := [each for offer in live if (each := runtime.mail(offer.delivery))]):
        return False
    snapshot = presence.look_at(runtime, [row.id])
    gate = Gate(runtime, snapshot, row)
    return any(gate.verdict_on(each).by in ("bypass", "remote") for each in mail)


def _keep_back(runtime: Runtime, row: SessionRow, live: list[Offer], what: str) -> str:
    snapshot = presence.look_at(runtime, [row.id])
    with runtime.store.transaction():
        for offer in live:
            proving.settle(runtime, offer, "lost", f"it was stopped together with {what}")
        Gate(runtime, snapshot, row).apply()
        listening.ring(runtime, row.id, role="courier")
    return f"peerpost kept back {what}."


def _recipients(runtime: Runtime, message_id: str | None) -> list[str]:
    return [mail.recipient for mail in runtime.store.mail.deliveries_of(message_id)]
