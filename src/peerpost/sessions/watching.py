"""One notice when another session changes. It is read from records, and costs that one no turn."""

import time

from peerpost.clients import PACKAGES
from peerpost.core import addresses, limits, wording
from peerpost.core.errors import Refused
from peerpost.core.records import Note
from peerpost.core.text import some
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, groups, presence, resolving
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow, WatchRow

POLL_S = 1


def prepare(
    runtime: Runtime, snapshot: Snapshot, caller: Caller, given: str, event: str
) -> list[WatchRow]:
    """A watch for each session in a list of addresses and groups.

    A named event that holds already counts at once; `any` waits for the next change.
    """
    callers.refuse_subagent(caller)
    rows: dict[str, SessionRow] = {}
    for address in addresses.split(given):
        if address.startswith("+"):
            members = (each.row for each in groups.expand(runtime, snapshot, caller.id, address))
            rows |= {row.id: row for row in members if row.client in PACKAGES}
        else:
            row = resolving.local(runtime, snapshot, address, "A watch").row
            rows[row.id] = row
    if not rows or any(row.client not in PACKAGES or row.id == caller.id for row in rows.values()):
        raise Refused("not-allowed", "Only another agent session can be watched.")
    watches = []
    for session_id in rows:
        now = _condition(runtime, snapshot, session_id)
        holds = event == now or (event == "running" and now not in ("stopped", "unknown"))
        watches.append(WatchRow(caller.id, session_id, event, "" if holds else now, runtime.now()))
    return watches


def start(runtime: Runtime, watches: list[WatchRow]) -> None:
    """The watcher's courier takes it from here, and the notice wakes the watcher."""
    with runtime.store.transaction():
        for watch in watches:
            runtime.store.teams.set_watch(watch)
        listening.ring(runtime, watches[0].watcher, role="courier")


def stop(runtime: Runtime, watches: list[WatchRow]) -> None:
    if not sum(runtime.store.teams.drop_watch(each.watcher, each.session) for each in watches):
        named = some([runtime.address(each.session) for each in watches])
        raise Refused("not-watching", f"You are not watching {named}.")


def wait(
    runtime: Runtime, watches: list[WatchRow], timeout: Timeout
) -> tuple[str | None, WatchRow]:
    """Until the first event. Nothing is stored, so an interrupted wait leaves nothing."""
    for _ in timeout.rounds(runtime, watches[0].watcher, "waiter"):
        snapshot = presence.look_at(runtime, [watch.session for watch in watches])
        advanced = [_advance(runtime, snapshot, watch) for watch in watches]
        if first := next((each for each in advanced if each[0]), None):
            return first
        watches = [watch for _, watch in advanced]
    return None, watches[0]


def check(runtime: Runtime, snapshot: Snapshot, watcher: str) -> None:
    """Turn what has happened into notices."""
    for watch in runtime.store.teams.watches_by(watcher):
        event, advanced = _advance(runtime, snapshot, watch)
        if not event and advanced == watch:
            continue
        with runtime.store.transaction():
            if not runtime.store.teams.drop_watch(watcher, watch.session):
                continue
            if event:
                # With the time, since a client may drop a notice that reads like the last one.
                what = f"{runtime.address(advanced.session)} {wording.EVENT_WORDS[event]}"
                note = Note(
                    "watch", f"{what}, as of {_time_of_day(runtime.now())}. That watch has ended."
                )
                notices.tell(runtime, watcher, note, f"{watch.session}:{watch.since}", wakes=True)
            else:
                runtime.store.teams.set_watch(advanced)


def _time_of_day(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at)) + f".{int(at % 1 * 1000):03}"


def _advance(runtime: Runtime, snapshot: Snapshot, watch: WatchRow) -> tuple[str | None, WatchRow]:
    row = presence.row_of(runtime, snapshot, watch.session)
    if row.state == "stopped" and row.state_since > watch.since:
        if row.successor:  # /clear is no stop
            return _advance(runtime, snapshot, watch._replace(session=row.successor))
        is_fresh = runtime.now() - row.state_since < limits.LOSS_GRACE_S
        if is_fresh and row.process and runtime.life.of(row.process) == "running":
            return None, watch  # its window lives, and a successor may be about to show
    before, now = watch.condition, _condition(runtime, snapshot, watch.session)
    sighting = presence.sighting_of(runtime, snapshot, watch.session)
    # A whole turn can pass between two looks.
    took_a_turn = now == "idle" and sighting and (sighting.activity_since or 0) > watch.since
    events = [now] if now != before or took_a_turn else []
    if before in ("stopped", "unknown", "") and now not in ("stopped", "unknown"):
        events.insert(0, "running")
    # A session that stops will not go idle or ask its person, so that ends those watches too.
    ending = {"any": (*wording.EVENT_WORDS,), "running": ("running",)}.get(
        watch.event, (watch.event, "stopped")
    )
    wanted = (event for event in events if event in ending)
    return next(wanted, None), watch._replace(condition=now)


def _condition(runtime: Runtime, snapshot: Snapshot, session_id: str) -> str:
    if (sighting := presence.sighting_of(runtime, snapshot, session_id)) is None:
        return "stopped" if runtime.session(session_id).state == "stopped" else "unknown"
    if sighting.activity != "idle":
        return sighting.activity or "busy"
    # A session that mail is about to wake has not finished.
    just_now = runtime.now() - limits.LOSS_GRACE_S
    waiting = runtime.store.mail.open_for(session_id)
    is_due = any(m.wakes and m.state != "held" and m.changed_at > just_now for m in waiting)
    return "busy" if is_due else "idle"
