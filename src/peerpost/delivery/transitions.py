"""The one way in which a delivery changes its state. The table is in core/states.py."""

import json

from peerpost.core import limits
from peerpost.core.records import Note, is_remote
from peerpost.core.spaces import dids
from peerpost.core.states import TRANSITIONS, State
from peerpost.delivery import tasks
from peerpost.runtime import link_process, listening, notices
from peerpost.runtime.context import Runtime
from peerpost.sessions import launches
from peerpost.store.rows import Mail


def move(
    runtime: Runtime,
    delivery: int,
    state: State,
    detail: str | None = None,
    evidence: str | None = None,
) -> bool:
    """False if the table has no such step: another process has moved it on."""
    store, now = runtime.store, runtime.now()
    with store.transaction():
        mail = runtime.mail(delivery)
        if mail is None or state not in TRANSITIONS[mail.state]:
            return False
        store.mail.set_state(id=delivery, state=state, evidence=evidence, reason=detail, at=now)
        store.mail.add_event(delivery=delivery, at=now, state=state, detail=detail or evidence)
        if mail.state == "held":
            for session_id in (mail.recipient, mail.sender):
                notices.withdraw(runtime, session_id, "held", delivery)
        if state == "seen":
            store.offers.drop(delivery)
            for code in ("expired", "refused", "no-proof", "stalled"):
                notices.withdraw(runtime, mail.sender, code, delivery)
            notices.withdraw(runtime, mail.recipient, "reminder", delivery)
        elif state in ("expired", "refused"):
            outcome = "expired unseen" if state == "expired" else "was refused"
            wakes = tasks.move(runtime, mail, "silence") and mail.hops + 1 < limits.HOPS
            tell_sender(runtime, mail, state, f"{outcome}: {detail}", wakes=wakes)
        elif state == "cancelled":
            tasks.move(runtime, mail, "withdrawal")
        elif state == "queued":
            listening.ring(runtime, mail.recipient)
            launches.resume_for_mail(runtime, runtime.session(mail.recipient))
        listening.ring(runtime, mail.sender, role="waiter")
        if is_remote(mail.sender):  # the other end must hear of it
            store.peers.note_arrival_change(mail.id, None)
            link_process.ring_link(runtime)
        elif is_remote(mail.recipient) and state in ("cancelled", "expired"):
            store.peers.leave_marker(mail.id, dids.profile_of(mail.recipient))
            link_process.ring_link(runtime)
    return True


def tell_sender(runtime: Runtime, mail: Mail, code: str, what: str, *, wakes: bool = False) -> None:
    if is_remote(mail.sender):
        # It goes with the next receipt, whose state already tells of an expiry or a refusal.
        if code not in ("expired", "refused", runtime.store.peers.arrival_remark(mail.id)):
            runtime.store.peers.note_arrival_change(mail.id, code)
            link_process.ring_link(runtime)
        return
    text = f"Your message {mail.message_id} to {runtime.address(mail.recipient)} {what}."
    notices.tell(
        runtime,
        mail.sender,
        Note(code, text),
        mail.id,
        wakes=wakes,
        hops=mail.hops + 1 if wakes else None,
    )
    launches.resume_for_mail(runtime, runtime.session(mail.sender))


def readdress(runtime: Runtime, mail: Mail, heir: str) -> bool:
    """After /clear. False if the heir has been sent that message too."""
    text = f"{runtime.address(heir)} took it over from session {mail.recipient}"
    kept = [note for note in mail.stored_notes if note.code != "cleared"]
    notes = json.dumps([*kept, Note("adopted", text)])
    return bool(runtime.store.mail.readdress(mail.id, heir, notes))
