"""Moving one session's mail on: collect proof, decide on holds, and make the next offer."""

import time

from peerpost.clients.protocol import Depth, Intake, Route, Sighting
from peerpost.core import limits
from peerpost.delivery import follow_ups, offering, proving, upkeep
from peerpost.delivery.gating import Gate
from peerpost.delivery.offering import Parcel, Pending
from peerpost.host import files, processes
from peerpost.runtime import elsewhere, listening, notices
from peerpost.runtime.context import Office
from peerpost.sessions import presence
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
    courier = listening.courier_of(office, session_id)
    is_ours = courier is None or courier.process == processes.own_key()
    if gate.sighting and gate.intake.routes and is_ours and not row.archived:
        _push(office, row, gate.sighting, gate.intake, has_courier=courier is not None)


def tend_recipients(office: Office, message_id: str) -> None:
    for mail in office.store.rows(Mail, "deliveries_of", id=message_id):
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
        and not listening.courier_of(office, mail.recipient)
    ]


def hand_over(office: Office, message_id: str) -> None:
    """After a send: offer it to running sessions that have no courier to do so."""
    deadline = time.monotonic() + _LINGER_S
    presence.deepen(office, Depth.LIVE)
    while True:
        waiting = untended(office, office.store.rows(Mail, "deliveries_of", id=message_id))
        for mail in waiting:
            tend(office, mail.recipient)
        # An earlier offer may be in flight, and nobody else will come by to make this one.
        is_blocked = any(
            offer.status == "sent" and offer.delivery != mail.id
            for mail in waiting
            for offer in office.store.rows(Offer, "offers", session=mail.recipient)
        )
        if not is_blocked or time.monotonic() > deadline:
            return
        time.sleep(limits.FAST_POLL_S)
        presence.scan(office)


def wakers(office: Office, session_id: str, pending: list[Pending]) -> list[Pending]:
    """The mail that may start a turn now. Past the cap it waits, and goes in one batch."""
    wanting = [each for each in pending if each.wakes and not each.is_stalled]
    free = {
        s for s in {each.mail.sender for each in wanting} if not is_capped(office, session_id, s)
    }
    return [each for each in wanting if each.mail.sender in free or each.start]


def is_capped(office: Office, session_id: str, sender: str) -> bool:
    wakes = office.store.value("recent_wakes", session=session_id, sender=sender, now=office.now())
    return bool(wakes >= office.settings.wakes_per_minute)


def next_route(
    office: Office, row: SessionRow, intake: Intake, waking: list[Pending]
) -> Route | None:
    if not intake.routes:
        return None
    # What swallowed the last offer may have been the client's own refusal: try no way around it.
    losses = 0 if intake.rule == "unknown" else max((each.losses for each in waking), default=0)
    route = intake.routes[losses % len(intake.routes)]
    if not route.room and row.rung_at and office.now() - row.rung_at > route.ring_again_s:
        return next((other for other in intake.routes if other.room), route)
    return route


def _push(
    office: Office, row: SessionRow, sighting: Sighting, intake: Intake, *, has_courier: bool
) -> None:
    def plan() -> tuple[Route, list[Pending], list[Pending]] | None:
        backlog = offering.backlog(office, row.id, sighting.process)
        # With no courier, nobody would be there to make the next offer once a queue has drained.
        if any(has_courier or offer.status != "accepted" for offer in backlog.in_flight):
            return None
        waking = wakers(office, row.id, backlog.pending)
        if not waking and not any(notice.wakes for notice in notices.waiting(office, row.id)):
            return None
        route = next_route(office, row, intake, waking)
        if route is None or listening.listeners(office, row.id, "reader"):
            return None
        return route, waking, [each for each in backlog.pending if not each.is_stalled]

    if not (first_look := plan()):
        return
    if not first_look[0].room:
        _ring(office, row, sighting, first_look[0])
        return
    with office.store.transaction():
        if not (planned := plan()) or not planned[0].room:
            return
        route, waking, pending = planned
        parcel = offering.offer(office, row, route, sighting.process, pending)
        offering.note_hops(office, row.id, parcel)
        office.store.write("set_rung", id=row.id, at=None)
        if sighting.activity != "busy":
            count_wake(office, row.id, waking)
    _carry(office, row, sighting, route, parcel)


def count_wake(office: Office, session_id: str, waking: list[Pending]) -> None:
    for sender in {each.mail.sender for each in waking}:
        office.store.write("note_wake", session=session_id, sender=sender, now=office.now())


def _ring(office: Office, row: SessionRow, sighting: Sighting, route: Route) -> None:
    """A busy session's hooks carry its mail anyway."""
    if sighting.activity == "busy":
        return
    with office.store.transaction():
        rung_at = office.session(row.id).rung_at
        if rung_at and abs(office.now() - rung_at) < route.ring_again_s:
            return
        office.store.write("set_rung", id=row.id, at=office.now())
    _carry(office, row, sighting, route, Parcel())


def _carry(
    office: Office, row: SessionRow, sighting: Sighting, route: Route, parcel: Parcel
) -> None:
    senders = {office.address(mail.sender) for mail in parcel.mail}
    label = senders.pop() if len(senders) == 1 else "several" if senders else "peerpost"
    try:
        office.client(row.client).carry(sighting, route, parcel.text, label)
    except OSError as error:
        with office.store.transaction():
            notices.set_told(office, list(parcel.notices), None)
            for token in parcel.tokens:
                for offer in office.store.rows(Offer, "offer", token=token):
                    proving.settle(office, offer, "lost", f"{route.name}: {files.cause(error)}")
