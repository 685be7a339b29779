"""Storing a message and its deliveries, within a transaction that the caller has begun."""

import json
import os
from typing import NamedTuple

from peerpost.clients import PACKAGES
from peerpost.core import limits, names
from peerpost.core.errors import Refused
from peerpost.core.records import Draft, Note, is_remote
from peerpost.delivery import gating, person, stalls, tasks
from peerpost.runtime import clock, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences, launches, presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import SessionRow

_ID_CHARS = 9
_ID_LETTERS = names.ALPHABET.encode() * 8  # one for each value of a byte


class Stored(NamedTuple):
    seq: int
    id: str
    hops: int


def add_message(runtime: Runtime, caller: Caller, draft: Draft, hops: int) -> Stored:
    message_id = "m" + os.urandom(_ID_CHARS).translate(_ID_LETTERS).decode()
    seq = runtime.store.mail.add_message(
        id=message_id,
        sender=caller.id,
        sender_mode=caller.mode,
        at=runtime.now(),
        reply_to=draft.reply_to,
        asks=draft.asks,
        hops=hops,
        key=draft.key,
        addressed=draft.to or "",
        body=draft.text,
    )
    return Stored(seq, message_id, hops)


def queue(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    draft: Draft,
    target: Target,
    gate: gating.Gate,
    message: Stored,
    *,
    approved: bool = False,
) -> int:
    """Add one delivery. Raises Refused, unless the target is a member of a group."""
    store, row, now = runtime.store, target.row, runtime.now()
    verdict = gate.verdict(caller.id, caller.mode, draft.reply_to, approved=approved)
    state, reason = "held" if verdict.rule == "hold" else "queued", gate.reason(verdict, message.id)
    refusal = (
        ("not-allowed", reason)
        if verdict.rule == "refuse"
        else _obstacle(runtime, caller, draft, row)
    )
    if refusal and not target.in_group:
        text = f"{runtime.address(row.id)} gets nothing: {refusal[1]}."
        raise Refused(refusal[0], text, [Describer(runtime, snapshot).row(row)])
    if refusal:
        state, reason = "refused", refusal[1]
    is_readable = state == "queued" and caller.mode != "guest"
    remark = tasks.follow(runtime, caller.id, row.id, draft, is_readable=is_readable)
    outcome = None if remark and remark.code == "no-task" else draft.outcome
    wants_wake = outcome != "progress" and (
        not target.in_group if draft.wake is None else draft.wake
    )
    looped = wants_wake and message.hops >= limits.HOPS
    delivery = store.mail.add_delivery(
        message=message.seq,
        recipient=row.id,
        state=state,
        reason=reason,
        wakes=wants_wake and not looped,
        looped=looped,
        awaited=draft.asks and not refusal,
        at=now,
        expires_at=clock.latest(runtime) + draft.expires_s,
        notes=json.dumps([*_notes(runtime, caller, target), *filter(None, [remark])]),
        outcome=outcome,
    )
    store.mail.add_event(delivery=delivery, at=now, state=state, detail=reason)
    if state == "held":
        person.tell_of_hold(runtime, delivery)
    elif is_remote(row.id):
        runtime.spaces.enqueue(delivery, row.id, draft.reply_to)
    elif row.nickname == names.TERMINAL and outcome != "progress" and not refusal:
        person.tell_of_mail(runtime, delivery)
    if approved:
        store.mail.approve(delivery)
    if draft.asks:
        _add_task(runtime, snapshot, delivery)
    listening.ring_for_mail(runtime, row.id, wakes=wants_wake)
    launches.resume_for_mail(runtime, row)
    return delivery


def _add_task(runtime: Runtime, snapshot: Snapshot, delivery: int) -> None:
    """A stall that holds already is on the receipt, so it wakes nobody."""
    mail = runtime.mail(delivery)
    assert mail
    has_receipt = mail.awaited and not is_remote(mail.sender)
    stall = (
        stalls.of(runtime, snapshot, mail, Describer(runtime, snapshot)(mail.recipient))
        if has_receipt
        else None
    )
    runtime.store.tasks.add(
        delivery, mail.sender, "open" if mail.awaited else "unanswered", stall and stall.key
    )
    listening.ring(runtime, mail.sender, role="courier")


def _obstacle(
    runtime: Runtime, caller: Caller, draft: Draft, row: SessionRow
) -> tuple[str, str] | None:
    if fence := fences.between(runtime, caller, row):
        return "not-allowed", fence
    if row.archived:
        return "archived", "it is archived. Unarchive it in its app, or write to another session"
    if row.state == "stopped" and row.client in PACKAGES and not row.started_by:
        heir = f" Its window is now {runtime.address(row.successor)}." if row.successor else ""
        if not presence.transcript_of(runtime, row):
            return (
                "stopped",
                f"it has stopped and left nothing to resume.{heir} Write to another session",
            )
    is_stopped = listening.state_of(runtime, row) == "stopped"
    if is_stopped and (draft.if_stopped or runtime.settings.if_stopped) == "refuse":
        how = f" with `peerpost resume {row.handle}`" if launches.launcher_of(runtime, row) else ""
        how = "" if launches.is_an_apps(row) else how
        return "stopped", f"it is stopped. Resume it{how}, or send with --if-stopped queue"
    if runtime.store.mail.is_full(row.id, limits.UNSEEN_PER_SESSION):
        cause = f"{limits.UNSEEN_PER_SESSION:,} unseen messages wait for it"
        return "mailbox-full", f"{cause}. Let it read them, or cancel some"
    return None


def _notes(runtime: Runtime, caller: Caller, target: Target) -> list[Note]:
    store, row, notes = runtime.store, target.row, list(target.notes)
    if target.nickname:
        last = store.names.last_reached(caller.id, target.nickname)
        if last != row.id:
            store.names.note_use(caller.id, target.nickname, row.id)
        if last not in (None, row.id):
            text = f"{target.nickname} was session {last} when you last wrote, and is now {row.id}"
            notes.append(Note("moved", text))
    return notes
