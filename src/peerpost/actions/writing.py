"""Sending, asking and taking back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from peerpost.actions.calls import Call, Timeout
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Draft, Receipt
from peerpost.core.text import some
from peerpost.delivery import transitions
from peerpost.mail import asking, inbox, inbox_text, receipts, sending
from peerpost.sessions import callers


class Answers(NamedTuple):
    receipt: Receipt  # the answers are its `replies`
    is_settled: bool
    advice: str  # why the wait ended otherwise
    text: str  # with `for_model`, the answers and any other mail, framed


def send(call: Call, draft: Draft, timeout: Timeout) -> Receipt:
    """Store the message and, if there is time, wait until it is seen or has ended."""
    if draft.asks:
        callers.refuse_subagent(call.caller)
    receipt = sending.post(call.runtime, call.snapshot, call.caller, draft)
    if timeout.left_s:
        with sending.after_the_commit(call.runtime):
            receipt = receipts.status(call.runtime, call.caller, receipt.id, timeout)
    return receipt._replace(body=None)


@contextmanager
def ask(call: Call, draft: Draft, timeout: Timeout, *, for_model: bool) -> Iterator[Answers]:
    """Send a question and wait for its answers. A mailbox acknowledges them on leaving."""
    runtime, caller = call.runtime, call.caller
    receipt = send(call, draft._replace(asks=True), Timeout(0))
    ending: asking.Ending = "waiting"
    with sending.after_the_commit(runtime):
        ending, call.snapshot = asking.wait(runtime, caller, receipt.id, timeout)
        receipt = asking.with_replies(runtime, call.snapshot, caller, receipt.id)
    text, taken = "", inbox.Taken([each.id for each in receipt.replies if not for_model])
    with inbox.alone(runtime, caller):
        if for_model and not timeout.cancelled:
            with suppress(PeerpostError):  # the answers then come as mail
                text, taken = inbox_text.for_model(runtime, call.snapshot, caller)
        yield Answers(receipt, ending == "settled", asking.ADVICE[ending], text)
        if caller.is_mailbox and not timeout.cancelled:
            inbox.acknowledge(runtime, caller, taken)


def cancel(call: Call, message_id: str) -> Receipt:
    runtime, caller = call.runtime, call.caller
    deliveries = receipts.deliveries(runtime, message_id)
    if deliveries[0].sender != caller.id and caller.mode != "person":
        raise Refused("not-allowed", f"Only its sender or a person can cancel {message_id}.")
    with runtime.store.transaction():
        why = "its sender took it back"
        moved = [transitions.move(runtime, mail.id, "cancelled", why) for mail in deliveries]
        if not any(moved):
            now = some([mail.state for mail in receipts.deliveries(runtime, message_id)])
            raise Refused(
                "too-late",
                f"{message_id} is {now}, and only queued or held mail can be cancelled. "
                "Send a correction instead.",
            )
    return receipts.receipt(runtime, call.snapshot, caller, message_id)
