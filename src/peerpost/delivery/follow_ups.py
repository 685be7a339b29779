"""Mail that is not moving: a reminder for its recipient, or word for its sender, once."""

from peerpost.clients.protocol import Sighting
from peerpost.core import limits
from peerpost.core.records import Note, Session
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import span
from peerpost.delivery import offering, person, proving, transitions, turns
from peerpost.host import processes
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.store.rows import Mail, Offer, SessionRow


def check(runtime: Runtime, snapshot: Snapshot, row: SessionRow) -> None:
    sighting = presence.sighting_of(runtime, snapshot, row.id)
    for offer in runtime.store.offers.to(row.id):
        _check_offer(runtime, snapshot, offer, sighting)
    turns.check(runtime, snapshot, row, sighting)
    if sighting:
        _tell_of_delays(runtime, row, sighting)
        person.tell_of_dialog(runtime, sighting)


def _check_offer(
    runtime: Runtime, snapshot: Snapshot, offer: Offer, sighting: Sighting | None
) -> None:
    now = runtime.now()
    if offer.delivery is None:
        _check_notice(runtime, offer, sighting)
        return
    if offer.status == "parked" and now - offer.offered_at > limits.CLIENT_HOLD_S:
        with runtime.store.transaction():
            transitions.move(runtime, offer.delivery, "refused", "nobody accepted it in the client")
            proving.settle(runtime, offer, "lost")
    if offer.status != "recorded" or offer.reminded or offer.cut_by == "escape":
        return
    has_failed = sighting and offer.cut_at and now - offer.cut_at >= limits.REMINDER_AFTER_ERROR_S
    is_cut_short = has_failed or turns.was_killed(runtime, offer.process, sighting)
    if not (is_cut_short or _began_no_turn(offer, sighting, now)):
        return
    with runtime.store.transaction():
        runtime.store.offers.mark_reminded(offer.token)
        if (mail := runtime.mail(offer.delivery)) and mail.wakes and mail.state in ON_ITS_WAY:
            turns.remind(
                runtime, snapshot, mail, "It stands above in this conversation; carry on with it."
            )


def _began_no_turn(offer: Offer, sighting: Sighting | None, now: float) -> bool:
    """A client can record a frame and stay idle, as when a hook blocks the prompt before it."""
    if not (sighting and sighting.process and sighting.activity == "idle") or offer.cut_by:
        return False
    idle_s = now - max(offer.offered_at, sighting.activity_since or 0)
    is_long = idle_s > 2 * limits.LOSS_GRACE_S and not offer.fragile
    return is_long and sighting.process == offer.process and processes.is_resting(sighting.process)


def _check_notice(runtime: Runtime, offer: Offer, sighting: Sighting | None) -> None:
    """A notice that was to start a turn does so again if a kill cut that turn short."""
    is_unanswered = offer.status == "recorded" and offer.cut_by != "escape"
    is_cut_short = is_unanswered and turns.was_killed(runtime, offer.process, sighting)
    if is_cut_short and runtime.store.notices.wakes(offer.notice):
        proving.settle(runtime, offer, "lost")


def notes_of(mail: Mail, to: Session) -> list[Note]:
    """A delivery's stored notes, with how its answer stands now."""
    stored = mail.stored_notes
    if mail.task != "unanswered":
        stored = [note for note in stored if note.code != "unanswered"]
    if mail.state != "seen" or mail.task != "open":
        return stored
    doing = {"needs-person": "waiting for its person"}.get(to.activity or "", to.activity)
    return [*stored, Note("awaited", f"no answer yet; it is {doing or to.state}")]


def _tell_of_delays(runtime: Runtime, row: SessionRow, sighting: Sighting) -> None:
    _, most_losses = runtime.store.offers.loss_outlook(row.id, sighting.process)
    is_losing = most_losses >= limits.LOSSES_PER_PROCESS
    for each in offering.backlog(runtime, row.id, sighting.process).pending if is_losing else ():
        if each.losses.number >= limits.LOSSES_PER_PROCESS:
            outlook = "waits for a prompt or a resume"
            if each.losses.may_be_refusal:
                outlook = "its client may be refusing it"
            what = f"was lost {each.losses.number} times, and {outlook}"
            transitions.tell_sender(runtime, each.mail, "stalled", what)
    overdue = runtime.now() - limits.NO_PROOF_NOTICE_S
    if sighting.activity != "idle" or (sighting.activity_since or 0) > overdue:
        return
    for mail in runtime.store.mail.unread(row.id, runtime.now(), limits.MESSAGES_PER_OFFER):
        if mail.wakes and mail.sent_at <= overdue:
            what = (
                f"has no proof after {span(limits.NO_PROOF_NOTICE_S)}, though the session is idle. "
                f"`peerpost status {mail.message_id}` says more"
            )
            transitions.tell_sender(runtime, mail, "no-proof", what)
