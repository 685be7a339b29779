"""Waiting for the answers to an ask."""

import time
from typing import Literal

from peerpost.core import limits
from peerpost.core.records import Receipt
from peerpost.delivery import delivering, offering, task_checks, tasks
from peerpost.mail import inbox, receipts
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.callers import Caller

Ending = Literal["settled", "asked", "stalled", "waiting"]
ADVICE = {
    "settled": "",
    "asked": "The wait ended because a question came for you. Your answer will arrive as mail.",
    "stalled": "The wait ended because a task has stalled. Any answer will arrive as mail.",
    "waiting": "The wait ran out. Any further answer will arrive as mail.",
}


def wait(
    runtime: Runtime, caller: Caller, message_id: str, timeout: Timeout
) -> tuple[Ending, Snapshot]:
    """Until everyone has answered or will not, or until someone asks the caller in turn.

    The answers stay in the caller's inbox, so a wait that ends early loses none.
    """
    ending: Ending = "waiting"
    store, began = runtime.store, time.monotonic()
    for _ in timeout.rounds(runtime, caller.id, "reader", question=message_id):
        snapshot = presence.look_at(
            runtime, [caller.id, *(m.recipient for m in store.mail.deliveries_of(message_id))]
        )
        delivering.deliver_to_recipients(runtime, snapshot, message_id)
        task_checks.check(runtime, caller.id, snapshot)
        delivering.update(runtime, snapshot, caller.id)
        asked = store.mail.deliveries_of(message_id)
        is_any_held = any(m.state == "held" for m in store.mail.replies(message_id, caller.id))
        if not (is_any_held or any(mail.task == "open" for mail in asked)):
            ending = "settled"
        elif _has_new_ask(runtime, caller, time.monotonic() - began):
            ending = "asked"
        elif not caller.is_mailbox and any(
            n.code == "task-stalled" and n.wakes for n in notices.waiting(runtime, caller.id)
        ):
            ending = "stalled"
        if ending != "waiting":
            break
    if not timeout.cancelled:
        with store.transaction():  # the receipt is about to say it
            for mail in asked:
                for code in ("expired", "refused"):
                    notices.withdraw(runtime, caller.id, code, mail.id)
                if mail.task == "unanswered":
                    store.tasks.set_news(mail.id, None)
            tasks.announce(runtime, caller.id)
    return ending, snapshot


def _has_new_ask(runtime: Runtime, caller: Caller, waited_s: float) -> bool:
    """Whether a question waits that the caller cannot know of."""
    asks = {mail.id: mail for mail in runtime.store.mail.unread_asks(caller.id, runtime.now())}
    if caller.is_mailbox or not asks:
        # What a mailbox has read without acknowledging is known to it.
        return any(mail.state == "queued" for mail in asks.values())
    backlog = offering.backlog(runtime, caller.id, caller.process, for_tool=True)
    unknown = [each.mail.id for each in backlog.pending]
    # In flight is what waits behind this very call; but for a moment, while the transcript lags,
    # so is the question that began this turn.
    if waited_s > 2 * limits.TRANSCRIPT_LAG_S:
        unknown += [offer.delivery or 0 for offer in backlog.in_flight]
    return any(delivery in asks for delivery in unknown)


def with_replies(runtime: Runtime, snapshot: Snapshot, caller: Caller, message_id: str) -> Receipt:
    replies = runtime.store.mail.replies(message_id, caller.id)
    readable = [mail for mail in replies if mail.state in ("queued", "offered", "seen")]
    found = inbox.messages(runtime, snapshot, caller, readable)
    return receipts.receipt(runtime, snapshot, caller, message_id)._replace(
        replies=tuple(each for each in found if each.outcome in (None, "failed")),
        not_replies=tuple(each for each in found if each.outcome == "not-a-reply"),
    )
