"""Bringing the store's sessions and names in line with what a survey has sighted."""

import os
from collections import Counter
from typing import Any

from peerpost.clients.protocol import Depth, Sighting, Survey
from peerpost.core import limits, names
from peerpost.core.text import storable
from peerpost.host import files, processes
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import conversations, naming
from peerpost.store.rows import SessionRow

_PRECEDENCE = ("stopped", "unknown", "running")
_FACTS = ("root", "cwd", "surface", "transcript", "display_name", "title", "archived", "process")


def note_continuations(runtime: Runtime, client: str, survey: Survey) -> None:
    sighted = {each.id: each for each in survey.sightings}
    for earlier, later in survey.continuations:
        if conversations.is_joined(runtime, earlier, later):
            continue
        known = sighted.get(earlier) or sighted.get(later) or Sighting(earlier, "stopped")
        with runtime.store.transaction():
            first, second = (
                runtime.find_session(each) or _register(runtime, client, known._replace(id=each))
                for each in (earlier, later)
            )
            conversations.join(runtime, first, second)


def news_in(
    runtime: Runtime, unstopped: list[SessionRow], survey: Survey, depth: Depth
) -> list[Sighting]:
    """What the store lacks. The survey would have sighted each of `unstopped` that still runs."""
    merged: dict[str, Sighting] = {}
    for sighting in filter(None, (_as_it_counts(runtime, each) for each in survey.sightings)):
        earlier = merged.get(sighting.id)
        merged[sighting.id] = _merge(earlier, sighting) if earlier else sighting
    known = {row.id: row for row in unstopped}
    for row in known.values():
        if row.id not in merged or merged[row.id].state == "stopped":
            state = _state_if_unlisted(runtime, row, survey, depth)
            merged[row.id] = merged.get(row.id, Sighting(row.id, state))._replace(state=state)
    return [
        sighting
        for sighting in merged.values()
        if _is_news(runtime, known.get(sighting.id) or runtime.find_session(sighting.id), sighting)
    ]


def _as_it_counts(runtime: Runtime, sighting: Sighting) -> Sighting | None:
    """None for a record that is out of date. A forgotten session stays stopped until it stirs."""
    if sighting.state == "running" or not (row := runtime.find_session(sighting.id)):
        return sighting
    if sighting.state == "stopped":
        return None if conversations.is_superseded(row, sighting) else sighting
    is_forgotten = row.forgotten_at and (sighting.active_at or 0) <= row.forgotten_at
    return sighting._replace(state="stopped") if is_forgotten else sighting


def _merge(first: Sighting, second: Sighting) -> Sighting:
    """The livelier record speaks first, and the other fills its gaps."""
    if _PRECEDENCE.index(second.state) > _PRECEDENCE.index(first.state):
        first, second = second, first
    elif first.state == second.state == "stopped" and first.root != second.root and second.root:
        first, second = sorted((first, second), key=_standing, reverse=True)
    if first.client_id != second.client_id:
        return first
    gaps = {fact: getattr(second, fact) for fact in _FACTS if getattr(first, fact) is None}
    return first._replace(**gaps, aliases=[*first.aliases, *second.aliases])


def _standing(sighting: Sighting) -> tuple[int, int]:
    return conversations.standing(sighting.transcript)


def _state_if_unlisted(
    runtime: Runtime, row: SessionRow, survey: Survey, depth: Depth
) -> processes.Liveness:
    if row.state == "unknown" and depth == Depth.LIVE:
        return "unknown"
    state = runtime.life.of(row.process) if row.process else "stopped"
    if state == "unknown" and depth == Depth.LIVE:
        return state
    if state != "running" or not row.process:
        return "stopped"
    if processes.local_pid(row.process) in survey.doubtful_pids:
        return "unknown"
    # A hook can announce a session before the client has written its record.
    is_new = row.ending == "starting" or runtime.now() - row.state_since < limits.RECORDS_LAG_S
    is_starting = row.state == "running" and is_new
    has_moved_on = any(
        other.process == row.process
        and (runtime.find_session(other.id) or row).state_since >= row.state_since
        for other in survey.sightings
    )
    return "running" if is_starting and not has_moved_on else "stopped"


def _changes(row: SessionRow, sighting: Sighting) -> dict[str, Any]:
    """The fields in which the row is behind the sighting, but for its times."""
    facts = {fact: value for fact in _FACTS if (value := getattr(sighting, fact)) is not None}
    facts["state"] = sighting.state
    if sighting.cwd is not None:
        facts["cwd"] = files.plain(sighting.cwd)
    if sighting.state == "running":
        # After a step back to its first id, the row must still show that there are others.
        facts["client_id"] = sighting.client_id or (row.client_id and row.id)
        facts["forgotten_at"] = None
    return {
        fact: stored
        for fact, value in facts.items()
        if value != (known := getattr(row, fact))
        and (stored := storable(value) if isinstance(value, str) else value) != known
    }


def _updated(row: SessionRow, sighting: Sighting, now: float) -> SessionRow:
    return row._replace(
        **_changes(row, sighting),
        state_since=row.state_since if sighting.state == row.state else now,
        active_at=max(row.active_at, sighting.active_at or 0),
    )


def _is_news(runtime: Runtime, row: SessionRow | None, sighting: Sighting) -> bool:
    if row is None or sighting.aliases:
        return True
    if sighting.after_clear and not runtime.store.sessions.predecessors(row.id):
        return True
    is_staler = (sighting.active_at or 0) - row.active_at > limits.MINUTE_S
    return is_staler or bool(_changes(row, sighting))


def is_renamed(runtime: Runtime, sighting: Sighting) -> bool:
    """Whether its client shows a running session under another name than the store has."""
    row = runtime.find_session(sighting.id) if sighting.state == "running" else None
    return bool(row and row.display_name and "display_name" in _changes(row, sighting))


def record(runtime: Runtime, client: str, sighting: Sighting) -> SessionRow:
    store = runtime.store
    with store.transaction():
        before = runtime.find_session(sighting.id) or _register(runtime, client, sighting)
        if before.client not in (client, "unknown"):  # a repair can leave that
            return before
        row = _updated(before, sighting, runtime.now())._replace(client=client)
        store.sessions.update(row)
        if row.ending == "starting" and sighting.detail:
            store.launches.set_ending(row.id, "open")
        if row.root:
            store.upkeep.add_root(client, row.root)
        shown = [row.display_name] if sighting.display_name and sighting.name_is_generated else []
        for name in (*shown, *sighting.former_generated_names):
            store.names.add_generated(name, row.id)
        for alias in sighting.aliases:
            store.sessions.add_alias(alias, row.id)
        if sighting.after_clear:
            naming.succeed(runtime, row)
        if row.state != before.state:
            listening.ring(runtime, *store.teams.watchers_of(row.id))
    return runtime.session(sighting.id)


def _register(runtime: Runtime, client: str, sighting: Sighting) -> SessionRow:
    folder = os.path.basename((sighting.cwd or client).replace("\\", "/").rstrip("/"))
    attempt = 0
    while runtime.store.sessions.by_handle(handle := names.handle(folder, sighting.id, attempt)):
        attempt += 1
    at = (sighting.active_at if sighting.state == "stopped" else None) or runtime.now()
    runtime.store.sessions.add(
        id=sighting.id, client=client, handle=handle, state=sighting.state, at=at
    )
    return runtime.session(sighting.id)


def claim_names(runtime: Runtime, sightings: list[Sighting]) -> None:
    """Oldest first, as they happened; but of names that are merely found, the newest wins."""
    given_names = [
        (sighting.id, given_name) for sighting in sightings for given_name in sighting.given_names
    ]
    sightings_of = Counter(
        given_name for _, given_name in set(given_names) if given_name.kind == "found"
    )
    given_names.sort(
        key=lambda each: (1, -each[1].at) if each[1].kind == "found" else (0, each[1].at)
    )
    for session_id, given_name in given_names:
        if naming.is_new(runtime, session_id, given_name):
            is_shared = sightings_of[given_name] > 1
            naming.claim(
                runtime,
                session_id,
                given_name._replace(kind="inherited") if is_shared else given_name,
            )
