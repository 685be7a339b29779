"""Which sessions run now, by the clients' own records.

Each use case begins with a scan. It writes only when something has changed.
"""

from collections.abc import Collection, Iterable
from itertools import chain

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Problem
from peerpost.core.text import storable
from peerpost.host import processes
from peerpost.runtime import faults, link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import conversations, naming, reconciling
from peerpost.store.rows import Listener, SessionRow


def scan(
    runtime: Runtime, depth: Depth = Depth.LIVE, only: Collection[str] | None = None
) -> Snapshot:
    """Survey the clients, or only some, and bring the store in line with what they show."""
    runtime.follow_store()
    link_process.keep_link(runtime)
    started_at = runtime.now()
    surveys = {
        name: survey_of(runtime, name, depth) for name in (PACKAGES if only is None else only)
    }
    for client, survey in surveys.items():
        reconciling.note_continuations(runtime, client, survey)
        survey.sightings = conversations.attach(runtime, survey.sightings)
    sightings = [each for survey in surveys.values() for each in survey.sightings]
    has_claims = any(
        naming.is_new(runtime, s.id, given_name) for s in sightings for given_name in s.given_names
    )
    if has_claims and (depth == Depth.LIVE or only is not None):
        # Whether the name's holder runs must be known for certain.
        return scan(runtime, max(depth, Depth.RECORDS))
    foreign = _record(runtime, surveys, depth, has_claims=has_claims)
    running = {
        name: [
            each
            for each in survey.sightings
            if each.state == "running" and (name, each.id) not in foreign
        ]
        for name, survey in surveys.items()
    }
    live: dict[str, list[Sighting]] = {}
    for sighting in chain(*running.values()):
        live.setdefault(sighting.id, []).append(sighting)
    problems = [problem for survey in surveys.values() for problem in survey.problems]
    return Snapshot(started_at, depth if only is None else 0, running, live, problems, {})


def _record(
    runtime: Runtime, surveys: dict[str, Survey], depth: Depth, *, has_claims: bool
) -> set[tuple[str, str]]:
    """Gives the (client, id) of each sighting whose id belongs to another client's session."""
    foreign: set[tuple[str, str]] = set()
    news = {
        name: reconciling.news_in(runtime, name, survey, depth) for name, survey in surveys.items()
    }
    if not (has_claims or any(news.values()) or any(s.memos for s in surveys.values())):
        return foreign
    with runtime.store.transaction():
        for client, survey in surveys.items():
            # A successor finds its predecessor by the process that they shared, so it goes last.
            for sighting in sorted(news[client], key=lambda each: each.after_clear):
                if reconciling.record(runtime, client, sighting).client != client:
                    foreign.add((client, sighting.id))
            for kind, key, value in survey.memos:
                runtime.store.upkeep.set_memo(
                    client=client, kind=kind, key=storable(key), value=value
                )
        reconciling.claim_names(runtime, [*chain(*(s.sightings for s in surveys.values()))])
    return foreign


def look_at(runtime: Runtime, session_ids: Iterable[str]) -> Snapshot:
    """A snapshot that is true of these sessions, for one who looks at them again and again."""
    return scan(
        runtime, only={runtime.session(each).client for each in session_ids} & PACKAGES.keys()
    )


def deepen(runtime: Runtime, snapshot: Snapshot, depth: Depth) -> Snapshot:
    """That snapshot if it is deep enough, or else a new one."""
    return snapshot if snapshot.depth >= depth else scan(runtime, depth)


def survey_of(runtime: Runtime, client: str, depth: Depth) -> Survey:
    try:
        return runtime.client(client).survey(depth)
    except PeerpostError:
        raise
    except Exception as error:  # one client's records must not hide the others' sessions
        survey, cause = Survey(), faults.record(runtime.folder, f"listing {client}", error)
        survey.problems.append(Problem(client, f"Its records cannot be read: {cause}"))
        survey.doubtful_pids = processes.pids()
        return survey


def sighting_of(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Sighting | None:
    """The running process that gets the session's mail.

    Of several, it is one under the latest id, and of those the one whose courier came first.
    """
    running = snapshot.live.get(session_id, [])
    if len(running) > 1:
        latest = {s.process: s for s in running if s.client_id == running[0].client_id}
        served = (each.client_process for each in listening.couriers(runtime, session_id))
        return next((latest[process] for process in served if process in latest), running[0])
    return running[0] if running else None


def courier_of(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Listener | None:
    """The working courier of the process that gets the session's mail."""
    sighting = sighting_of(runtime, snapshot, session_id)
    process = sighting.process if sighting else None
    working = listening.couriers(runtime, session_id)
    return next((c for c in working if not process or c.client_process in (None, process)), None)


def forget(runtime: Runtime, row: SessionRow) -> None:
    """Take a session whose state is unknown as stopped, until it shows life."""
    if row.state == "running":
        raise Refused(
            "not-allowed",
            f"{runtime.address(row.id)} is running. Only an unknown session can be forgotten.",
        )
    if row.state == "unknown":
        now = runtime.now()
        forgotten = row._replace(state="stopped", state_since=now, forgotten_at=now)
        runtime.store.sessions.update(forgotten)


def transcript_of(runtime: Runtime, row: SessionRow) -> str | None:
    """The transcript of the present id or, until the client has written that, of the one before."""
    if row.client not in PACKAGES:
        return None
    locate = runtime.client(row.client).discovery.locate
    found = locate(row.present_id, row.root, row.transcript)
    if found or not row.client_id:
        return found
    earlier = [*runtime.store.sessions.ids_of(row.id), row.id]
    return next(filter(None, (locate(each, row.root, None) for each in earlier)), None)
