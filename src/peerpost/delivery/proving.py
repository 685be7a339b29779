"""From what a transcript shows to `seen`, or to a repeat. Any process may collect proof.

The rules are in core/offers.py.
"""

from peerpost.clients.protocol import FrameEvent, ProofReport
from peerpost.core import limits, offers, states
from peerpost.core.offers import UNRECORDED, Whereabouts
from peerpost.delivery import transitions
from peerpost.host import processes
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, presence
from peerpost.store.rows import Offer, OpenTurn, SessionRow

_PARKED = "the client holds it; its person can accept it in that session's window"
# Nobody knows what a process did between two looks that lie far apart.
_LONGEST_REST_S = limits.LOSS_GRACE_S / 2
_SHORTEST_REST_S = 0.5


def collect(runtime: Runtime, snapshot: Snapshot, session_id: str) -> None:
    """What the processes did is noted before the transcript is read."""
    store, row = runtime.store, presence.row_of(runtime, snapshot, session_id)
    if not (made := store.offers.to(row.id)):
        return
    whereabouts = {offer.token: _whereabouts(runtime, snapshot, row, offer) for offer in made}
    reading = _read(runtime, row, row.bookmark, made)

    def observed(offer: Offer) -> offers.Observed | None:
        process = whereabouts[offer.token]
        # A worker that died before it wrote a transcript comes back with an empty conversation.
        is_blank = row.started_by and process.has_ended and not presence.transcript_of(runtime, row)
        event = offers.observed(
            offer.status,
            process,
            readable=bool(reading.readable or is_blank),
            fragile=offer.fragile,
        )
        return event if event and offers.after(offer.status, event) != offer.status else None

    resting = [
        each for each in made if _rest_is_news(runtime, snapshot, each, whereabouts[each.token])
    ]
    is_eventful = bool(reading.events) or any(map(observed, made))
    if not (is_eventful or resting) and reading.bookmark == row.bookmark:
        return
    gone = [each for each in made if observed(each) in ("ended", "unreadable")]
    heirs = {each.token: _session_that_got(runtime, each) for each in gone}
    with store.transaction() if is_eventful else store.unsynced_transaction():
        # If another process got in between, its reading stands and ours is done again later.
        current = store.offers.to(row.id), runtime.session(row.id).bookmark
        if current != (made, row.bookmark):
            return
        store.sessions.set_bookmark(row.id, reading.bookmark)
        for each in resting:
            rested_s = whereabouts[each.token].rested_s
            store.offers.note_rest(each.token, rested_s, snapshot.taken_at)
        for finding in reading.events:
            _apply(runtime, row.id, finding, reading.evidence)
        for token in whereabouts:
            if not ((offer := store.offers.get(token)) and (seen := observed(offer))):
                continue
            if not ((heir := heirs.get(token)) and _pass_on(runtime, offer, heir)):
                is_traceless = (offer.status, seen) == ("sent", "rested")
                is_screened = is_traceless and _is_screened(runtime, snapshot, row, offer)
                advance(runtime, offer, seen, may_be_refused=is_screened)


def _read(
    runtime: Runtime, row: SessionRow, bookmark: str | None, made: list[Offer]
) -> ProofReport:
    if not (transcript := presence.transcript_of(runtime, row)):
        return ProofReport([], bookmark, readable=False)
    digests = {offer.token: offer.digest for offer in made}
    return runtime.client(row.client).proof.prove(transcript, bookmark, digests)


def _whereabouts(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, offer: Offer
) -> Whereabouts:
    if offer.status not in UNRECORDED and not (offer.status == "recorded" and offer.fragile):
        return Whereabouts(rested_s=offer.rested_s)
    running = snapshot.live.get(row.id, [])
    if sighting := next((each for each in running if offer.process in (None, each.process)), None):
        since = sighting.activity_since or 0
        found = Whereabouts(
            is_idle=sighting.activity == "idle", took_a_turn=since > offer.offered_at
        )
        if (offer.looked_at or offer.offered_at) < since <= runtime.now():
            offer = offer._replace(
                rested_s=0, looked_at=since
            )  # it has stirred since the last look
        return found._replace(rested_s=_rest(runtime, snapshot, offer)) if found.is_idle else found
    if offer.process and runtime.life.of(offer.process) == "stopped":
        return Whereabouts(has_ended=True)
    if row.state == "stopped" or running:
        return Whereabouts(has_left=True, rested_s=_rest(runtime, snapshot, offer))
    return Whereabouts()


def _rest(runtime: Runtime, snapshot: Snapshot, offer: Offer) -> float:
    """The offer's rest so far, with the time since the last look if its process is resting now."""
    gap_s = abs(snapshot.taken_at - (offer.looked_at or offer.offered_at))
    if gap_s < _SHORTEST_REST_S or (offer.process and not processes.is_resting(offer.process)):
        return offer.rested_s
    return offer.rested_s + min(gap_s, _LONGEST_REST_S)


def _rest_is_news(runtime: Runtime, snapshot: Snapshot, offer: Offer, process: Whereabouts) -> bool:
    is_waiting = process.is_idle or process.has_left
    is_stale = abs(snapshot.taken_at - (offer.looked_at or offer.offered_at)) >= _SHORTEST_REST_S
    return process.rested_s != offer.rested_s or (
        is_waiting and is_stale and offer.status != "parked"
    )


def _is_screened(runtime: Runtime, snapshot: Snapshot, row: SessionRow, offer: Offer) -> bool:
    sighting = presence.sighting_of(runtime, snapshot, row.id)
    routes = health.access_of(runtime, snapshot, row, sighting).routes if sighting else ()
    return any(route.is_screened and route.name == offer.route for route in routes)


def _session_that_got(runtime: Runtime, offer: Offer) -> str | None:
    """A frame can wait in a client's queue while its window goes on to another session."""
    others = runtime.store.sessions.others_of_process(offer.process, offer.session)
    for other in others:
        if FrameEvent("recorded", offer.token) in _read(runtime, other, None, [offer]).events:
            return other.id
    return None


def _pass_on(runtime: Runtime, offer: Offer, heir: str) -> bool:
    """Put on record that another session has the frame. It is proven there."""
    mail = runtime.mail(offer.delivery)
    if not (mail and transitions.readdress(runtime, mail, heir)):
        return False
    runtime.store.offers.move(offer.token, heir)
    listening.ring(runtime, heir)
    return True


def _apply(runtime: Runtime, session_id: str, finding: FrameEvent, evidence: str) -> None:
    store, kind = runtime.store, finding.kind
    if kind == "compacted":
        store.sessions.set_guided(session_id, None)
    concerned = [store.offers.get(finding.token)] if finding.token else store.offers.to(session_id)
    for offer in filter(None, concerned):
        if kind == "answered":
            _proven(runtime, offer, evidence)
        elif kind in ("error", "escape"):
            store.offers.cut_short(offer.token, kind, runtime.now())
        else:
            advance(runtime, offer, kind)
        if kind == "accepted":
            store.offers.clear_refusals(session_id)


def advance(
    runtime: Runtime, offer: Offer, event: offers.Event, *, may_be_refused: bool = False
) -> None:
    if (status := offers.after(offer.status, event)) != offer.status:
        settle(runtime, offer, status, offers.REASONS.get(event), may_be_refused=may_be_refused)


def settle(
    runtime: Runtime,
    offer: Offer,
    status: offers.Status,
    reason: str | None = None,
    *,
    may_be_refused: bool = False,
) -> None:
    """Give the offer a new status, and its delivery the state that follows from that."""
    store = runtime.store
    with store.transaction():
        # Calling it lost twice would take back the repeat that another process has made.
        current = store.offers.get(offer.token)
        if current is None or current.status == status:
            return
        store.offers.set_status(offer.token, status, may_be_refused)
        if offer.notice and status == "unprovable":
            store.notices.set_told(offer.notice, runtime.now())
        mail = runtime.mail(offer.delivery)
        if mail is None or mail.state not in states.ON_ITS_WAY:
            return
        if status == "lost":
            # The whole text must be in context at once, so a lost page starts it over.
            store.offers.drop_earlier_pages(mail.id)
            transitions.move(runtime, mail.id, "queued", f"lost: {reason}")
        elif status == "parked":
            transitions.move(runtime, mail.id, "held", _PARKED)
        elif offer.status == "parked":
            transitions.move(runtime, mail.id, "offered", "released in the client")


def _proven(runtime: Runtime, offer: Offer, evidence: str) -> None:
    store = runtime.store
    if offer.notice:
        store.notices.set_told(offer.notice, runtime.now())
        return
    is_whole = offer.start == 0 and offer.is_last
    if offer.status == "lost" and not is_whole:
        return
    store.offers.set_status(token=offer.token, status="proven", may_be_refused=False)
    reached = 0
    for page in [offer] if is_whole else store.offers.of(offer.delivery):
        if page.start == reached and (is_whole or page.status == "proven"):
            reached = page.stop
            if page.is_last:
                _seen(runtime, offer, evidence)


def _seen(runtime: Runtime, offer: Offer, evidence: str) -> None:
    if not (mail := runtime.mail(offer.delivery)):
        return
    transitions.move(runtime, mail.id, "seen", evidence=evidence)
    if offer.has_guide:
        runtime.store.sessions.set_guided(offer.session, offer.process)
    if mail.awaited or offer.began_turn:
        turn = OpenTurn(
            mail.id,
            mail.recipient,
            offer.process,
            offer.offered_at,
            offer.reminded,
            offer.began_turn,
        )
        runtime.store.tasks.open_turn(turn)
