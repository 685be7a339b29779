"""Surveying the clients, and recording what is new. It writes only when something has changed."""

from collections.abc import Collection, Iterable
from itertools import chain

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core.errors import PeerpostError
from peerpost.core.records import Problem
from peerpost.core.text import storable
from peerpost.host import processes
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.sessions import conversations, naming, reconciling


def reconcile(
    runtime: Runtime, depth: Depth, only: Collection[str] | None
) -> tuple[Depth, dict[str, Survey]]:
    """Survey the clients, or only some, and bring the store in line with what they show.

    A new name takes a deeper survey of them all, so the depth is given with the surveys.
    """
    depth, surveys, has_renamed = _reconcile_once(runtime, depth, only)
    if has_renamed:
        # A faster process may have recorded a later name, and would not read that record again.
        depth, surveys, _ = _reconcile_once(runtime, depth, only)
    return depth, surveys


def _reconcile_once(
    runtime: Runtime, depth: Depth, only: Collection[str] | None
) -> tuple[Depth, dict[str, Survey], bool]:
    surveys = {
        name: survey_of(runtime, name, depth) for name in (PACKAGES if only is None else only)
    }
    for client, survey in surveys.items():
        reconciling.note_continuations(runtime, client, survey)
        survey.sightings = conversations.attach(runtime, survey.sightings)
    is_named = any(has_claims(runtime, survey.sightings) for survey in surveys.values())
    if is_named and (depth == Depth.LIVE or only is not None):
        # Whether the name's holder runs must be known for certain.
        return _reconcile_once(runtime, max(depth, Depth.RECORDS), None)
    foreign, has_renamed = _record(runtime, surveys, depth, is_named=is_named)
    for client, session_id in foreign:
        survey = surveys[client]
        survey.sightings = [each for each in survey.sightings if each.id != session_id]
    return depth, surveys, has_renamed


def has_claims(runtime: Runtime, sightings: Iterable[Sighting]) -> bool:
    """Whether they show a name that is still to be decided."""
    return any(naming.is_new(runtime, s.id, name) for s in sightings for name in s.given_names)


def _record(
    runtime: Runtime, surveys: dict[str, Survey], depth: Depth, *, is_named: bool
) -> tuple[set[tuple[str, str]], bool]:
    """Gives the (client, id) of each sighting whose id belongs to another client's session, and
    whether it wrote over a name that a session was shown under.
    """
    foreign: set[tuple[str, str]] = set()
    has_renamed = False
    unstopped_of = runtime.store.sessions.unstopped_of
    news = {
        name: reconciling.news_in(runtime, unstopped_of(name), survey, depth)
        for name, survey in surveys.items()
    }
    if not (is_named or any(news.values()) or any(s.memos for s in surveys.values())):
        return foreign, has_renamed
    with runtime.store.transaction():
        for client, survey in surveys.items():
            # A successor finds its predecessor by the process that they shared, so it goes last.
            for sighting in sorted(news[client], key=lambda each: each.after_clear):
                has_renamed |= reconciling.is_renamed(runtime, sighting)
                if reconciling.record(runtime, client, sighting).client != client:
                    foreign.add((client, sighting.id))
            for kind, key, value in survey.memos:
                runtime.store.upkeep.set_memo(
                    client=client, kind=kind, key=storable(key), value=value
                )
        reconciling.claim_names(runtime, [*chain(*(s.sightings for s in surveys.values()))])
    return foreign, has_renamed


def survey_of(
    runtime: Runtime, client: str, depth: Depth, sources: Collection[str] | None = None
) -> Survey:
    """Ask a client for its sessions, or for those in some of its sources."""
    try:
        if sources is not None:
            return runtime.client(client).discovery.survey_some(sources)
        return runtime.client(client).survey(depth)
    except PeerpostError:
        raise
    except Exception as error:  # one client's records must not hide the others' sessions
        survey, cause = Survey(), faults.record(runtime.folder, f"listing {client}", error)
        survey.problems.append(Problem(client, f"Its records cannot be read: {cause}"))
        survey.doubtful_pids = processes.pids()
        return survey


def running_in(surveys: Iterable[Survey]) -> dict[str, list[Sighting]]:
    """By session, a sighting for each process that has it open."""
    live: dict[str, list[Sighting]] = {}
    for sighting in chain.from_iterable(survey.sightings for survey in surveys):
        if sighting.state == "running":
            live.setdefault(sighting.id, []).append(sighting)
    return live
