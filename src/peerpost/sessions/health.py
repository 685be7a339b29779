"""What is observed to keep mail from a session. The roster, receipts, `top` and `doctor` share it.

A client says how a session can be reached if all works. A finding says what does not.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from peerpost.clients.protocol import Access, Sighting
from peerpost.core import limits
from peerpost.core.records import MAILBOX, Reach, Session
from peerpost.core.text import span
from peerpost.host import files, processes
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.store.rows import Mail, SessionRow

_WORST_FIRST: tuple[Reach, ...] = ("none", "next-turn", "wake")
_DROPPED = (
    "its client dropped the last mail without a trace, as it does where an admin or its app "
    "refuses mail from other sessions"
)


class Finding(NamedTuple):
    cause: str
    remedy: str
    reach: Reach  # the best that it leaves

    @property
    def text(self) -> str:
        return f"{self.cause}: {self.remedy}"


def access_of(runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting) -> Access:
    """The ways into a running session."""
    if (key := (row.id, sighting.process)) not in snapshot.accesses:
        serving = (each.client_process for each in presence.couriers(runtime, snapshot, row.id))
        has_courier = any(process in (None, sighting.process) for process in serving)
        access = runtime.client(row.client).routes.access(sighting, has_courier=has_courier)
        if not has_courier and listening.courier_trouble(
            runtime, row.id, sighting.process, access.opened_at
        ):
            # A ring brings nothing unless a courier answers the hook that follows it.
            access = access._replace(routes=[route for route in access.routes if route.room])
        if access.routes_if_allowed:
            access = _with_the_persons_choice(runtime, row, access)
        snapshot.accesses[key] = access
    return snapshot.accesses[key]


def _with_the_persons_choice(runtime: Runtime, row: SessionRow, access: Access) -> Access:
    """A program keeps this session open. Only its person knows whether a wake would upset it."""
    for subject in runtime.store.teams.wakeable():
        if subject == row.id or (
            os.path.isabs(subject) and files.is_inside(row.cwd or "", subject) and row.cwd
        ):
            return access._replace(reach="wake", why=None, routes=access.routes_if_allowed)
    how = f"its person can let mail wake it with `peerpost wakeable {row.handle}`"
    return access._replace(why=f"{access.why}; {how}")


def may_be_refusing(runtime: Runtime, session_id: str, process: str | None) -> bool:
    """Whether the client may have refused mail. No route that it does not screen is used then."""
    return bool(runtime.store.offers.loss_outlook(session_id, process)[0])


def findings(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting
) -> list[Finding]:
    """The worst comes first."""
    found = _findings(runtime, snapshot, row, sighting, access_of(runtime, snapshot, row, sighting))
    return sorted(found, key=lambda each: _WORST_FIRST.index(each.reach))


def _findings(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting, access: Access
) -> Iterator[Finding]:
    store, process, now = runtime.store, sighting.process, runtime.now()
    if process and processes.is_suspended(process):
        yield Finding("its process is suspended", "bring it back with `fg` in its terminal", "none")
        return
    has_courier = presence.courier_of(runtime, snapshot, row.id) is not None
    trouble = not has_courier and listening.courier_trouble(
        runtime, row.id, process, access.opened_at
    )
    if trouble:
        is_cut_off = access.needs_courier and not access.routes
        yield Finding(trouble, access.remedy, "none" if is_cut_off else "wake")
    if access.fault:
        yield Finding(access.fault, access.remedy, access.reach)
    is_refusing, losses = store.offers.loss_outlook(row.id, process)
    if is_refusing:
        yield Finding(_DROPPED, "peerpost keeps trying that way, and no other", "none")
    elif losses >= limits.LOSSES_PER_PROCESS:
        yield Finding(f"mail was lost there {losses} times", "type a prompt there", "next-turn")
    idle_since = (sighting.activity_since or 0) if sighting.activity == "idle" else now
    attempt = store.sessions.wake_attempt(row.id, process)
    if attempt and attempt.failure:
        yield Finding(f"waking it failed ({attempt.failure})", access.remedy, "next-turn")
    elif attempt and idle_since <= attempt.since < now - limits.WAKE_ANSWER_S:
        yield Finding("it did not answer when it was rung", access.remedy, "next-turn")


def reach(access: Access, found: list[Finding]) -> tuple[Reach, str | None]:
    """How a running session can be reached and, unless mail wakes it, why not."""
    if access.rule in ("hold", "refuse"):
        return "none", f'{access.rule_why} is "{access.rule}": set it to "accept"'
    worst = found[0] if found and found[0].reach != "wake" else None
    if worst and _WORST_FIRST.index(worst.reach) <= _WORST_FIRST.index(access.reach):
        return worst.reach, worst.text
    return access.reach, access.why


def why_stuck(mail: Mail, to: Session, now: float) -> str | None:
    """Why mail that should have started a turn will not do so without a person."""
    if mail.state not in ("queued", "offered") or to.client == MAILBOX:
        return None
    if mail.looped:
        return "a loop was ended: type a prompt there"
    if not mail.wakes:
        return None
    if to.reach == "none" or (to.state != "running" and to.reach != "wake"):
        return to.why or to.state
    if to.activity == "needs-person":
        return "a dialog is open there: answer it"
    if to.activity == "idle" and now - mail.sent_at >= limits.STUCK_AFTER_S:
        return (
            to.why
            or f"it is idle, and has not seen it in {span(now - mail.sent_at)}: type a prompt there"
        )
    return None
