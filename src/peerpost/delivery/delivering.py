"""Moving one session's mail on: collect proof, decide on holds, and make the next offer."""

import time

from peerpost.clients.protocol import Depth, Intake, Route, Sighting
from peerpost.core import envelope, limits
from peerpost.core.offers import Losses
from peerpost.core.text import one_line
from peerpost.delivery import briefs, follow_ups, offering, proving, upkeep
from peerpost.delivery.gating import Gate
from peerpost.delivery.offering import Backlog, Parcel, Pending
from peerpost.host import files, processes
from peerpost.runtime import elsewhere, faults, listening, notices
from peerpost.runtime.context import Office
from peerpost.sessions import health, presence
from peerpost.store.rows import Mail, Offer, SessionRow

_LINGER_S = 1.5


def review(office: Office, session_id: str) -> Gate:
    """All but the offer. The caller has scanned."""
    proving.collect(office, session_id)
    upkeep.expire(office)
    elsewhere.keep_link(office)
    row = office.session(session_id)
    gate = Gate(office, row)
    gate.review()
    follow_ups.review(office, row)
    if gate.sighting:
        elsewhere.announce_guests(office, row.id, gate.sighting.process)
    return gate


def tend(office: Office, session_id: str) -> None:
    """A session's courier makes its offers. Where it has none, whoever comes by does."""
    gate, row = review(office, session_id), office.session(session_id)
    courier = presence.courier_of(office, session_id)
    is_ours = courier is None or courier.process == processes.own_key()
    if gate.sighting and gate.intake.routes and is_ours and not row.archived:
        _push(office, row, gate.sighting, gate.intake, has_courier=courier is not None)
        if courier or gate.intake.courier_is_due:
            _knock(office, row, gate.sighting, gate.intake)


def tend_recipients(office: Office, message_id: str) -> None:
    for mail in office.store.mail.deliveries_of(message_id):
        if mail.state != "seen" or mail.awaited:
            tend(office, mail.recipient)


def untended(office: Office, deliveries: list[Mail]) -> list[Mail]:
    """Those that should wake a running session which has no courier."""
    return [
        mail
        for mail in deliveries
        if mail.state == "queued"
        and mail.wakes
        and mail.recipient in office.live
        and not presence.courier_of(office, mail.recipient)
    ]


def hand_over(office: Office, message_id: str) -> None:
    """After a send: offer it to running sessions that have no courier to do so."""
    deadline = time.monotonic() + _LINGER_S
    presence.deepen(office, Depth.LIVE)
    while True:
        waiting = untended(office, office.store.mail.deliveries_of(message_id))
        for mail in waiting:
            tend(office, mail.recipient)
        # An earlier offer may be in flight, and nobody else will come by to make this one.
        is_blocked = any(
            _is_just_sent(office, offer) and offer.delivery not in (None, mail.id)
            for mail in waiting
            for offer in office.store.offers.to(mail.recipient)
        )
        if not is_blocked or time.monotonic() > deadline:
            return
        time.sleep(limits.FAST_POLL_S)
        presence.scan(office)


def _is_just_sent(office: Office, offer: Offer) -> bool:
    """With no courier, only such an offer holds up the next: nobody would come by to make it."""
    return offer.status == "sent" and abs(office.now() - offer.offered_at) < _LINGER_S / 2


def wakers(office: Office, session_id: str, pending: list[Pending]) -> list[Pending]:
    """The mail that may start a turn now. Past the cap it waits, and goes in one batch."""
    wanting = [each for each in pending if each.wakes and not each.losses.must_wait(office.now())]
    free = {
        s for s in {each.mail.sender for each in wanting} if not is_capped(office, session_id, s)
    }
    return [each for each in wanting if each.mail.sender in free or each.start]


def is_capped(office: Office, session_id: str, sender: str) -> bool:
    wakes = office.store.teams.recent_wakes(session_id, sender, office.now())
    return bool(wakes >= office.settings.wakes_per_minute)


def reasons_to_wake(office: Office, session_id: str, backlog: Backlog) -> list[Losses]:
    """The losses so far of each message and notice that may start a turn now."""
    urgent = [each.losses for each in backlog.notices if each.notice.wakes]
    urgent = [losses for losses in urgent if not losses.must_wait(office.now())]
    return urgent + [each.losses for each in wakers(office, session_id, backlog.pending)]


def next_route(
    office: Office, row: SessionRow, process: str | None, intake: Intake, waking: list[Losses]
) -> Route | None:
    """Each loss moves on to the next route, unless the loss may have been a refusal."""
    if health.may_be_refusing(office, row.id, process):
        return next((route for route in intake.routes if route.is_screened), None)
    if not intake.routes:
        return None
    route = intake.routes[max((each.number for each in waking), default=0) % len(intake.routes)]
    if not route.room and row.rung_at and office.now() - row.rung_at > route.ring_again_s:
        return next((other for other in intake.routes if other.room), route)
    return route


def without_stalled(office: Office, backlog: Backlog) -> Backlog:
    now = office.now()
    return backlog._replace(
        pending=[each for each in backlog.pending if not each.losses.must_wait(now)],
        notices=[each for each in backlog.notices if not each.losses.must_wait(now)],
    )


def _push(
    office: Office, row: SessionRow, sighting: Sighting, intake: Intake, *, has_courier: bool
) -> None:
    def plan() -> tuple[Route, Backlog] | None:
        backlog = offering.backlog(office, row.id, sighting.process)
        if any(has_courier or _is_just_sent(office, offer) for offer in backlog.in_flight):
            return None
        if not (waking := reasons_to_wake(office, row.id, backlog)):
            return None
        route = next_route(office, row, sighting.process, intake, waking)
        if route is None or listening.listeners(office, row.id, "reader"):
            return None
        return route, without_stalled(office, backlog)

    if not (first_look := plan()):
        return
    if not first_look[0].room:
        _ring(office, row, sighting, first_look[0])
        return
    briefs.look_around(office, row.id)
    with office.store.transaction():
        if not (planned := plan()) or not planned[0].room:
            return
        route, due = planned
        if sighting.activity != "busy":
            count_wake(office, row.id, wakers(office, row.id, due.pending))
        parcel = offering.offer(office, row, route, sighting.process, due)
        offering.note_hops(office, row.id, parcel)
        office.store.sessions.note_wake_answered(row.id)
    _carry(office, row, sighting, route, parcel)


def _knock(office: Office, row: SessionRow, sighting: Sighting, intake: Intake) -> None:
    """Make an idle session run a hook, which shows its person a notice and starts no turn."""
    route = next((each for each in intake.routes if each.reaches_person), None)
    urgent = [each.seq for each in notices.waiting(office, row.id, "person") if each.wakes]
    if (
        route
        and urgent
        and sighting.activity == "idle"
        and notices.once(office, row.id, "knock", str(max(urgent)))
    ):
        # With a number, since a client may drop a text that reads like the last one.
        _carry(office, row, sighting, route, Parcel(f"{envelope.KNOCK} ({max(urgent)})"))


def count_wake(office: Office, session_id: str, waking: list[Pending]) -> None:
    for sender in {each.mail.sender for each in waking}:
        office.store.teams.note_wake(session_id, sender, office.now())


def _ring(office: Office, row: SessionRow, sighting: Sighting, route: Route) -> None:
    """A busy session's hooks carry its mail anyway."""
    if sighting.activity == "busy":
        return
    with office.store.transaction():
        rung_at = office.session(row.id).rung_at
        if rung_at and abs(office.now() - rung_at) < route.ring_again_s:
            return
        attempt = office.store.sessions.wake_attempt(row.id, sighting.process)
        if attempt and attempt.since < (sighting.activity_since or 0):
            office.store.sessions.note_wake_answered(row.id)  # it has taken a turn since
        office.store.sessions.set_rung(row.id, office.now())
        if not (attempt and attempt.failure):
            _note_attempt(office, sighting, None)
    _carry(office, row, sighting, route, Parcel())


def _carry(
    office: Office, row: SessionRow, sighting: Sighting, route: Route, parcel: Parcel
) -> None:
    senders = {office.address(mail.sender) for mail in parcel.mail}
    label = senders.pop() if len(senders) == 1 else "several" if senders else "peerpost"
    try:
        office.client(row.client).carry(sighting, route, parcel.text, label)
    except OSError as error:
        faults.record(office.folder, f"waking {row.id} by {route.name}", error)
        failure = one_line(f"{route.name}: {files.cause(error)}")
        with office.store.transaction():
            _note_attempt(office, sighting, failure)
            for token in parcel.tokens:
                if offer := office.store.offers.get(token):
                    proving.settle(office, offer, "lost", failure)


def _note_attempt(office: Office, sighting: Sighting, failure: str | None) -> None:
    office.store.sessions.note_wake_attempt(sighting.id, sighting.process, office.now(), failure)
