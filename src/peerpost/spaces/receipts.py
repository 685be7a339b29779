"""What a recipient's receipts do to our deliveries. A remote `seen` has no other source."""

from peerpost.core import limits
from peerpost.core.spaces import dids, parcels
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.tasks import TOLD_AFTER_S
from peerpost.core.text import span
from peerpost.delivery import transitions, turns
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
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
    runtime: Runtime, peer: Peer, letter: parcels.RemoteReceipt | parcels.ReceiptRequest
) -> Outgoing | None:
    """Our delivery that the peer speaks of. Mail to any other peer is not found."""
    return runtime.store.peers.outgoing_by_id(letter.id, peer.did, letter.session)


def apply(runtime: Runtime, peer: Peer, receipt: parcels.RemoteReceipt) -> None:
    row = _outgoing(runtime, peer, receipt)
    if row is None or (mail := runtime.mail(row.delivery)) is None:
        return
    is_final = receipt.state not in ON_ITS_WAY
    if receipt.serial <= row.serial and not is_final:
        return
    runtime.store.peers.set_receipt_serial(mail.id, receipt.serial)
    has_ended_here = mail.state not in ON_ITS_WAY
    if is_final or not (row.phase == "done" or (has_ended_here and row.phase == "unposted")):
        phase = "done" if is_final else "taken"
        runtime.store.peers.set_phase(mail.id, phase, None)
    if receipt.adopted_by:
        _adopt(runtime, peer, mail, receipt.adopted_by)
    if receipt.state == "cancelled":
        transitions.move(runtime, mail.id, "refused", "its person cancelled it")
    elif receipt.state != mail.state:
        transitions.move(runtime, mail.id, receipt.state, _detail(receipt), receipt.evidence)
    if (receipt.remark or "").startswith("task-") and receipt.serial > row.serial:
        cause = next((each for each in TOLD_AFTER_S if receipt.remark == f"task-{each}"), None)
        runtime.store.tasks.set_remote_stall(mail.id, cause)
        listening.ring(runtime, mail.sender)
    elif receipt.remark in _REMARKS and (mail := runtime.mail(row.delivery)):
        _pass_on(runtime, mail, receipt.remark)


def _detail(receipt: parcels.RemoteReceipt) -> str | None:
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


def _adopt(runtime: Runtime, peer: Peer, mail: Mail, session_id: str) -> None:
    heir = dids.of_session(peer.did, session_id)
    if heir == mail.recipient:
        return
    if runtime.find_session(heir) is None:
        peers.remember(
            runtime, peer.did, session_id, nickname=None, handle=None, state="running", age_s=0
        )
    transitions.readdress(runtime, mail, heir)


def _pass_on(runtime: Runtime, mail: Mail, remark: str) -> None:
    if remark != "unanswered":
        if mail.state in ON_ITS_WAY:
            transitions.tell_sender(runtime, mail, remark, _REMARKS[remark])
    elif mail.state == "seen":
        turns.note_unanswered(runtime, mail, _REMARKS[remark])


def start_over(
    runtime: Runtime, peer: Peer, missed: list[parcels.ReceiptRequest], missed_round: int
) -> None:
    """Post again all that the peer has not taken: once a round, however often it complains."""
    if missed_round != peers.get(runtime, peer.did).round:
        return
    for row in filter(None, (_outgoing(runtime, peer, each) for each in missed)):
        if row.phase == "taken":  # the recipient's own store has lost it
            runtime.store.peers.set_phase(row.delivery, "posted", None)
    runtime.store.peers.start_over(peer.did)
    # After a pause: if a letter never gets through, the two ends must not race each other.
    runtime.store.peers.set_holdup(peer.did, "resending")
