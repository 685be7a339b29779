"""The notes on a receipt: why a delivery stands where it does."""

from collections.abc import Iterator

from peerpost.clients import PACKAGES
from peerpost.core import limits
from peerpost.core.records import MAILBOX, Note, Session, is_remote
from peerpost.core.text import some, span
from peerpost.delivery import delivering, follow_ups
from peerpost.runtime.context import Runtime
from peerpost.sessions import health, roster
from peerpost.store.rows import Mail


def of(runtime: Runtime, mail: Mail, to: Session) -> list[Note]:
    present = _present_notes(runtime, mail, to)
    stored = follow_ups.notes_of(mail, to)
    if is_remote(mail.recipient):
        return [*present, *runtime.spaces.notes(mail), *stored]
    # A store of format 2 has `cleared` written down, and now it is told afresh.
    return [*present, *(note for note in stored if note.code != "cleared")]


def _present_notes(runtime: Runtime, mail: Mail, to: Session) -> Iterator[Note]:
    if mail.state not in ("queued", "offered"):
        if mail.state != "seen":
            yield Note(mail.state, mail.reason or mail.state)
        return
    is_untouched = mail.state == "queued" and mail.reason is None
    offers = [] if is_untouched else runtime.store.offers.of(mail.id)
    if any(offer.status == "unprovable" for offer in offers):
        yield Note(
            "proof-unavailable",
            "its transcript is not understood, so there is no proof and no repeat",
        )
    elif mail.state == "queued" and offers:
        process = runtime.session(to.id).process
        is_stalled = len([o for o in offers if o.process == process]) >= limits.LOSSES_PER_PROCESS
        is_stalled = is_stalled and not offers[-1].may_be_refused
        when = "at the next prompt or resume there" if is_stalled else "again"
        yield Note("repeat", f"an offer was lost, and it will be offered {when}")
    if offers and offers[-1].cut_by and offers[-1].status == "recorded":
        cause = "its person pressed Esc" if offers[-1].cut_by == "escape" else "the model failed"
        yield Note("paused", f"{cause}; the text stays in the conversation for the next turn")
    yield from _reach_notes(runtime, mail, to)
    is_cold = to.activity in ("idle", None) and runtime.now() - to.active_at > limits.COLD_AFTER_S
    if mail.wakes and is_cold and (to.context_tokens or 0) >= limits.COSTLY_TOKENS:
        cost = f"resends about {to.context_tokens:,} tokens that are no longer cached"
        yield Note("costly", f"waking it {cost}; for what can wait, use --quiet or wake=false")
    unread = runtime.store.mail.unread_from(mail.sender, mail.recipient)
    crossed = [other for other in unread if other not in (mail.reply_to, mail.message_id)]
    if crossed:
        yield Note("unread", f"it wrote {some(crossed)} to you, which you have not seen yet")


def _stopped_notes(runtime: Runtime, mail: Mail, to: Session) -> Iterator[Note]:
    by_itself = to.client in PACKAGES and runtime.client(to.client).traits.resumes_by_itself
    when = "on resume" if by_itself and mail.wakes else "in its first turn after a resume"
    if to.reach == "none":
        yield Note("unreachable", to.why or to.state)
    elif to.reach == "wake" and mail.wakes:
        yield Note("resuming", "it had stopped, and is being resumed for this")
    elif pause := roster.pause_of(runtime, runtime.session(to.id)):
        yield Note("stopped", f"{pause.why}, and it gets this then")
        sender = runtime.session(mail.sender)
        if pause.ring and mail.wakes and (sender.client, sender.surface) == (to.client, to.surface):
            yield Note("ring", pause.ring)
    else:
        stopped = f"stopped {span(runtime.now() - to.active_at)} ago, gets it {when}"
        advice = (to.why or "").removeprefix("stopped").lstrip(":, ")
        yield Note("stopped", f"{stopped}: {advice}" if "`peerpost " in advice else stopped)
    if successor := runtime.session(to.id).successor:
        heir = f"{runtime.address(successor)} (session {successor})"
        yield Note("cleared", f"it was cleared, and its window is now {heir}")


def _reach_notes(runtime: Runtime, mail: Mail, to: Session) -> Iterator[Note]:
    now = runtime.now()
    if to.state == "stopped" and to.client != MAILBOX:
        yield from _stopped_notes(runtime, mail, to)
    elif to.reach != "wake" and (mail.state == "queued" or to.reach == "none"):
        yield Note("unreachable" if to.reach == "none" else "next-turn", to.why or to.reach)
    elif to.activity == "idle" and not mail.looped and (why := health.why_stuck(mail, to, now)):
        yield Note("stuck", why)
    if mail.expires_at <= now:
        yield Note(
            "clock", "it is past its time by a clock that has just jumped, so it is kept back"
        )
    if to.activity == "needs-person":
        yield Note("needs-person", "a dialog is open there, and it waits for its person")
    if mail.state != "queued" or to.client == MAILBOX:
        return
    if mail.looped:
        cause = f"{limits.HOPS} messages went to and fro with no work between them"
        yield Note("loop", f"{cause}, so this one wakes nobody and joins the next turn")
    elif not mail.wakes:
        yield Note("quiet", "it wakes nobody, and joins the next turn")
    elif delivering.is_capped(runtime, to.id, mail.sender):
        cap = runtime.settings.wakes_per_minute
        yield Note("batched", f"you woke it {cap} times in a minute, so this joins the next batch")
