"""Reading mail, receipts and the log."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from peerpost.actions.calls import Call, Timeout
from peerpost.core import limits
from peerpost.core.records import Inbox, LogEntry, Receipt, Task
from peerpost.core.text import one_line
from peerpost.delivery import delivering, task_checks, task_list
from peerpost.mail import adopting, inbox, inbox_text, receipts
from peerpost.runtime import link_process
from peerpost.sessions import callers, presence, resolving, watching
from peerpost.sessions.callers import Caller
from peerpost.store.rows import Mail

_UNSEEN_LISTED = 200
_FOLLOW_POLL_S = 0.2
_POLLS_PER_SCAN = 10
_FOLLOW_BATCH = 1000


class Reading(NamedTuple):
    has_news: bool
    inbox: Inbox  # empty with `for_model`
    text: str = ""  # with `for_model`: framed and verbatim, so that a transcript can prove it


@contextmanager
def read(
    call: Call,
    timeout: Timeout,
    *,
    for_model: bool,
    everything: bool = False,
    limit: int = 50,
    adopt: bool = False,
    is_final: bool = True,
) -> Iterator[Reading]:
    """Wait for mail and give it. A mailbox acknowledges it on leaving, once the text is out."""
    runtime, caller = call.runtime, call.caller
    callers.refuse_subagent(caller)
    if adopt:
        adopting.adopt(runtime, call.look, caller)
    with _turn_to_read(call, timeout) as has_news:
        found, text, taken = Inbox([], False, []), "", inbox.Taken()
        if not for_model:
            found, taken = inbox.listed(
                runtime, call.look, caller, everything=everything, limit=limit
            )
        elif not timeout.cancelled:
            text, taken = inbox_text.for_model(
                runtime, call.look, caller, everything=everything, limit=limit
            )
        yield Reading(has_news, found, text)
        if not timeout.cancelled:
            inbox.acknowledge(runtime, caller, taken, is_final=is_final)


@contextmanager
def _turn_to_read(call: Call, timeout: Timeout) -> Iterator[bool]:
    runtime, caller = call.runtime, call.caller
    if runtime.store.spaces.link() and not _has_news(call):
        link_process.catch_up(runtime)
    while True:
        with ExitStack() as stack:
            # It stays a reader until it has the mail, or the courier would carry that in first.
            rounds = timeout.rounds(runtime, caller.id, "reader", stay=stack)
            has_news = any(_has_news(call) for _ in rounds)
            stack.enter_context(inbox.alone(runtime, caller))
            may_be_taken = caller.is_mailbox and has_news and timeout.left_s
            if may_be_taken and not inbox.has_news(runtime, caller):
                continue  # another reader was faster
            yield has_news
            return


def _has_news(call: Call) -> bool:
    runtime, caller = call.runtime, call.caller
    call.look = presence.look_at(runtime, [caller.id])
    if caller.is_mailbox:
        watching.check(runtime, call.look, caller.id)
    task_checks.check(runtime, caller.id, call.look)
    delivering.update(runtime, call.look, caller.id)
    return inbox.has_news(runtime, caller)


def ack(call: Call, message_id: str) -> Receipt:
    inbox.acknowledge_by_id(call.runtime, call.caller, message_id)
    return receipts.receipt(call.runtime, call.look, call.caller, message_id)


def status(call: Call, message_id: str, timeout: Timeout) -> Receipt:
    return receipts.status(call.runtime, call.caller, message_id, timeout)


def unseen(call: Call, timeout: Timeout) -> list[Receipt]:
    """The receipts of the caller's messages that no model has seen, oldest first."""
    runtime, caller = call.runtime, call.caller
    for _ in timeout.rounds(runtime, caller.id, "waiter"):
        snapshot = presence.look_at(runtime)
        for recipient in {mail.recipient for mail in runtime.store.mail.open_from(caller.id)}:
            delivering.deliver(runtime, snapshot, recipient)
        if not runtime.store.mail.open_from(caller.id):
            break
    mail = runtime.store.mail.unseen_from(caller.id, _UNSEEN_LISTED)
    message_ids = dict.fromkeys(each.message_id for each in reversed(mail))
    return [receipts.receipt(runtime, snapshot, caller, each) for each in message_ids]


def tasks(call: Call, *, finished_too: bool = False) -> list[Task]:
    """Everyone's for a person; for a session or a mailbox, those by or for it."""
    runtime = call.runtime
    own = None if call.as_name is None and call.is_by_person else call.caller.id
    for recipient in {
        m.recipient for m in runtime.store.tasks.listed(own, math.inf, -1) if m.task == "open"
    }:
        delivering.update(runtime, call.snapshot, recipient)
    return task_list.of(runtime, call.snapshot, own, finished_since=0 if finished_too else math.inf)


def log(call: Call, address: str | None, limit: int, *, follow: bool) -> Iterator[list[LogEntry]]:
    """The last events, oldest first; then, with `follow`, each batch of new ones."""
    runtime = call.runtime
    delivering.deliver_all(runtime, call.snapshot)
    session_id = None
    if address:
        session_id = resolving.anywhere(runtime, call.snapshot, address, "look").row.id
    batch = runtime.store.mail.log(session_id, max(limit, 1))[::-1]
    yield _described(call, batch) if limit else []
    after = 0
    for poll in count(1) if follow else ():
        after = batch[-1].seq if batch else after
        time.sleep(_FOLLOW_POLL_S)
        if poll % _POLLS_PER_SCAN == 0:
            delivering.deliver_all(runtime, presence.scan(runtime))
        batch = runtime.store.mail.log_after(session_id, _FOLLOW_BATCH, after)
        yield _described(call, batch)


def _described(call: Call, entries: list[LogEntry]) -> list[LogEntry]:
    if not entries:
        return []
    reader = None if call.as_name is None and call.is_by_person else call.caller
    address, preview = cache(call.runtime.address), cache(partial(_preview, call, reader))
    return [
        each._replace(sender=address(each.sender), to=address(each.to), preview=preview(each.id))
        for each in entries
    ]


def _preview(call: Call, reader: Caller | None, message_id: str) -> str | None:
    """The person, who is no `reader`, sees every message's beginning."""
    store = call.runtime.store
    deliveries = store.mail.deliveries_of(message_id)
    if not deliveries or (reader and not any(_may_read(call, reader, m) for m in deliveries)):
        return None
    opening = store.mail.preview(deliveries[0].message, 10 * limits.SUMMARY_CHARS)
    return one_line(opening, limits.SUMMARY_CHARS)


def _may_read(call: Call, reader: Caller, mail: Mail) -> bool:
    """Only what it sent or was given, or the log would be a way around a hold."""
    # A process that a session has left behind acts as `terminal`, and is not the person.
    if reader.subagent or (reader.is_mailbox and call.as_name is None):
        return False
    is_given = mail.state == "seen" or (reader.is_mailbox and mail.state == "offered")
    return reader.id == mail.sender or (reader.id == mail.recipient and is_given)
