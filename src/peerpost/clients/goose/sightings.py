"""From a row of Goose's database, and what is known of its process, to a sighting."""

from typing import NamedTuple

from peerpost.clients.goose import hosts
from peerpost.clients.goose.database import GooseSession
from peerpost.clients.goose.launches import Launch
from peerpost.clients.goose.records import Record
from peerpost.clients.protocol import Sighting, Surroundings
from peerpost.core.names import GivenName
from peerpost.core.policy import Mode

_MODES: dict[str | None, Mode] = {
    "auto": "unguarded",
    "approve": "asks",
    "smart_approve": "asks",
    "chat": "asks",
}
_PLACEHOLDER_TITLES = ("CLI Session", "New Chat")


class Detail(NamedTuple):
    record: Record
    mode: Mode
    host: hosts.Host | None = None


def record_of(session: GooseSession, launch: Launch, *, heard: bool) -> Record:
    name = session.name if session.is_named else None
    return Record(session.id, session.root, launch.process.key, launch.surface, name, heard)


def of_stopped(session: GooseSession, *, is_news: bool = False) -> Sighting:
    """Sight a row. `is_news`: it has changed since the last survey, so its name is no relic."""
    name = session.name if session.is_named else None
    is_titled = not session.is_named and session.name not in _PLACEHOLDER_TITLES
    given_name = GivenName(name or "", session.created_at, "standing" if is_news else "found")
    if session.has_older_messages:  # an import copies the name with them
        given_name = given_name._replace(kind="inherited")
    return Sighting(
        id=session.id,
        state="stopped",
        root=session.root,
        cwd=session.cwd,
        surface=None if session.kind == "user" else session.kind,
        transcript=session.transcript,
        display_name=name,
        title=session.name if is_titled else None,
        archived=session.archived,
        active_at=session.updated_at,
        given_names=[given_name] if name else [],
    )


def of_open(record: Record, session: GooseSession | None, surroundings: Surroundings) -> Sighting:
    """Sight an open session. `session` is None if its row is removed or cannot be read."""
    sighting = of_stopped(session, is_news=True) if session else Sighting(record.id, "stopped")
    if session and session.name != record.name:
        # A name that it had when it was opened dates from its creation: a resume claims nothing.
        renamed = [
            given_name._replace(at=session.updated_at, kind="standing")
            for given_name in sighting.given_names
        ]
        sighting = sighting._replace(given_names=renamed)
    sighting = sighting._replace(
        state="unknown" if record.state(surroundings.life) == "unknown" else "running",
        root=record.root,
        surface=sighting.surface or record.surface,
        activity="idle" if record.idle_since else None,
        activity_since=record.idle_since,
        process=record.process,
        detail=Detail(record, _MODES.get(session.mode if session else None, "unknown")),
        sources=(f"{record.root}#{record.file_name}",),
    )
    if not (host := record.surface == "acp" and hosts.of(surroundings, record.process)):
        return sighting
    return sighting._replace(
        surface="background",
        activity=host.activity,
        activity_since=host.since,
        detail=sighting.detail._replace(host=host),
    )
