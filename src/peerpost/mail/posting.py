"""A send from its draft to its receipt. Every face sends through here."""

from collections.abc import Iterator
from contextlib import contextmanager

from peerpost.core.errors import PeerpostError
from peerpost.core.records import Receipt
from peerpost.delivery import delivering, upkeep
from peerpost.mail import asking, receipts, sending
from peerpost.mail.sending import Draft
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import callers
from peerpost.sessions.callers import Caller


def send(runtime: Runtime, caller: Caller, draft: Draft, timeout: Timeout) -> Receipt:
    """Store the message and, if there is time, wait until it is seen or has ended."""
    receipt = _post(runtime, caller, draft)
    if timeout.left_s:
        with _after_the_commit(runtime):
            receipt = receipts.status(runtime, caller, receipt.id, timeout)._replace(body=None)
    return receipt


def ask(
    runtime: Runtime, caller: Caller, draft: Draft, timeout: Timeout
) -> tuple[Receipt, asking.Ending]:
    """Store the question and wait for its answers, which are then the receipt's `replies`."""
    callers.refuse_subagent(caller)
    receipt = _post(runtime, caller, draft._replace(asks=True))
    ending: asking.Ending = "waiting"
    with _after_the_commit(runtime):
        ending = asking.wait(runtime, caller, receipt.id, timeout)
        receipt = asking.with_replies(runtime, caller, receipt.id)
    return receipt, ending


def _post(runtime: Runtime, caller: Caller, draft: Draft) -> Receipt:
    message_id = sending.send(runtime, caller, draft)
    with _after_the_commit(runtime):
        delivering.hand_over(runtime, message_id)
        upkeep.prune_if_due(runtime)
    return receipts.receipt(runtime, caller, message_id)


@contextmanager
def _after_the_commit(runtime: Runtime) -> Iterator[None]:
    """The message is stored, and an error now would make its sender send it again."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PeerpostError) and error.code == "store-replaced":
            raise  # the message went with that store
        faults.record(runtime.folder, "after a send", error)
