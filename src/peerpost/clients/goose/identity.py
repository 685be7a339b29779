"""Which session a command or a tool call comes from. Goose names it by its own id."""

from collections.abc import Sequence
from contextlib import suppress

from peerpost.clients.goose import database, places
from peerpost.clients.goose.database import Session, Unreadable
from peerpost.clients.protocol import BY_ENVIRONMENT, Identity, Sighting
from peerpost.host import processes

_NESTING = 8


def identify(
    root: str, own_id: str, ancestors: list[int], live: Sequence[Sighting]
) -> Identity | None:
    """Every descendant inherits the id, so the session's process must be an ancestor too."""
    itself = [each for each in live if places.own_id_in(each.id) == own_id]
    if identity := _nearest(itself, ancestors):
        return identity
    session, is_subagent = main_session(root, own_id)
    if session is None:
        return None
    identity = _nearest([each for each in live if each.detail.opening.id == session.id], ancestors)
    return (identity or Identity(session.id, BY_ENVIRONMENT))._replace(subagent=is_subagent)


def main_session(root: str, own_id: str) -> tuple[Session | None, bool]:
    """The session, or the one that it is a subagent of; and whether it is a subagent."""
    with suppress(Unreadable), database.opened(root) as records:
        session = records.by_own_id(own_id)
        for depth in range(_NESTING):
            if session is None or not session.is_subagent:
                return session, depth > 0
            session = records.by_own_id(session.parent or "")
    return None, False


def _nearest(sightings: list[Sighting], ancestors: list[int]) -> Identity | None:
    by_pid = {processes.local_pid(each.process): each for each in sightings}
    for distance, pid in enumerate(ancestors):
        if sighting := by_pid.get(pid):
            return Identity(sighting.id, distance, sighting.process)
    return None
