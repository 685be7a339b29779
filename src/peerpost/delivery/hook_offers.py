"""Mail that goes in with a hook's answer."""

import time

from peerpost.clients.protocol import Hook, Route
from peerpost.core import limits, offers
from peerpost.delivery import briefs, delivering, offering, proving, turns
from peerpost.delivery.gating import Gate
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, presence
from peerpost.store.rows import Offer, SessionRow


def offer(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, hook: Hook, route: Route, gate: Gate
) -> str:
    process = runtime.client(row.client).hooks.sight(hook).process
    courier = presence.courier_of(runtime, snapshot, row.id)
    if gate.sighting and gate.sighting.process not in (None, process):
        return ""  # the session is open twice, and the other process gets its mail
    if gate.sighting and (gate.sighting.client_id or gate.sighting.id) != hook.session_id:
        return ""  # one process has it open under two ids, and the later gets its mail
    starts_turn = hook.kind in ("stop", "bell") and not hook.last_chance
    if starts_turn and row.surface == "headless" and not gate.access.routes:
        return ""  # one more answer would change what a script prints
    _let_transcript_catch_up(runtime, snapshot, row, hook, process)
    snapshot = briefs.look_around(runtime, snapshot, row.id)
    with runtime.store.transaction():
        if hook.kind == "stop" and row.surface != "headless":
            turns.nudge(runtime, row, process)
        due = offering.backlog(runtime, row.id, process)
        if not hook.by_person:
            due = delivering.without_stalled(runtime, due)
        waking = delivering.reasons_to_wake(runtime, row.id, due)
        pushed = (
            waking and courier and delivering.next_route(runtime, row, process, gate.access, waking)
        )
        is_left_to_push = pushed and pushed.room and hook.kind != "bell"
        if due.in_flight or is_left_to_push or health.may_be_refusing(runtime, row.id, process):
            due = due._replace(pending=[])
        is_urgent = delivering.reasons_to_wake(runtime, row.id, due)
        if row.rung_at:
            runtime.store.sessions.note_wake_answered(row.id)
            delivering.count_wake(runtime, row.id, delivering.wakers(runtime, row.id, due.pending))
        if starts_turn and not is_urgent:
            return ""
        offered = offering.offer(
            runtime, snapshot, row, route, process, due, begins_turn=hook.kind == "bell"
        )
        if not (hook.by_person or hook.worked):
            offering.note_hops(runtime, row.id, offered)
    return offered.text


def _let_transcript_catch_up(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, hook: Hook, process: str | None
) -> None:
    """Settle this process's earlier offers, so that the next one can go with this hook."""
    deadline = time.monotonic() + limits.TRANSCRIPT_LAG_S
    while (waiting := _unsettled(runtime, row, hook, process)) and time.monotonic() < deadline:
        time.sleep(limits.FAST_POLL_S)
        proving.collect(runtime, snapshot, row.id)
    for each in waiting:
        # The person is typing again in the same process, and no answer ever followed it.
        if each.fragile and hook.by_person:
            proving.settle(runtime, each, "lost", offers.REASONS["interrupted"])


def _unsettled(runtime: Runtime, row: SessionRow, hook: Hook, process: str | None) -> list[Offer]:
    own = [o for o in runtime.store.offers.to(row.id) if o.process == process]
    if hook.kind == "prompt":
        unanswered = (each for each in own if each.status in ("sent", "recorded"))
        return [each for each in unanswered if each.fragile and hook.by_person]
    has_next_page = any(not each.is_last for each in own)
    has_more = has_next_page or offering.backlog(runtime, row.id, process).pending
    # A nudge needs to know whether a task is in the conversation.
    asked = {mail.id for mail in runtime.store.tasks.open_for(row.id) if hook.kind == "stop"}
    sent = (each for each in own if each.delivery and each.status == "sent")
    return [each for each in sent if has_more or each.delivery in asked]
