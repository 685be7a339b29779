"""A send from its draft to its receipt. Every face sends through here."""

from collections.abc import Iterator
from contextlib import contextmanager

from peerpost.core.errors import PeerpostError
from peerpost.core.records import Receipt
from peerpost.delivery import delivering, upkeep
from peerpost.mail import asking, receipts, sending
from peerpost.mail.sending import Draft
from peerpost.runtime import faults
from peerpost.runtime.context import Office
from peerpost.runtime.listening import Patience
from peerpost.sessions import callers
from peerpost.sessions.callers import Caller


def send(office: Office, caller: Caller, draft: Draft, patience: Patience) -> Receipt:
    """Store the message and, with any patience, wait until it is seen or has ended."""
    receipt = _post(office, caller, draft)
    if patience.left_s:
        with _after_the_commit(office):
            receipt = receipts.status(office, caller, receipt.id, patience)._replace(body=None)
    return receipt


def ask(
    office: Office, caller: Caller, draft: Draft, patience: Patience
) -> tuple[Receipt, asking.Ending]:
    """Store the question and wait for its answers, which are then the receipt's `replies`."""
    callers.refuse_subagent(caller)
    receipt = _post(office, caller, draft._replace(asks=True))
    ending: asking.Ending = "waiting"
    with _after_the_commit(office):
        ending = asking.wait(office, caller, receipt.id, patience)
        receipt = asking.with_replies(office, caller, receipt.id)
    return receipt, ending


def _post(office: Office, caller: Caller, draft: Draft) -> Receipt:
    message_id = sending.send(office, caller, draft)
    with _after_the_commit(office):
        delivering.hand_over(office, message_id)
        upkeep.prune_if_due(office)
    return receipts.receipt(office, caller, message_id)


@contextmanager
def _after_the_commit(office: Office) -> Iterator[None]:
    """The message is stored, and an error now would make its sender send it again."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PeerpostError) and error.code == "store-replaced":
            raise  # the message went with that store
        faults.record(office.folder, "after a send", error)
