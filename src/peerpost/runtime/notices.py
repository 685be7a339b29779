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
    identity = {"session": session_id, "code": note.code, "key": str(key)}
    if office.store.values("notice", **identity):
        return False
    with office.store.transaction():
        seq = office.store.write(
            "add_notice",
            **identity,
            text=note.text,
            audience=audience,
            wakes=wakes,
            at=office.now(),
        )
        listening.ring(office, session_id, role=None if wakes else "reader")
    return seq is not None


def withdraw(office: Office, session_id: str, code: str, key: object) -> None:
    office.store.write("withdraw_notice", session=session_id, code=code, key=str(key))


def waiting(office: Office, session_id: str, audience: Audience = "model") -> list[Notice]:
    return office.store.rows(
        Notice,
        "untold_notices",
        session=session_id,
        audience=audience,
        limit=limits.NOTICES_PER_TURN,
    )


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
            office.store.write("set_told", seq=notice.seq, at=office.now())


def once(office: Office, session_id: str, code: str, key: str) -> bool:
    """True the first time, for something that the caller says itself."""
    if office.store.values("notice", session=session_id, code=code, key=key):
        return False
    with office.store.transaction():
        is_first = tell(office, session_id, Note(code, ""), key)
        seq = office.store.value("notice", session=session_id, code=code, key=key)
        office.store.write("set_told", seq=seq, at=office.now())
    return is_first
