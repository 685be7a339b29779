"""What peerpost itself tells a session or its person: once, and never with a message's body.

An agent session's notices are offered, proven and repeated like its mail.
"""

from collections.abc import Iterable
from typing import Literal

from peerpost.core import limits
from peerpost.core.records import Note
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.store.rows import Notice

Audience = Literal["model", "person"]


def tell(
    office: Office,
    session_id: str,
    note: Note,
    key: object,
    *,
    wakes: bool = False,
    audience: Audience = "model",
) -> bool:
    """Whether it is new: a session gets one notice for each code and key."""
    if office.store.notices.find(session_id, note.code, str(key)):
        return False
    with office.store.transaction():
        seq = office.store.notices.add(
            session_id, note.code, str(key), note.text, audience, wakes, office.now()
        )
        listening.ring(office, session_id, role=None if wakes else "reader")
    return seq is not None


def withdraw(office: Office, session_id: str, code: str, key: object) -> None:
    office.store.notices.withdraw(session_id, code, str(key))


def waiting(office: Office, session_id: str, audience: Audience = "model") -> list[Notice]:
    return office.store.notices.untold(session_id, audience, limits.NOTICES_PER_TURN)


def take(office: Office, session_id: str, audience: Audience = "model") -> list[Notice]:
    """For a reader whose reading nothing can prove."""
    if not waiting(office, session_id, audience):
        return []
    with office.store.transaction():
        taken = waiting(office, session_id, audience)
        set_told(office, taken)
    return taken


def set_told(office: Office, told: Iterable[Notice]) -> None:
    with office.store.transaction():
        for notice in told:
            office.store.notices.set_told(notice.seq, office.now())


def once(office: Office, session_id: str, code: str, key: str) -> bool:
    """True the first time, for something that the caller says itself."""
    if office.store.notices.find(session_id, code, key):
        return False
    with office.store.transaction():
        is_first = tell(office, session_id, Note(code, ""), key)
        seq = office.store.notices.find(session_id, code, key)
        office.store.notices.set_told(seq, office.now())
    return is_first
