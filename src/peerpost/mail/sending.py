"""Accepting a message: one synced transaction and a doorbell, or a refusal that stores nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from peerpost.core import bodies, limits
from peerpost.core.errors import PeerpostError, Refused, UsageError
from peerpost.core.records import Draft, Receipt
from peerpost.core.text import one_line
from peerpost.delivery import delivering, gating, queueing, upkeep
from peerpost.mail import receipts, recipients
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions.callers import Caller


def post(runtime: Runtime, snapshot: Snapshot, caller: Caller, draft: Draft) -> Receipt:
    """Store the message and start it on its way. Every send goes through here."""
    message_id = accept(runtime, snapshot, caller, draft)
    with after_the_commit(runtime):
        delivering.hand_over(runtime, snapshot, message_id)
        upkeep.prune_if_due(runtime)
    return receipts.receipt(runtime, snapshot, caller, message_id)


@contextmanager
def after_the_commit(runtime: Runtime) -> Iterator[None]:
    """The message is stored, and an error now would make its sender send it again."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PeerpostError) and error.code == "store-replaced":
            raise  # the message went with that store
        faults.record(runtime.folder, "after a send", error)


def accept(runtime: Runtime, snapshot: Snapshot, caller: Caller, draft: Draft) -> str:
    """Store the message, and give its id."""
    bodies.check(draft.text)
    if draft.reply_to:
        draft = draft._replace(reply_to=one_line(draft.reply_to.lower(), 40))
    if draft.outcome and not draft.reply_to:
        raise UsageError("usage", "An outcome belongs to a reply: give the task's id as reply_to.")
    if draft.outcome == "failed" and draft.asks:
        raise UsageError("usage", "A reply that says failed is final, and cannot ask as well.")
    key = draft.key
    if key is not None and not (0 < len(key) <= limits.KEY_CHARS and key.isprintable()):
        raise UsageError("usage", f"A key is 1 to {limits.KEY_CHARS} printable characters.")
    # Before resolving: by the time of a retry, the name may be gone.
    if earlier := _sent_before(runtime, caller, draft, None):
        return earlier
    targets = recipients.of(runtime, snapshot, caller, draft.to, draft.reply_to)
    gates = {target.row.id: gating.Gate(runtime, snapshot, target.row) for target in targets}
    for gate in gates.values():
        gate.read_terms()
    with runtime.store.transaction():
        if earlier := _sent_before(runtime, caller, draft, targets):
            return earlier
        last_hops = runtime.store.sessions.turn_hops(caller.agent or caller.id)
        message = queueing.add_message(
            runtime, caller, draft, 0 if last_hops is None else last_hops + 1
        )
        for target in targets:
            queueing.queue(runtime, snapshot, caller, draft, target, gates[target.row.id], message)
    return message.id


def _sent_before(
    runtime: Runtime, caller: Caller, draft: Draft, targets: list[Target] | None
) -> str | None:
    if draft.key is None:
        return None
    earlier = runtime.store.mail.message_by_key(caller.id, draft.key)
    if earlier is None:
        return None
    is_same_way = earlier.addressed == (draft.to or "")
    if not is_same_way and targets is None:
        return None
    deliveries = runtime.store.mail.deliveries_of(earlier.id)
    reached = {mail.recipient for mail in deliveries}
    is_same_way = is_same_way or reached == {target.row.id for target in targets or ()}
    said_before = earlier.body, earlier.reply_to, earlier.asks
    if is_same_way and said_before == (draft.text, draft.reply_to, draft.asks):
        return earlier.id
    raise Refused(
        "key-conflict",
        f"The key '{draft.key}' was used for {earlier.id}, which has another text, recipient or "
        "kind. Use a new key for a new message.",
    )
