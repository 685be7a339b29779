"""Moving one session's mail on: collect proof, decide on holds, and make the next offer."""

import time

from peerpost.clients.protocol import Access, Route, Sighting
from peerpost.core import envelope, limits
from peerpost.core.offers import Losses
from peerpost.core.text import one_line
from peerpost.delivery import briefs, follow_ups, offering, proving, upkeep
from peerpost.delivery.gating import Gate
from peerpost.delivery.offering import Backlog, Offered, Pending
from peerpost.host import files, processes
from peerpost.runtime import faults, link_process, listening, notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, launches, presence
from peerpost.store.rows import Mail, Offer, SessionRow

_LINGER_S = 1.5
_NAMED_SENDERS = 10


def update(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Gate:
    """Collect proof, expire, decide on holds and follow up: all that comes before an offer."""
    proving.collect(runtime, snapshot, session_id)
    upkeep.expire(runtime)
    link_process.keep_link(runtime)
    row = runtime.session(session_id)
    gate = Gate(runtime, snapshot, row)
    gate.apply()
    follow_ups.check(runtime, snapshot, row)
    launches.resume_for_mail(runtime, row)
    if gate.sighting and (from_guests := runtime.store.mail.from_guests(row.id)):
        runtime.spaces.announce_guests(row.id, gate.sighting.process, from_guests)
    return gate


def deliver(runtime: Runtime, snapshot: Snapshot, session_id: str) -> None:
    """Update the session's mail and make the next offer, unless its courier is there to."""
    gate, row = update(runtime, snapshot, session_id), runtime.session(session_id)
    courier = presence.courier_of(runtime, snapshot, session_id)
    is_ours = courier is None or courier.process == processes.own_key()
    if gate.sighting and gate.access.routes and is_ours and not row.archived:
        _push(runtime, snapshot, row, gate.sighting, gate.access, has_courier=courier is not None)
        if (courier or gate.access.courier_is_due) and gate.access.rule == "accept":
            _knock(runtime, row, gate.sighting, gate.access)


def deliver_to_recipients(runtime: Runtime, snapshot: Snapshot, message_id: str) -> None:
    for mail in runtime.store.mail.deliveries_of(message_id):
        if mail.state != "seen" or mail.awaited:
            deliver(runtime, snapshot, mail.recipient)


def deliver_all(runtime: Runtime, snapshot: Snapshot) -> None:
    """Bring every open delivery up to date, for those who look at all the mail."""
    for recipient, _ in runtime.store.mail.open_counts():
        deliver(runtime, snapshot, recipient)


def _without_courier(runtime: Runtime, snapshot: Snapshot, deliveries: list[Mail]) -> list[Mail]:
    """Those that should wake a running session which has no courier."""
    return [
        mail
        for mail in deliveries
        if mail.state == "queued"
        and mail.wakes
        and mail.recipient in snapshot.live
        and not presence.courier_of(runtime, snapshot, mail.recipient)
    ]


def hand_over(runtime: Runtime, snapshot: Snapshot, message_id: str) -> None:
    """After a send: offer it to running sessions that have no courier to do so."""
    deadline = time.monotonic() + _LINGER_S
    while True:
        waiting = _without_courier(runtime, snapshot, runtime.store.mail.deliveries_of(message_id))
        for mail in waiting:
            deliver(runtime, snapshot, mail.recipient)
        # An earlier offer may be in flight, and nobody else will come by to make this one.
        is_blocked = any(
            _is_just_sent(runtime, offer) and offer.delivery not in (None, mail.id)
            for mail in waiting
            for offer in runtime.store.offers.to(mail.recipient)
        )
        if not is_blocked or time.monotonic() > deadline:
            return
        time.sleep(limits.FAST_POLL_S)
        snapshot = presence.look_at(runtime)


def _is_just_sent(runtime: Runtime, offer: Offer) -> bool:
    """With no courier, only such an offer holds up the next: nobody would come by to make it."""
    return offer.status == "sent" and abs(runtime.now() - offer.offered_at) < _LINGER_S / 2


def wakers(runtime: Runtime, session_id: str, pending: list[Pending]) -> list[Pending]:
    """The mail that may start a turn now. Past the cap it waits, and goes in one batch."""
    wanting = [each for each in pending if each.wakes and not each.losses.must_wait(runtime.now())]
    free = {
        s for s in {each.mail.sender for each in wanting} if not is_capped(runtime, session_id, s)
    }
    return [each for each in wanting if each.mail.sender in free or each.start]


def is_capped(runtime: Runtime, session_id: str, sender: str) -> bool:
    wakes = runtime.store.teams.recent_wakes(session_id, sender, runtime.now())
    return bool(wakes >= runtime.settings.wakes_per_minute)


def reasons_to_wake(runtime: Runtime, session_id: str, backlog: Backlog) -> list[Losses]:
    """The losses so far of each message and notice that may start a turn now."""
    urgent = [each.losses for each in backlog.notices if each.notice.wakes]
    urgent = [losses for losses in urgent if not losses.must_wait(runtime.now())]
    return urgent + [each.losses for each in wakers(runtime, session_id, backlog.pending)]


def next_route(
    runtime: Runtime, row: SessionRow, process: str | None, access: Access, waking: list[Losses]
) -> Route | None:
    """Each loss moves on to the next route, unless the loss may have been a refusal."""
    if health.may_be_refusing(runtime, row.id, process):
        return next((route for route in access.routes if route.is_screened), None)
    if not access.routes:
        return None
    route = access.routes[max((each.number for each in waking), default=0) % len(access.routes)]
    if not route.room and row.rung_at and runtime.now() - row.rung_at > route.ring_again_s:
        return next((other for other in access.routes if other.room), route)
    return route


def without_stalled(runtime: Runtime, backlog: Backlog) -> Backlog:
    now = runtime.now()
    return backlog._replace(
        pending=[each for each in backlog.pending if not each.losses.must_wait(now)],
        notices=[each for each in backlog.notices if not each.losses.must_wait(now)],
    )


def _push(
    runtime: Runtime,
    snapshot: Snapshot,
    row: SessionRow,
    sighting: Sighting,
    access: Access,
    *,
    has_courier: bool,
) -> None:
    def plan() -> tuple[Route, Backlog] | None:
        backlog = offering.backlog(runtime, row.id, sighting.process)
        if any(has_courier or _is_just_sent(runtime, offer) for offer in backlog.in_flight):
            return None
        if not (waking := reasons_to_wake(runtime, row.id, backlog)):
            return None
        route = next_route(runtime, row, sighting.process, access, waking)
        if route is None or listening.listeners(runtime, row.id, "reader"):
            return None
        return route, without_stalled(runtime, backlog)

    # A courier comes by often while its session is busy, and there is seldom anything to do.
    is_in_flight = has_courier and runtime.store.offers.has_mail_in_flight(row.id)
    can_only_ring = sighting.activity == "busy" and not any(each.room for each in access.routes)
    if is_in_flight or can_only_ring or not (first_look := plan()):
        return
    if not first_look[0].room:
        _ring(runtime, row, sighting, *first_look)
        return
    snapshot = briefs.look_around(runtime, snapshot, row.id)
    with runtime.store.transaction():
        if not (planned := plan()) or not planned[0].room:
            return
        route, due = planned
        if sighting.activity != "busy":
            count_wake(runtime, row.id, wakers(runtime, row.id, due.pending))
        offered = offering.offer(
            runtime,
            snapshot,
            row,
            route,
            sighting.process,
            due,
            begins_turn=sighting.activity == "idle",
        )
        offering.note_hops(runtime, row.id, offered)
        runtime.store.sessions.note_wake_answered(row.id)
    _carry(runtime, row, sighting, route, offered)


def _knock(runtime: Runtime, row: SessionRow, sighting: Sighting, access: Access) -> None:
    """Make an idle session run a hook, which shows its person a notice and starts no turn."""
    route = next((each for each in access.routes if each.reaches_person), None)
    urgent = [each.seq for each in notices.waiting(runtime, row.id, "person") if each.wakes]
    if (
        route
        and urgent
        and sighting.activity == "idle"
        and notices.once(runtime, row.id, "knock", str(max(urgent)))
    ):
        # With a number, since a client may drop a text that reads like the last one.
        _carry(runtime, row, sighting, route, Offered(f"{envelope.KNOCK} ({max(urgent)})"))


def count_wake(runtime: Runtime, session_id: str, waking: list[Pending]) -> None:
    for sender in {each.mail.sender for each in waking}:
        runtime.store.teams.note_wake(session_id, sender, runtime.now())


def _ring(
    runtime: Runtime, row: SessionRow, sighting: Sighting, route: Route, due: Backlog
) -> None:
    """A busy session's hooks carry its mail anyway."""
    if sighting.activity == "busy":
        return
    with runtime.store.transaction():
        rung_at = runtime.session(row.id).rung_at
        if rung_at and abs(runtime.now() - rung_at) < route.ring_again_s:
            return
        attempt = runtime.store.sessions.wake_attempt(row.id, sighting.process)
        if attempt and attempt.since < (sighting.activity_since or 0):
            runtime.store.sessions.note_wake_answered(row.id)  # it has taken a turn since
        runtime.store.sessions.set_rung(row.id, runtime.now())
        if not (attempt and attempt.failure):
            _note_attempt(runtime, sighting, None)
    _carry(
        runtime,
        row,
        sighting,
        route,
        Offered(mail=tuple(each.mail for each in due.pending[:_NAMED_SENDERS])),
    )


def _carry(
    runtime: Runtime, row: SessionRow, sighting: Sighting, route: Route, offered: Offered
) -> None:
    senders = {runtime.address(mail.sender) for mail in offered.mail}
    label = senders.pop() if len(senders) == 1 else "several" if senders else "notice"
    try:
        runtime.client(row.client).routes.carry(sighting, route, offered.text, label)
    except OSError as error:
        faults.record(runtime.folder, f"waking {row.id} by {route.name}", error)
        failure = one_line(f"{route.name}: {files.cause(error)}")
        with runtime.store.transaction():
            _note_attempt(runtime, sighting, failure)
            for token in offered.tokens:
                if offer := runtime.store.offers.get(token):
                    proving.settle(runtime, offer, "lost", failure)


def _note_attempt(runtime: Runtime, sighting: Sighting, failure: str | None) -> None:
    runtime.store.sessions.note_wake_attempt(sighting.id, sighting.process, runtime.now(), failure)
