"""Which sessions run now, by the clients' own records.

Each use case begins with a scan of everyone, or with a look at the few that it concerns.
"""

from collections.abc import Collection, Iterable

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Origin, Sighting
from peerpost.core.errors import Refused
from peerpost.core.records import is_remote
from peerpost.core.text import storable
from peerpost.runtime import link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import surveying
from peerpost.sessions.looking import Look
from peerpost.store.rows import Listener, SessionRow


def scan(
    runtime: Runtime, depth: Depth = Depth.LIVE, only: Collection[str] | None = None
) -> Snapshot:
    """Survey the clients, or only some, and bring the store in line with what they show."""
    started_at = _begin(runtime)
    depth, surveys = surveying.reconcile(runtime, depth, only)

    def around(client: str, _origin: Origin) -> list[Sighting]:
        sightings = surveys[client].sightings if client in surveys else []
        return [each for each in sightings if each.state == "running"]

    live = surveying.running_in(surveys.values())
    problems = [problem for survey in surveys.values() for problem in survey.problems]
    is_whole = surveys.keys() == PACKAGES.keys()
    return Snapshot(started_at, depth if is_whole else 0, live, around, problems, {}, {})


def look_at(runtime: Runtime, session_ids: Iterable[str] = ()) -> Snapshot:
    """Bring the store in line with these sessions, at a cost that others hardly add to.

    The snapshot looks at any other session when it is asked about it. Until then, the store may be
    behind on that one: read its row with `row_of`.
    """
    started_at, look, wanted = _begin(runtime), Look(runtime), [*session_ids]
    # Only a deeper survey ends the state `unknown`, which a dying process can leave behind.
    rows = filter(None, (runtime.find_session(each) for each in wanted if not is_remote(each)))
    if clients := {row.client for row in rows if row.state == "unknown"} & PACKAGES.keys():
        surveying.reconcile(runtime, Depth.RECORDS, clients)
    look.take_in(wanted)
    return Snapshot(started_at, 0, look, look.around, (), {}, {})


def catch_up(runtime: Runtime, snapshot: Snapshot) -> Snapshot:
    """A snapshot by which the store knows every session that has begun, and every name given."""
    if not isinstance(snapshot.live, Look):
        return deepen(runtime, snapshot, Depth.LIVE)
    for client in PACKAGES:
        snapshot.live.catch_up(client)
    return snapshot


def _begin(runtime: Runtime) -> float:
    runtime.follow_store()
    link_process.keep_link(runtime)
    return runtime.now()


def deepen(runtime: Runtime, snapshot: Snapshot, depth: Depth) -> Snapshot:
    """That snapshot if it is deep enough, or else a new one."""
    return snapshot if snapshot.depth >= depth else scan(runtime, depth)


def row_of(runtime: Runtime, snapshot: Snapshot, session_id: str) -> SessionRow:
    """The session's row, read once the snapshot has looked at it."""
    snapshot.live.get(session_id)
    return runtime.session(session_id)


def showing(runtime: Runtime, snapshot: Snapshot, name: str) -> list[str]:
    """The running sessions whose client shows them under this name."""
    return [
        each
        for each in runtime.store.sessions.showing(storable(name))
        if (running := snapshot.live.get(each)) and running[0].display_name == name
    ]


def sighting_of(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Sighting | None:
    """The running process that gets the session's mail.

    Of several, it is one under the latest id, and of those the one whose courier came first.
    """
    running = snapshot.live.get(session_id, [])
    if len(running) > 1:
        latest = {s.process: s for s in running if s.client_id == running[0].client_id}
        served = (each.client_process for each in couriers(runtime, snapshot, session_id))
        return next((latest[process] for process in served if process in latest), running[0])
    return running[0] if running else None


def couriers(runtime: Runtime, snapshot: Snapshot, session_id: str) -> list[Listener]:
    """The session's working couriers. Each is checked once for a snapshot."""
    if session_id not in snapshot.couriers:
        snapshot.couriers[session_id] = listening.couriers(runtime, session_id)
    return snapshot.couriers[session_id]


def courier_of(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Listener | None:
    """The working courier of the process that gets the session's mail."""
    sighting = sighting_of(runtime, snapshot, session_id)
    process = sighting.process if sighting else None
    working = couriers(runtime, snapshot, session_id)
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
