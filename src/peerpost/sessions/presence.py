"""Which sessions run now, by the clients' own records.

Each use case begins with a scan. It writes only when something has changed.
"""

import os
from collections.abc import Iterable
from itertools import chain

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core.errors import PeerpostError
from peerpost.core.records import MAILBOX, Problem
from peerpost.core.text import storable
from peerpost.host import changes, processes
from peerpost.runtime import elsewhere, listening
from peerpost.runtime.context import Office
from peerpost.sessions import naming, reconciling
from peerpost.store.rows import SessionRow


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
    news = {
        name: reconciling.news_in(office, name, survey, depth) for name, survey in surveys.items()
    }
    if not (has_claims or any(news.values()) or any(s.memos for s in surveys.values())):
        if office.scanned_depth == Depth.LIVE and not office.problems:
            office.basis = _basis(office, surveys.values())
        return
    with office.store.transaction():
        for client, survey in surveys.items():
            # A successor finds its predecessor by the process that they shared, so it goes last.
            for sighting in sorted(news[client], key=lambda each: each.after_clear):
                reconciling.record(office, client, sighting)
            for kind, key, value in survey.memos:
                office.store.write(
                    "set_memo", client=client, kind=kind, key=storable(key), value=value
                )
        reconciling.claim_names(office, sightings)


def glance(office: Office) -> None:
    """Scan, unless nothing that the last scan read has changed. It checks no process."""
    started_at = office.now()
    ((has_hub, *known),) = office.store.tuples("roster_outline")
    if office.basis_state and office.basis_state[0] == known and office.basis_state[1].holds():
        if has_hub:
            elsewhere.keep_link(office)
        office.scanned_at, office.scanned_depth, office.intakes = started_at, Depth.NAMES, {}
        return
    basis = changes.Basis()
    scan(office)
    if office.basis:
        basis.add(*changes.witnesses(office.basis))
        office.basis_state = known, basis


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
