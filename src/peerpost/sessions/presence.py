"""Which sessions run now, by the clients' own records.

Each use case begins with a scan. It writes only when something has changed.
"""

from itertools import chain

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Problem
from peerpost.core.text import storable
from peerpost.host import processes
from peerpost.runtime import elsewhere, faults, listening
from peerpost.runtime.context import Office
from peerpost.sessions import conversations, naming, reconciling
from peerpost.store.rows import Listener, SessionRow


def scan(office: Office, depth: Depth = Depth.LIVE, only: str | None = None) -> None:
    office.follow_store()
    elsewhere.keep_link(office)
    started_at = office.now()
    surveys = {name: survey_of(office, name, depth) for name in ([only] if only else PACKAGES)}
    for client, survey in surveys.items():
        reconciling.note_continuations(office, client, survey)
        survey.sightings = conversations.attach(office, survey.sightings)
    sightings = [each for survey in surveys.values() for each in survey.sightings]
    has_claims = any(naming.is_new(office, s.id, giving) for s in sightings for giving in s.givings)
    if has_claims and (depth == Depth.LIVE or only):
        # Whether the name's holder runs must be known for certain.
        scan(office, max(depth, Depth.RECORDS))
        return
    office.live, office.intakes = {}, {}
    office.running = {
        name: [each for each in survey.sightings if each.state == "running"]
        for name, survey in surveys.items()
    }
    for sighting in chain(*office.running.values()):
        office.live.setdefault(sighting.id, []).append(sighting)
    office.problems = [problem for survey in surveys.values() for problem in survey.problems]
    office.scanned_at, office.scanned_depth = started_at, 0 if only else depth
    news = {
        name: reconciling.news_in(office, name, survey, depth) for name, survey in surveys.items()
    }
    if not (has_claims or any(news.values()) or any(s.memos for s in surveys.values())):
        return
    with office.store.transaction():
        for client, survey in surveys.items():
            # A successor finds its predecessor by the process that they shared, so it goes last.
            for sighting in sorted(news[client], key=lambda each: each.after_clear):
                reconciling.record(office, client, sighting)
            for kind, key, value in survey.memos:
                office.store.upkeep.set_memo(
                    client=client, kind=kind, key=storable(key), value=value
                )
        reconciling.claim_names(office, sightings)


def deepen(office: Office, depth: Depth) -> None:
    if office.scanned_depth < depth:
        scan(office, depth)


def survey_of(office: Office, client: str, depth: Depth) -> Survey:
    try:
        return office.client(client).survey(depth)
    except PeerpostError:
        raise
    except Exception as error:  # one client's records must not hide the others' sessions
        survey, cause = Survey(), faults.record(office.folder, f"listing {client}", error)
        survey.problems.append(Problem(client, f"Its records cannot be read: {cause}"))
        survey.doubtful_pids = processes.pids()
        return survey


def sighting_of(office: Office, session_id: str) -> Sighting | None:
    """The running process that gets the session's mail, as of the last scan.

    Of several, it is one under the latest id, and of those the one whose courier came first.
    """
    running = office.live.get(session_id, [])
    if len(running) > 1:
        latest = {s.process: s for s in running if s.client_id == running[0].client_id}
        served = (each.client_process for each in listening.couriers(office, session_id))
        return next((latest[process] for process in served if process in latest), running[0])
    return running[0] if running else None


def courier_of(office: Office, session_id: str) -> Listener | None:
    """The working courier of the process that gets the session's mail."""
    sighting = sighting_of(office, session_id)
    process = sighting.process if sighting else None
    working = listening.couriers(office, session_id)
    return next((c for c in working if not process or c.client_process in (None, process)), None)


def forget(office: Office, row: SessionRow) -> None:
    """Take a session whose state is unknown as stopped, until it shows life."""
    if row.state == "running":
        raise Refused(
            "not-allowed",
            f"{office.address(row.id)} is running. Only an unknown session can be forgotten.",
        )
    if row.state == "unknown":
        now = office.now()
        forgotten = row._replace(state="stopped", state_since=now, forgotten_at=now)
        office.store.sessions.update(forgotten)


def transcript_of(office: Office, row: SessionRow) -> str | None:
    """The transcript of the present id or, until the client has written that, of the one before."""
    if row.client not in PACKAGES:
        return None
    locate = office.client(row.client).locate
    found = locate(row.present_id, row.root, row.transcript)
    if found or not row.client_id:
        return found
    earlier = [*office.store.sessions.ids_of(row.id), row.id]
    return next(filter(None, (locate(each, row.root, None) for each in earlier)), None)
