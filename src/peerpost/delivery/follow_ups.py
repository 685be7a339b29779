"""Mail that is not moving: a reminder for its recipient, or word for its sender, once."""

import json

from peerpost.clients.protocol import Sighting
from peerpost.core import limits
from peerpost.core.records import Note, Session
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import some, span
from peerpost.delivery import offering, proving, transitions
from peerpost.delivery.gating import Gate
from peerpost.host import processes
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.store.rows import Mail, Offer, OpenAsk, SessionRow


def check(runtime: Runtime, snapshot: Snapshot, row: SessionRow) -> None:
    sighting = presence.sighting_of(runtime, snapshot, row.id)
    for offer in runtime.store.offers.to(row.id):
        _check_offer(runtime, snapshot, offer, sighting)
    for ask in runtime.store.teams.open_asks(row.id):
        _check_ask(runtime, snapshot, row, ask, sighting)
    if sighting:
        _tell_of_delays(runtime, row, sighting)


def _was_killed(runtime: Runtime, process: str | None, sighting: Sighting | None) -> bool:
    """Whether that process has ended, and the session runs again in another."""
    # The scan may have caught that very process just before it died.
    if not (sighting and sighting.process and process) or sighting.process == process:
        return False
    return runtime.life.of(process) == "stopped"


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
    is_cut_short = has_failed or _was_killed(runtime, offer.process, sighting)
    if not (is_cut_short or _began_no_turn(offer, sighting, now)):
        return
    with runtime.store.transaction():
        runtime.store.offers.mark_reminded(offer.token)
        if (mail := runtime.mail(offer.delivery)) and mail.wakes and mail.state in ON_ITS_WAY:
            _remind(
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
    is_cut_short = is_unanswered and _was_killed(runtime, offer.process, sighting)
    if is_cut_short and runtime.store.notices.wakes(offer.notice):
        proving.settle(runtime, offer, "lost")


def _check_ask(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, ask: OpenAsk, sighting: Sighting | None
) -> None:
    ended_at, failed_at = row.turn_ended_at or 0, row.turn_failed_at or 0
    has_ended, has_failed = ended_at > ask.since, failed_at > max(ask.since, ended_at)
    is_cut_short = not has_ended and _was_killed(runtime, ask.process, sighting)
    if has_failed and runtime.now() - failed_at >= limits.REMINDER_AFTER_ERROR_S:
        is_cut_short = sighting is not None
    if not is_cut_short and (
        has_failed or not _is_over(runtime, snapshot, ask, sighting, has_ended)
    ):
        return
    with runtime.store.transaction():
        mail = runtime.mail(ask.delivery)
        # Another process may have got here first, and renewed it.
        if not runtime.store.teams.close_ask(ask) or not mail:
            return
        if not (is_cut_short and sighting):
            _unanswered(runtime, mail)
            return
        if not ask.reminded:
            advice = "Its sender still waits for your answer; `inbox` with all shows it."
            _remind(runtime, snapshot, mail, advice)
        # Reminded before, it gets no second one, but may be at work on the answer by now.
        since = max(ask.since, failed_at) if ask.reminded else runtime.now()
        renewed = ask._replace(process=sighting.process, since=since, reminded=True)
        runtime.store.teams.open_ask(renewed)


def _is_over(
    runtime: Runtime, snapshot: Snapshot, ask: OpenAsk, sighting: Sighting | None, has_ended: bool
) -> bool:
    """Whether the turn that had the question is over. No hook tells of Esc, but idleness does."""
    if sighting is None or not sighting.activity or _was_killed(runtime, ask.process, sighting):
        return has_ended
    if sighting.activity != "idle":
        return False
    # A resumed session is idle for a moment before its reminder starts a turn.
    grace_s = limits.LOSS_GRACE_S if ask.reminded and not has_ended else limits.TRANSCRIPT_LAG_S
    idle_since = sighting.activity_since or 0
    return (has_ended or ask.since < idle_since) and idle_since < snapshot.taken_at - grace_s


def _remind(runtime: Runtime, snapshot: Snapshot, mail: Mail, advice: str) -> None:
    text = (
        f"Your turn on message {mail.message_id} from {runtime.address(mail.sender)} was cut "
        f"short. {advice}"
    )
    # If it has come back without its permission prompts, a wake would get around the hold.
    wakes = (
        Gate(runtime, snapshot, runtime.session(mail.recipient)).verdict_on(mail).rule == "accept"
    )
    notices.tell(runtime, mail.recipient, Note("reminder", text), mail.id, wakes=wakes)


def _unanswered(runtime: Runtime, mail: Mail) -> None:
    what = "was seen, but the turn ended with no answer"
    if written := runtime.store.mail.written_since(mail.sender, mail.recipient, mail.message):
        what += f", unless that is {some(written)}, which names no question"
    notes = [*mail.stored_notes, Note("unanswered", f"it {what}")]
    runtime.store.mail.set_notes(mail.id, json.dumps(notes))
    transitions.tell_sender(runtime, mail, "unanswered", what)
    listening.ring(runtime, mail.sender, role="reader")


def notes_of(mail: Mail, to: Session) -> list[Note]:
    """A delivery's stored notes, with how its answer stands now."""
    stored = mail.stored_notes
    if not mail.awaited:
        return [note for note in stored if note.code != "unanswered"]
    if mail.state != "seen" or any(note.code == "unanswered" for note in stored):
        return stored
    doing = {"needs-person": "waiting for its person"}.get(to.activity or "", to.activity)
    return [*stored, Note("awaited", f"no answer yet; it is {doing or to.state}")]


def _tell_of_delays(runtime: Runtime, row: SessionRow, sighting: Sighting) -> None:
    for each in offering.backlog(runtime, row.id, sighting.process).pending:
        if each.losses.number >= limits.LOSSES_PER_PROCESS:
            outlook = "waits for a prompt or a resume"
            if each.losses.may_be_refusal:
                outlook = "its client may be refusing it"
            what = f"was lost {each.losses.number} times, and {outlook}"
            transitions.tell_sender(runtime, each.mail, "stalled", what)
    overdue = runtime.now() - limits.NO_PROOF_NOTICE_S
    if sighting.activity != "idle" or (sighting.activity_since or 0) > overdue:
        return
    for mail in runtime.store.mail.open_for(row.id):
        if mail.wakes and mail.state != "held" and mail.sent_at <= overdue:
            what = (
                f"has no proof after {span(limits.NO_PROOF_NOTICE_S)}, though the session is idle. "
                f"`peerpost status {mail.message_id}` says more"
            )
            transitions.tell_sender(runtime, mail, "no-proof", what)
