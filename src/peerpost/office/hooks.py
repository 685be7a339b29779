"""Answering a client's hooks. With no mail, one costs two reads of the store."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from peerpost.clients.protocol import Answer, Hook, HookOutput, Route
from peerpost.core import envelope, limits
from peerpost.office import (
    briefs,
    collisions,
    delivering,
    inbox,
    listening,
    native,
    notices,
    offering,
    presence,
    proving,
)
from peerpost.office.context import Office
from peerpost.office.gating import Gate
from peerpost.store.rows import Offer, SessionRow


def handle(
    office: Office,
    client_name: str,
    payload: Mapping[str, Any],
    meta: Mapping[str, Any],
    on_session: Callable[[Mapping[str, Any], str], None] | None = None,
) -> HookOutput:
    """Raises whatever goes wrong. The faces turn that into no output: we never block a prompt."""
    client = office.client(client_name)
    hook = client.read_hook(payload, meta)
    if not hook.session_id or hook.kind == "other":
        return client.answer_hook(hook, Answer())
    row = office.find_session(hook.session_id)
    if row is None or hook.kind == "start" or (row.state != "running" and hook.kind != "end"):
        presence.scan(office, only=client_name)
        row = presence.record(office, client_name, client.sight(hook))
    if on_session and not hook.subagent:
        on_session(meta, row.id)
    return client.answer_hook(hook, _answer(office, row, hook))


def _answer(office: Office, row: SessionRow, hook: Hook) -> Answer:
    if hook.edited:
        collisions.note_edits(office, row, hook.edited)
    if not hook.subagent:
        row = _note_turn(office, row, hook)
    if hook.kind == "end":
        office.store.write("note_last_moment", id=row.id, at=office.now())
    if hook.kind == "tool":
        return _before_tool(office, row, hook)
    if hook.subagent:
        return Answer()
    if hook.kind == "prompt" and _is_for_another(office, row, hook):
        return Answer(
            denial="peerpost kept back mail that was meant for this window's last session."
        )
    has_business = office.store.value("has_business", session=row.id)
    if not has_business and hook.kind not in ("start", "end"):
        if row.rung_at and hook.route:
            office.store.write("set_rung", id=row.id, at=None)
        return Answer()
    if hook.kind in ("stop", "error"):
        office.store.write(
            "end_turn" if hook.kind == "stop" else "fail_turn", id=row.id, at=office.now()
        )
    elif hook.kind in ("prompt", "step") and (row.turn_ended_at or row.turn_failed_at):
        office.store.write("begin_turn", id=row.id)
    presence.scan(office, only=None if hook.kind == "start" else row.client)
    gate = delivering.review(office, row.id)
    context = [briefs.compose(office, row.id)] if hook.kind == "start" else []
    if hook.route:
        room = hook.route.room - sum(map(hook.route.size, context))
        context.append(
            _carry(office, office.session(row.id), hook, hook.route._replace(room=room), gate)
        )
    is_shown = hook.kind in ("start", "prompt", "step", "stop")
    for_person = notices.take(office, row.id, "person") if is_shown else []
    listening.ring(office, row.id, role="courier")
    return Answer(
        context="\n".join(filter(None, context)),
        for_person="\n".join(f"peerpost: {notice.text}" for notice in for_person),
    )


def _note_turn(office: Office, row: SessionRow, hook: Hook) -> SessionRow:
    if hook.mode and (row.mode, row.mode_process) != (hook.mode, row.process):
        process = office.client(row.client).sight(hook).process
        if (row.mode, row.mode_process) != (hook.mode, process):
            office.store.write("set_mode", id=row.id, mode=hook.mode, process=process)
            row = office.session(row.id)
    if row.turn_hops is not None and (hook.by_person or hook.worked):
        with office.store.unsynced_transaction():
            office.store.write("set_turn_hops", id=row.id, hops=None)
    return row


def _before_tool(office: Office, row: SessionRow, hook: Hook) -> Answer:
    if hook.reads_inbox and hook.subagent:
        return Answer(denial=inbox.SUBAGENT_REFUSAL)
    if hook.native_send:
        return Answer(denial=native.take_over(office, row, hook.native_send))
    warning = collisions.warning(office, row, hook.will_edit) if hook.will_edit else ""
    advice = native.FULL_ROSTER if hook.lists_sessions else warning
    return Answer(context=envelope.notices([advice] if advice else []))


def _is_for_another(office: Office, row: SessionRow, hook: Hook) -> bool:
    """A frame can sit in the client's queue while the person switches sessions."""
    if hook.by_person:
        return False
    offers = [
        o
        for t in envelope.tokens_in(hook.prompt)
        for o in office.store.rows(Offer, "offer", token=t)
    ]
    return bool(offers) and all(offer.session != row.id for offer in offers)


def _carry(office: Office, row: SessionRow, hook: Hook, route: Route, gate: Gate) -> str:
    process = office.client(row.client).sight(hook).process
    courier = listening.courier_of(office, row.id)
    if courier and courier.client_process not in (None, process):
        return ""
    _let_transcript_catch_up(office, row, hook, process)
    with office.store.transaction():
        backlog = offering.backlog(office, row.id, process)
        pending = [
            each
            for each in backlog.pending
            if (hook.by_person or not each.is_stalled)
            and not (each.losses and gate.intake.rule == "unknown")
        ]
        waking = delivering.wakers(office, row.id, pending)
        better = (
            delivering.next_route(office, row, gate.intake, waking) if waking and courier else None
        )
        if backlog.in_flight or (better and better.room and hook.kind != "bell"):
            pending = waking = []
        starts_turn = hook.kind in ("stop", "bell") and not hook.last_chance
        is_urgent = waking or any(notice.wakes for notice in notices.waiting(office, row.id))
        if starts_turn and not is_urgent:
            return ""
        parcel = offering.offer(office, row, route, process, pending)
        if not (hook.by_person or hook.worked):
            offering.note_hops(office, row.id, parcel)
        if row.rung_at:
            office.store.write("set_rung", id=row.id, at=None)
            delivering.count_wake(office, row.id, waking)
    return parcel.text


def _let_transcript_catch_up(
    office: Office, row: SessionRow, hook: Hook, process: str | None
) -> None:
    """Settle this process's earlier hook offers, so that the next one can go with this hook."""

    def unsettled() -> list[Offer]:
        offers = office.store.rows(Offer, "offers", session=row.id)
        own = [offer for offer in offers if offer.process == process]
        if hook.by_person and (
            fragile := [o for o in own if o.fragile and o.status in ("sent", "recorded")]
        ):
            return fragile
        has_more = (
            any(not offer.is_last for offer in own)
            or offering.backlog(office, row.id, process).pending
        )
        return [o for o in own if o.status == "sent" and has_more and hook.kind != "prompt"]

    deadline = time.monotonic() + limits.TRANSCRIPT_LAG_S
    while (waiting := unsettled()) and time.monotonic() < deadline:
        time.sleep(limits.FAST_POLL_S)
        proving.collect(office, row.id)
    for offer in waiting:
        # The person is typing again in the same process, and no answer ever followed it.
        if offer.fragile and hook.by_person:
            proving.settle(
                office, offer, "lost", "its turn was interrupted before the model answered"
            )
