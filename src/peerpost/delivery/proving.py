"""From what a transcript shows to `seen`, or to a repeat. Any process may collect proof."""

from peerpost.clients.protocol import Finding, Reading
from peerpost.core import states
from peerpost.core.states import UNRECORDED, OfferStatus, Whereabouts
from peerpost.delivery import transitions
from peerpost.host import processes
from peerpost.runtime.context import Office
from peerpost.sessions import presence
from peerpost.store.rows import Offer, SessionRow

_PARKED = "the client holds it; its person can accept it in that session's window"


def collect(office: Office, session_id: str) -> None:
    """The caller has scanned. What the processes did is noted before the transcript is read."""
    store, row = office.store, office.session(session_id)
    if not (offers := store.rows(Offer, "offers", session=session_id)):
        return
    whereabouts = {offer.token: _whereabouts(office, row, offer) for offer in offers}
    reading = Reading([], row.bookmark, readable=False)
    if transcript := presence.transcript_of(office, row):
        digests = {offer.token: offer.digest for offer in offers}
        reading = office.client(row.client).prove(transcript, row.bookmark, digests)

    def verdict(offer: Offer) -> tuple[OfferStatus, str] | None:
        age_s = _since(office, offer.offered_at)
        process = whereabouts[offer.token]
        return states.judge(
            offer.status, age_s, process, readable=reading.readable, fragile=offer.fragile
        )

    is_eventful = bool(reading.findings) or any(map(verdict, offers))
    if not is_eventful and reading.bookmark == row.bookmark:
        return
    with store.transaction() if is_eventful else store.unsynced_transaction():
        # If another process got in between, its reading stands and ours is done again later.
        current = (
            store.rows(Offer, "offers", session=session_id),
            office.session(session_id).bookmark,
        )
        if current != (offers, row.bookmark):
            return
        store.write("set_bookmark", id=session_id, bookmark=reading.bookmark)
        for finding in reading.findings:
            _apply(office, session_id, finding, reading.evidence)
        for token in whereabouts:
            if (offer := store.row(Offer, "offer", token=token)) and (judged := verdict(offer)):
                settle(office, offer, *judged)


def _since(office: Office, moment: float) -> float:
    """Seconds up to the last scan. A clock that was set back counts like one set forward."""
    ahead_s = moment - office.now()
    return ahead_s if ahead_s > 0 else office.scanned_at - moment


def _whereabouts(office: Office, row: SessionRow, offer: Offer) -> Whereabouts:
    running = office.live.get(row.id, [])
    sighting = next((each for each in running if offer.process in (None, each.process)), None)
    if sighting:
        since = sighting.activity_since or 0
        idle_for_s = _since(office, since) if sighting.activity == "idle" else None
        return Whereabouts(idle_for_s=idle_for_s, took_a_turn=since > offer.offered_at)
    if offer.process and processes.liveness(offer.process) == "stopped":
        return Whereabouts(ended=True)
    if row.state == "stopped" or running:
        return Whereabouts(left_for_s=_since(office, row.state_since))
    return Whereabouts()


def _apply(office: Office, session_id: str, finding: Finding, evidence: str) -> None:
    store, kind = office.store, finding.kind
    if finding.token:
        concerned = store.rows(Offer, "offer", token=finding.token)
    else:
        concerned = store.rows(Offer, "offers", session=session_id)
    for offer in concerned:
        status = offer.status
        if kind == "answered":
            _proven(office, offer, evidence)
        elif kind == "compacted" and status == "proven":
            settle(office, offer, "lost", "the session was compacted between two of its pages")
        elif kind == "dropped" and status not in ("proven", "lost"):
            settle(office, offer, "lost", "the conversation went on without it")
        elif kind in ("error", "escape"):
            store.write("cut_offer_short", token=offer.token, by=kind, at=office.now())
        elif kind == "recorded" and status in (*UNRECORDED, "unprovable"):
            settle(office, offer, "recorded")
        elif kind == "unclear" and status in UNRECORDED:
            settle(office, offer, "unprovable")
        elif kind == "accepted" and status in ("sent", "parked"):
            settle(office, offer, "accepted")
        elif kind == "parked" and status == "sent":
            settle(office, offer, "parked")


def settle(office: Office, offer: Offer, status: OfferStatus, reason: str | None = None) -> None:
    with office.store.transaction():
        # Calling it lost twice would take back the repeat that another process has made.
        current = office.store.row(Offer, "offer", token=offer.token)
        if current is None or current.status == status:
            return
        office.store.write("set_offer_status", token=offer.token, status=status)
        mail = office.mail(offer.delivery)
        if mail is None or mail.state not in states.ON_ITS_WAY:
            return
        if status == "lost":
            # The whole text must be in context at once, so a lost page starts it over.
            office.store.write("drop_earlier_pages", delivery=offer.delivery)
            transitions.move(office, offer.delivery, "queued", f"lost: {reason}")
        elif status == "parked":
            transitions.move(office, offer.delivery, "held", _PARKED)
        elif offer.status == "parked":
            transitions.move(office, offer.delivery, "offered", "released in the client")


def _proven(office: Office, offer: Offer, evidence: str) -> None:
    store = office.store
    is_whole = offer.start == 0 and offer.is_last
    if offer.status == "lost" and not is_whole:
        return
    store.write("set_offer_status", token=offer.token, status="proven")
    reached = 0
    for page in [offer] if is_whole else store.rows(Offer, "offers_of", delivery=offer.delivery):
        if page.start == reached and (is_whole or page.status == "proven"):
            reached = page.stop
            if page.is_last:
                _seen(office, offer, evidence)


def _seen(office: Office, offer: Offer, evidence: str) -> None:
    transitions.move(office, offer.delivery, "seen", evidence=evidence)
    if (mail := office.mail(offer.delivery)) and mail.awaited:
        office.store.write(
            "open_ask",
            delivery=mail.id,
            session=mail.recipient,
            process=offer.process,
            since=offer.offered_at,
            reminded=offer.reminded,
        )
