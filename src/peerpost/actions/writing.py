"""Sending, asking and taking back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from peerpost.actions.calls import Call, Timeout
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Draft, Receipt
from peerpost.core.text import some
from peerpost.delivery import delivering, queueing, tasks, transitions
from peerpost.delivery.gating import Gate
from peerpost.mail import asking, inbox, inbox_text, receipts, sending
from peerpost.runtime.remote import Target
from peerpost.sessions import callers
from peerpost.sessions.callers import Caller
from peerpost.store.rows import Mail


class Answers(NamedTuple):
    receipt: Receipt  # the answers are its `replies`
    is_settled: bool
    advice: str  # why the wait ended otherwise
    text: str  # with `for_model`, the answers and any other mail, framed


def send(call: Call, draft: Draft, timeout: Timeout) -> Receipt:
    """Store the message and, if there is time, wait until it is seen or has ended."""
    if draft.asks:
        callers.refuse_subagent(call.caller)
    receipt = sending.post(call.runtime, call.look, call.caller, draft)
    if timeout.left_s:
        with sending.after_the_commit(call.runtime):
            receipt = receipts.status(call.runtime, call.caller, receipt.id, timeout)
    return receipt._replace(body=None)


@contextmanager
def ask(call: Call, draft: Draft, timeout: Timeout, *, for_model: bool) -> Iterator[Answers]:
    """Send a question and wait for its answers. A mailbox acknowledges them on leaving."""
    runtime, caller = call.runtime, call.caller
    if draft.wake is None and timeout.left_s:  # or the wait for an idle group would be in vain
        draft = draft._replace(wake=True)
    receipt = send(call, draft._replace(asks=True), Timeout(0))
    ending: asking.Ending = "waiting"
    with sending.after_the_commit(runtime):
        ending, call.look = asking.wait(runtime, caller, receipt.id, timeout)
        receipt = asking.with_replies(runtime, call.look, caller, receipt.id)
    shown = () if for_model else (*receipt.replies, *receipt.not_replies)
    text, taken = "", inbox.Taken([each.id for each in shown])
    with inbox.alone(runtime, caller):
        if for_model and not timeout.cancelled:
            with suppress(PeerpostError):  # the answers then come as mail
                text, taken = inbox_text.for_model(runtime, call.look, caller)
        yield Answers(receipt, ending == "settled", asking.ADVICE[ending], text)
        if caller.is_mailbox and not timeout.cancelled:
            inbox.acknowledge(runtime, caller, taken)


def cancel(call: Call, message_id: str) -> Receipt:
    """Take back mail that is still queued or held, and withdraw a task however far it has got."""
    runtime, caller = call.runtime, call.caller
    asker, message_id = next(
        (m.sender, m.message_id) for m in receipts.deliveries(runtime, message_id)
    )
    if asker != caller.id and caller.mode != "person":
        raise Refused("not-allowed", f"Only its sender or a person can cancel {message_id}.")
    with runtime.store.transaction():
        deliveries = receipts.deliveries(runtime, message_id)
        outcomes = [_cancel(call, mail) for mail in deliveries]
        if not any(outcomes):
            now = some([mail.task or mail.state for mail in deliveries])
            raise Refused(
                "too-late",
                f"{message_id} is {now}, and only queued or held mail, or an unfinished task, can "
                "be cancelled. Send a correction instead.",
            )
        if asker != caller.id and (mail := next((m for m in deliveries if m.task == "open"), None)):
            transitions.tell_sender(
                runtime, mail, "cancelled", "was cancelled by your user", wakes=True
            )
    with sending.after_the_commit(runtime):
        for mail in deliveries:
            delivering.deliver(runtime, call.look, mail.recipient)
    return receipts.receipt(runtime, call.look, caller, message_id)


def _cancel(call: Call, mail: Mail) -> bool:
    runtime, snapshot = call.runtime, call.look
    if transitions.move(runtime, mail.id, "cancelled", "its sender took it back"):
        return True
    if mail.awaited:  # its recipient has it, and is told by mail, which cannot overtake it
        row, text = (
            runtime.session(mail.recipient),
            f"Task {mail.message_id} is cancelled: stop work on it. It needs no answer.",
        )
        asker = Caller(mail.sender, mail.sender_mode, is_mailbox=False)
        wakes = mail.task == "open" and row.state != "stopped"
        draft = Draft(
            row.id, text, mail.message_id, wake=wakes, if_stopped="queue", outcome="cancelled"
        )
        message, gate = queueing.add_message(runtime, asker, draft, 0), Gate(runtime, snapshot, row)
        queueing.queue(
            runtime,
            snapshot,
            asker,
            draft,
            Target(row, in_group=True),
            gate,
            message,
            approved=mail.approved,
        )
        return True
    return tasks.move(runtime, mail, "withdrawal")
