"""What peerpost itself tells a session or its person: once, and never with a message's body.

An agent session's notices are offered, proven and repeated like its mail.
"""

from collections.abc import Iterable
from typing import Literal

from peerpost.core import limits
from peerpost.core.records import Note
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.store.rows import Notice

Audience = Literal["model", "person"]


def tell(
    runtime: Runtime,
    session_id: str,
    note: Note,
    key: object,
    *,
    wakes: bool = False,
    audience: Audience = "model",
    hops: int | None = None,
) -> int | None:
    """Gives the notice's number if it is new: a session gets one notice for each code and key."""
    store, (code, text) = runtime.store, note
    if store.notices.find(session_id, code, str(key)):
        return None
    with store.transaction():
        listening.ring(runtime, session_id, role=None if wakes else "reader")
        return store.notices.add(
            session_id, code, str(key), text, audience, wakes, runtime.now(), hops
        )


def withdraw(runtime: Runtime, session_id: str, code: str, key: object) -> None:
    runtime.store.notices.withdraw(session_id, code, str(key))


def waiting(runtime: Runtime, session_id: str, audience: Audience = "model") -> list[Notice]:
    return runtime.store.notices.untold(session_id, audience, limits.NOTICES_PER_TURN)


def take(runtime: Runtime, session_id: str, audience: Audience = "model") -> list[Notice]:
    """For a reader whose reading nothing can prove."""
    if not waiting(runtime, session_id, audience):
        return []
    with runtime.store.transaction():
        taken = waiting(runtime, session_id, audience)
        set_told(runtime, taken)
    return taken


def set_told(runtime: Runtime, told: Iterable[Notice]) -> None:
    with runtime.store.transaction():
        for notice in told:
            runtime.store.notices.set_told(notice.seq, runtime.now())


def once(runtime: Runtime, session_id: str, code: str, key: str) -> bool:
    """True the first time, for something that the caller says itself."""
    if runtime.store.notices.find(session_id, code, key):
        return False
    with runtime.store.transaction():
        seq = tell(runtime, session_id, Note(code, ""), key)
        runtime.store.notices.set_told(seq, runtime.now())
    return seq is not None
