"""Mail that goes in with a hook's answer."""

import time

from peerpost.clients.protocol import Hook, Route
from peerpost.core import limits, states
from peerpost.delivery import delivering, offering, proving
from peerpost.delivery.gating import Gate
from peerpost.delivery.offering import Pending
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Office
from peerpost.store.rows import Offer, SessionRow


def offer(office: Office, row: SessionRow, hook: Hook, route: Route, gate: Gate) -> str:
    process = office.client(row.client).sight(hook).process
    courier = listening.courier_of(office, row.id)
    if courier and courier.client_process not in (None, process):
        return ""
    _let_transcript_catch_up(office, row, hook, process)
    with office.store.transaction():
        backlog = offering.backlog(office, row.id, process)
        pending = [each for each in backlog.pending if _may_go(each, hook, gate)]
        waking = delivering.wakers(office, row.id, pending)
        pushed = waking and courier and delivering.next_route(office, row, gate.intake, waking)
        if backlog.in_flight or (pushed and pushed.room and hook.kind != "bell"):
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


def _may_go(pending: Pending, hook: Hook, gate: Gate) -> bool:
    may_have_been_refused = pending.losses and gate.intake.rule == "unknown"
    return (hook.by_person or not pending.is_stalled) and not may_have_been_refused


def _let_transcript_catch_up(
    office: Office, row: SessionRow, hook: Hook, process: str | None
) -> None:
    """Settle this process's earlier offers, so that the next one can go with this hook."""
    deadline = time.monotonic() + limits.TRANSCRIPT_LAG_S
    while (waiting := _unsettled(office, row, hook, process)) and time.monotonic() < deadline:
        time.sleep(limits.FAST_POLL_S)
        proving.collect(office, row.id)
    for each in waiting:
        # The person is typing again in the same process, and no answer ever followed it.
        if each.fragile and hook.by_person:
            proving.settle(office, each, "lost", states.INTERRUPTED)


def _unsettled(office: Office, row: SessionRow, hook: Hook, process: str | None) -> list[Offer]:
    own = [o for o in office.store.rows(Offer, "offers", session=row.id) if o.process == process]
    if hook.kind == "prompt":
        unanswered = (each for each in own if each.status in ("sent", "recorded"))
        return [each for each in unanswered if each.fragile and hook.by_person]
    has_next_page = any(not each.is_last for each in own)
    has_more = has_next_page or offering.backlog(office, row.id, process).pending
    return [each for each in own if each.status == "sent" and has_more]
