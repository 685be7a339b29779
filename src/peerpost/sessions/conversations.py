"""One conversation can go by several of its client's ids in turn.

Its first id stays peerpost's id for it, so its handle, names, mail, groups and policies never have
to move. Every later id is an address for it too. A fork and `/clear` begin a new conversation.
"""

import json
import os

from peerpost.clients.protocol import Sighting
from peerpost.core import limits
from peerpost.core.records import Note
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.store.rows import Mail, SessionRow

_MISSING = (-1, 0)


def is_joined(runtime: Runtime, earlier: str, later: str) -> bool:
    first, second = runtime.find_session(earlier), runtime.find_session(later)
    return first is not None and second is not None and first.id == second.id


def join(runtime: Runtime, earlier: SessionRow, later: SessionRow) -> None:
    """Make two rows one conversation. The later may have been given mail and a name by now."""
    store, now = runtime.store, runtime.now()
    if earlier.id == later.id or earlier.client != later.client:
        return
    with store.transaction():
        store.teams.inherit(later.id, earlier.id)
        store.sessions.join_conversation(
            earlier=earlier.id,
            later=later.id,
            present=later.present_id,
            at=now,
            name_ends_at=now + limits.RENAME_GRACE_S,
        )
        for mail in store.mail.open_for(earlier.id):
            notes = [note for note in json.loads(mail.notes) if note[0] != "continued"]
            notes.append(continued(later.present_id))
            store.mail.set_notes(mail.id, json.dumps(notes))
        listening.ring(runtime, earlier.id)


def continued(present_id: str) -> Note:
    return Note("continued", f"the conversation goes on as {present_id}, and mail follows it")


def attach(runtime: Runtime, sightings: list[Sighting]) -> list[Sighting]:
    """Give each sighting its conversation's id. Those under the latest ids come first."""
    ids = json.dumps([each.id for each in sightings])
    later: dict[str, str] = dict(runtime.store.sessions.later_ids(ids)) if sightings else {}
    if not later:
        return sightings
    rank = {session_id: place for place, session_id in enumerate(later)}
    return [
        each._replace(id=later[each.id], client_id=each.id) if each.id in later else each
        for each in sorted(sightings, key=lambda each: -rank.get(each.id, -1))
    ]


def is_superseded(row: SessionRow, sighting: Sighting) -> bool:
    """Whether a stopped sighting tells of an earlier id, or of a copy of the config root."""
    if (sighting.client_id or sighting.id) != row.present_id:
        return True
    if not (sighting.root and row.root) or sighting.root == row.root:
        return False
    known = standing(row.transcript)
    return known != _MISSING and standing(sighting.transcript) <= known


def standing(transcript: str | None) -> tuple[int, int]:
    """Of several copies the longest is the real one, and of equal ones the first to be written."""
    try:
        facts = os.stat(transcript or "")
    except OSError:
        return _MISSING
    return facts.st_size, -facts.st_ctime_ns


def left_behind(runtime: Runtime, session_id: str) -> list[Mail]:
    """Mail for the sessions that this window had before /clear."""
    earlier = map(runtime.session, runtime.store.sessions.predecessors(session_id))
    return [
        mail
        for row in earlier
        if row.state == "stopped"
        for mail in runtime.store.mail.open_for(row.id)
    ]
