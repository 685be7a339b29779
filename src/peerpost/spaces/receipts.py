"""What a recipient's receipts do to our deliveries. A remote `seen` has no other source."""

import json

from peerpost.core import limits
from peerpost.core.records import Note
from peerpost.core.spaces import dids, parcels
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.text import span
from peerpost.delivery import transitions
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.spaces import peers
from peerpost.store.rows import Mail
from peerpost.store.space_rows import Outgoing, Peer

_REFUSALS = {
    "unknown-address": "its profile has no such session, or does not share it",
    "archived": "it is archived",
    "stopped": "it has stopped and left nothing to resume",
    "mailbox-full": f"{limits.UNSEEN_PER_SESSION:,} unseen messages wait for it",
    "bad-reply": "it answers no message that its profile still has, and this profile has no role",
    "not-allowed": "its person's policy or settings refuse it",
}
_REMARKS = {
    "unanswered": "was seen, but the turn ended with no answer",
    "stalled": "was lost several times, and waits for that session's next prompt or resume",
    "no-proof": f"has no proof after {span(limits.NO_PROOF_NOTICE_S)}, though that session is idle",
}


def _outgoing(
    office: Office, peer: Peer, letter: parcels.Receipt | parcels.Query
) -> Outgoing | None:
    """Only what was written to this peer: nobody can give a receipt for another's mail."""
    return office.store.peers.outgoing_by_id(letter.id, peer.did, letter.session)


def apply(office: Office, peer: Peer, receipt: parcels.Receipt) -> None:
    row = _outgoing(office, peer, receipt)
    if row is None or (mail := office.mail(row.delivery)) is None:
        return
    is_final = receipt.state not in ON_ITS_WAY
    if receipt.serial <= row.serial and not is_final:
        return
    office.store.peers.set_receipt_serial(mail.id, receipt.serial)
    has_ended_here = mail.state not in ON_ITS_WAY
    if is_final or not (row.phase == "done" or (has_ended_here and row.phase == "unposted")):
        phase = "done" if is_final else "taken"
        office.store.peers.set_phase(mail.id, phase, None)
    if receipt.adopted_by:
        _adopt(office, peer, mail, receipt.adopted_by)
    if receipt.state == "cancelled":
        transitions.move(office, mail.id, "refused", "its person cancelled it")
    elif receipt.state != mail.state:
        transitions.move(office, mail.id, receipt.state, _detail(receipt), receipt.evidence)
    if receipt.remark in _REMARKS and (mail := office.mail(row.delivery)):
        _pass_on(office, mail, receipt.remark)


def _detail(receipt: parcels.Receipt) -> str | None:
    if receipt.state == "held":
        return (
            "it waits for its person, who can release it on that machine with "
            f"`peerpost approve {receipt.id}`"
        )
    if receipt.state == "refused":
        return _REFUSALS.get(receipt.reason or "", "its person or its machine turned it down")
    return {"expired": "its time ran out there", "queued": "it waits there again"}.get(
        receipt.state
    )


def _adopt(office: Office, peer: Peer, mail: Mail, session_id: str) -> None:
    heir = dids.of_session(peer.did, session_id)
    if heir == mail.recipient:
        return
    if office.find_session(heir) is None:
        peers.remember(
            office, peer.did, session_id, nickname=None, handle=None, state="running", age_s=0
        )
    transitions.readdress(office, mail, heir)


def _pass_on(office: Office, mail: Mail, remark: str) -> None:
    notes = transitions.notes_of(mail)
    if remark != "unanswered":
        if mail.state in ON_ITS_WAY:
            transitions.tell_sender(office, mail, remark, _REMARKS[remark])
    elif mail.awaited and mail.state == "seen" and all(note.code != remark for note in notes):
        notes.append(Note(remark, f"it {_REMARKS[remark]}"))
        office.store.mail.set_notes(mail.id, json.dumps(notes))
        transitions.tell_sender(office, mail, remark, _REMARKS[remark])
        listening.ring(office, mail.sender, role="reader")


def start_over(office: Office, peer: Peer, missed: list[parcels.Query], missed_round: int) -> None:
    """Once for each round, however many complaints that round has brought."""
    if missed_round != peers.get(office, peer.did).round:
        return
    for row in filter(None, (_outgoing(office, peer, each) for each in missed)):
        if row.phase == "taken":  # the recipient's own store has lost it
            office.store.peers.set_phase(row.delivery, "posted", None)
    office.store.peers.start_over(peer.did)
    # After a pause: if a letter never gets through, the two ends must not race each other.
    office.store.peers.set_holdup(peer.did, "resending")
