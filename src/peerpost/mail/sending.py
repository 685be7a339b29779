"""Accepting a message: one synced transaction and a doorbell, or a refusal that stores nothing."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from peerpost.clients import PACKAGES
from peerpost.core import bodies, limits, names
from peerpost.core.errors import PeerpostError, Refused, UsageError
from peerpost.core.records import Draft, Note, Receipt, is_remote
from peerpost.core.text import one_line
from peerpost.delivery import delivering, gating, upkeep
from peerpost.mail import receipts, recipients
from peerpost.runtime import clock, faults, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences, presence
from peerpost.sessions.callers import Caller
from peerpost.sessions.roster import Describer
from peerpost.store.rows import SessionRow

_ID_CHARS = 9
_ID_LETTERS = names.ALPHABET.encode() * 8  # one for each value of a byte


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
        message_id = "m" + os.urandom(_ID_CHARS).translate(_ID_LETTERS).decode()
        last_hops = runtime.store.sessions.turn_hops(caller.agent or caller.id)
        hops = 0 if last_hops is None else last_hops + 1
        seq = runtime.store.mail.add_message(
            id=message_id,
            sender=caller.id,
            sender_mode=caller.mode,
            at=runtime.now(),
            reply_to=draft.reply_to,
            asks=draft.asks,
            hops=hops,
            key=key,
            addressed=draft.to or "",
            body=draft.text,
        )
        stored = Stored(seq, message_id, hops)
        for target in targets:
            queue(runtime, snapshot, caller, draft, target, gates[target.row.id], stored)
        if draft.reply_to:
            runtime.store.mail.mark_answered(draft.reply_to, caller.id)
        listening.ring(runtime, *gates)
    return message_id


class Stored(NamedTuple):
    seq: int
    id: str
    hops: int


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


def queue(
    runtime: Runtime,
    snapshot: Snapshot,
    caller: Caller,
    draft: Draft,
    target: Target,
    gate: gating.Gate,
    message: Stored,
) -> int:
    store, row, now = runtime.store, target.row, runtime.now()
    verdict = gate.verdict(caller.id, caller.mode, draft.reply_to)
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
    wants_wake = not target.in_group if draft.wake is None else draft.wake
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
        notes=json.dumps(notes) if (notes := _notes(runtime, caller, target)) else "[]",
    )
    store.mail.add_event(delivery=delivery, at=now, state=state, detail=reason)
    if state == "held":
        gating.tell_person(runtime, delivery)
    elif is_remote(row.id):
        runtime.spaces.enqueue(delivery, row.id, draft.reply_to)
    return delivery


def _obstacle(
    runtime: Runtime, caller: Caller, draft: Draft, row: SessionRow
) -> tuple[str, str] | None:
    if fence := fences.between(runtime, caller, row):
        return "not-allowed", fence
    if row.archived:
        return "archived", "it is archived. Unarchive it in its app, or write to another session"
    if row.state == "stopped" and row.client in PACKAGES:
        heir = f" Its window is now {runtime.address(row.successor)}." if row.successor else ""
        if not presence.transcript_of(runtime, row):
            return (
                "stopped",
                f"it has stopped and left nothing to resume.{heir} Write to another session",
            )
    is_stopped = listening.state_of(runtime, row) == "stopped"
    if is_stopped and (draft.if_stopped or runtime.settings.if_stopped) == "refuse":
        return "stopped", "it is stopped. Resume it, or send with --if-stopped queue"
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
