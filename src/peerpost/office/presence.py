"""Bringing the store in line with what the clients' own records say.

Each use case begins with a scan. It writes only when something has changed.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core import limits, names
from peerpost.core.errors import PeerpostError
from peerpost.core.records import MAILBOX, Problem
from peerpost.core.text import storable
from peerpost.host import changes, processes
from peerpost.office import elsewhere, listening, naming
from peerpost.office.context import Office
from peerpost.store.rows import SessionRow

_PRECEDENCE = ("stopped", "unknown", "running")
_FACTS = ("root", "cwd", "surface", "transcript", "display_name", "title", "archived", "process")


def scan(office: Office, depth: Depth = Depth.LIVE, only: str | None = None) -> None:
    elsewhere.keep_link(office)
    started_at = office.now()
    surveys = {name: _survey(office, name, depth) for name in ([only] if only else PACKAGES)}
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
    office.basis = office.basis_state = None
    news = {name: _changes(office, name, survey, depth) for name, survey in surveys.items()}
    if not (has_claims or any(news.values()) or any(s.memos for s in surveys.values())):
        if office.scanned_depth == Depth.LIVE and not office.problems:
            office.basis = _basis(office, surveys.values())
        return
    with office.store.transaction():
        for client, survey in surveys.items():
            # A successor finds its predecessor by the process that they shared, so it goes last.
            for sighting in sorted(news[client], key=lambda each: each.after_clear):
                record(office, client, sighting)
            for kind, key, value in survey.memos:
                office.store.write(
                    "set_memo", client=client, kind=kind, key=storable(key), value=value
                )
        _claim_names(office, sightings)


def glance(office: Office) -> None:
    """Scan, unless nothing that the last scan read has changed. It checks no process."""
    began_ns, started_at = time.time_ns(), office.now()
    ((has_hub, *known),) = office.store.tuples("roster_outline")
    if office.basis and office.basis_state == (known, changes.stamps(office.basis)):
        if has_hub:
            elsewhere.keep_link(office)
        office.scanned_at, office.scanned_depth, office.intakes = started_at, Depth.NAMES, {}
        return
    scan(office)
    office.basis = office.basis and changes.witnesses(office.basis)
    stamps = changes.stamps(office.basis or ())
    if all(changes.was_at_rest(stamp, began_ns) for stamp in stamps):
        office.basis_state = known, stamps


def deepen(office: Office, depth: Depth) -> None:
    if office.scanned_depth >= depth:
        return
    if depth == Depth.NAMES:
        glance(office)
    else:
        scan(office, depth)


def still_runs(office: Office, row: SessionRow) -> bool:
    """Whether what the last scan found of a session holds, though that scan was a glance."""
    if row.client == MAILBOX or office.scanned_depth > Depth.NAMES:
        return listening.state_of(office, row) == "running"
    keys = [each.process for each in office.live.get(row.id, [])]
    is_listed = listening.state_of(office, row) == "running" and bool(keys)
    return is_listed and all(key and processes.is_awake(key) for key in keys)


def _basis(office: Office, surveys: Iterable[Survey]) -> list[str] | None:
    paths = [os.path.expanduser("~"), office.settings_path]
    for survey in surveys:
        if survey.basis is None:
            return None
        paths += survey.basis
    return paths


def _survey(office: Office, client: str, depth: Depth) -> Survey:
    try:
        return office.client(client).survey(depth)
    except PeerpostError:
        raise
    except Exception as error:  # one client's records must not hide the others' sessions
        survey = Survey()
        survey.problems.append(Problem(client, f"Its records cannot be read: {error!r}"))
        survey.doubtful_pids = processes.pids()
        return survey


def _changes(office: Office, client: str, survey: Survey, depth: Depth) -> list[Sighting]:
    rows = office.store.tuples("live_sessions", client=client)
    if depth == Depth.LIVE and office.reconciled.get(client) == (rows, survey.sightings):
        return []
    merged: dict[str, Sighting] = {}
    for sighting in survey.sightings:
        merged[sighting.id] = _merge(merged.get(sighting.id, sighting), sighting)
    known = {row[0]: SessionRow(*row) for row in rows}
    are_all_listed = known.keys() == merged.keys()
    for row in known.values():
        if row.id not in merged or merged[row.id].state == "stopped":
            state = _state_if_unlisted(office, row, survey, depth)
            merged[row.id] = merged.get(row.id, Sighting(row.id, state))._replace(state=state)
    news = [
        sighting
        for sighting in merged.values()
        if _is_news(office, known.get(sighting.id) or office.find_session(sighting.id), sighting)
    ]
    office.reconciled[client] = (rows, survey.sightings) if are_all_listed and not news else None
    return news


def _merge(first: Sighting, second: Sighting) -> Sighting:
    """The livelier record speaks first, and the other fills its gaps."""
    if _PRECEDENCE.index(second.state) > _PRECEDENCE.index(first.state):
        first, second = second, first
    gaps = {fact: getattr(second, fact) for fact in _FACTS if getattr(first, fact) is None}
    return first._replace(**gaps, aliases=[*first.aliases, *second.aliases])


def _state_if_unlisted(
    office: Office, row: SessionRow, survey: Survey, depth: Depth
) -> processes.Liveness:
    if row.state == "unknown" and depth == Depth.LIVE:
        return "unknown"
    state = processes.liveness(row.process) if row.process else "stopped"
    if state == "unknown" and depth == Depth.LIVE:
        return state
    if state != "running" or not row.process:
        return "stopped"
    if processes.pid_of(row.process) in survey.doubtful_pids:
        return "unknown"
    # A hook can announce a session before the client has written its record.
    is_starting = row.state == "running" and office.now() - row.state_since < limits.RECORDS_LAG_S
    has_moved_on = any(
        other.process == row.process
        and (office.find_session(other.id) or row).state_since >= row.state_since
        for other in survey.sightings
    )
    return "running" if is_starting and not has_moved_on else "stopped"


def _updated(row: SessionRow, sighting: Sighting, now: float) -> SessionRow:
    facts = {fact: value for fact in _FACTS if (value := getattr(sighting, fact)) is not None}
    facts |= {fact: storable(value) for fact, value in facts.items() if isinstance(value, str)}
    return row._replace(
        **facts,
        state=sighting.state,
        state_since=row.state_since if sighting.state == row.state else now,
        active_at=max(row.active_at, sighting.active_at or 0),
    )


def _is_news(office: Office, row: SessionRow | None, sighting: Sighting) -> bool:
    if row is None or sighting.aliases:
        return True
    if sighting.after_clear and not office.store.values("predecessors", id=row.id):
        return True
    updated = _updated(row, sighting, office.now())
    is_staler = updated.active_at - row.active_at > limits.MINUTE_S
    return is_staler or updated._replace(active_at=row.active_at) != row


def record(office: Office, client: str, sighting: Sighting) -> SessionRow:
    store = office.store
    with store.transaction():
        before = office.find_session(sighting.id) or _register(office, client, sighting)
        if before.client != client:
            return before
        row = _updated(before, sighting, office.now())
        store.write("update_session", **row._asdict())
        if row.root:
            store.write("add_root", client=client, path=row.root)
        shown = [row.display_name] if sighting.display_name and sighting.name_is_generated else []
        for name in (*shown, *sighting.former_generated_names):
            store.write("add_generated_name", name=name, session=row.id)
        for alias in sighting.aliases:
            store.write("add_alias", alias=alias, session=row.id)
        if sighting.after_clear:
            naming.succeed(office, row)
        if row.state != before.state:
            listening.ring(office, *store.values("watchers_of", session=row.id))
    return office.session(sighting.id)


def _register(office: Office, client: str, sighting: Sighting) -> SessionRow:
    folder = os.path.basename((sighting.cwd or client).replace("\\", "/").rstrip("/"))
    attempt = 0
    while office.store.values(
        "session_by_handle", handle=(handle := names.handle(folder, sighting.id, attempt))
    ):
        attempt += 1
    is_past = sighting.state == "stopped" and sighting.active_at
    at = sighting.active_at if is_past else office.now()
    office.store.write(
        "add_session", id=sighting.id, client=client, handle=handle, state=sighting.state, at=at
    )
    return office.session(sighting.id)


def _claim_names(office: Office, sightings: list[Sighting]) -> None:
    """Oldest first, as they happened; but of names that are merely found, the newest wins."""
    givings = [(sighting.id, giving) for sighting in sightings for giving in sighting.givings]
    sightings_of = Counter(giving for _, giving in set(givings) if giving.kind == "found")
    givings.sort(key=lambda each: (1, -each[1].at) if each[1].kind == "found" else (0, each[1].at))
    for session_id, giving in givings:
        if naming.is_new(office, session_id, giving):
            is_shared = sightings_of[giving] > 1
            naming.claim(
                office, session_id, giving._replace(kind="inherited") if is_shared else giving
            )


def sighting_of(office: Office, session_id: str) -> Sighting | None:
    """The running process that delivers for the session, as of the last scan."""
    running = office.live.get(session_id, [])
    if len(running) > 1 and (courier := listening.courier_of(office, session_id)):
        running = [each for each in running if each.process == courier.client_process] or running
    return running[0] if running else None


def transcript_of(office: Office, row: SessionRow) -> str | None:
    if row.client not in PACKAGES:
        return None
    return office.client(row.client).locate(row.id, row.root, row.transcript)
