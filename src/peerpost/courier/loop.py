"""The courier's other thread: it follows its client's session, and keeps that one's mail moving."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Identity
from peerpost.core import limits
from peerpost.courier import native, runs
from peerpost.delivery import delivering, task_checks, upkeep
from peerpost.host import doorbell, processes, termination
from peerpost.runtime import faults, link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, launches, presence, watching

_STARTING_S = 10
_SLOWEST_BUSY_POLL_S = 1


class DeliveryLoop:
    def __init__(self, runtime: Runtime, client: str) -> None:
        self._runtime, self._client = runtime, client
        self._snapshot: Snapshot | None = None
        self._is_orphaned = processes.watch_parent()
        self._bell = doorbell.Doorbell()
        self._meta: Mapping[str, Any] = {}
        self._identity: Identity | None = None
        self._pulse: object = None
        self._is_stopping = self._is_nudged = self._is_broken = False
        self._fault = ""
        self._latest_offer: str | None = None
        self._moved_at = self._errands_at = time.monotonic()
        self._tasks = task_checks.Follower()
        self._tasks_checked_at, self._has_tasks = 0.0, False

    def nudge(self, meta: Mapping[str, Any], session_id: str | None) -> None:
        """From any thread: the client has just spoken for this session."""
        self._meta = meta
        if self._identity is None or session_id != self._identity.session_id:
            self._is_nudged = True
            doorbell.ring([self._bell.port])

    def stop(self) -> None:
        self._is_stopping = True
        doorbell.ring([self._bell.port])

    def note_fault(self, during: str, error: Exception) -> None:
        """From any thread. Until a round succeeds, others deliver for the session if they can."""
        self._fault = faults.record(self._runtime.folder, during, error)
        self._is_broken |= isinstance(error, ImportError)  # its files are gone or changed for good

    def run(self) -> None:
        while True:
            # A killed client's other children can hold our standard input open.
            is_last = self._is_stopping or self._is_orphaned()
            pause_s = self.round(is_last=is_last)
            if is_last:
                return
            if self._bell.wait(pause_s):
                self._moved_at = time.monotonic()

    def round(self, *, is_last: bool = False) -> float:
        """Do what is due, and say how long to wait."""
        runtime = self._runtime
        try:
            pause_s = self._round(runtime, is_last=is_last)
            self._fault = self._fault if self._is_broken else ""
        except Exception as error:  # a locked store or a full disk passes, and mail is safe
            self.note_fault("delivering", error)
            runtime.close()  # so that a damaged store can be moved aside, on Windows too
            self._snapshot, pause_s = None, limits.SLOW_POLL_S
        with suppress(OSError):  # with no sign, the session counts as having no courier
            self._show_life(runtime)
        return pause_s

    def _show_life(self, runtime: Runtime) -> None:
        runtime.life.show(processes.own_key(), self._fault)
        if self._identity and self._identity.process:
            runtime.life.show(self._identity.process)

    def _round(self, runtime: Runtime, *, is_last: bool) -> float:
        if runtime.follow_store():
            self._snapshot = None
        if is_last:
            self._leave(runtime)
            return 0
        if self._identity and not self._is_armed(runtime, self._identity):
            self._identity = None  # the store is another now
        snapshot, has_changed = self._look(runtime)
        since_moved_s = time.monotonic() - self._moved_at
        eager_s = min(max(limits.FAST_POLL_S, since_moved_s / 10), _SLOWEST_BUSY_POLL_S)
        if self._identity is None:
            return eager_s if since_moved_s < _STARTING_S else limits.SLOW_POLL_S
        session_id = self._identity.session_id
        watched = [each.session for each in runtime.store.teams.watches_by(session_id)]
        if watched:
            watching.check(runtime, presence.look_at(runtime, watched), session_id)
        if time.monotonic() - self._tasks_checked_at >= watching.POLL_S:
            self._tasks_checked_at = time.monotonic()
            # A call that waits checks them itself, and rings when it ends.
            is_waiting = listening.listeners(runtime, session_id, "reader")
            self._has_tasks = not is_waiting and self._tasks.check(runtime, session_id)
        if runtime.store.offers.has_work(session_id):
            delivering.deliver(runtime, snapshot, session_id)
            if (latest := runtime.store.offers.latest_to(session_id)) not in (
                None,
                self._latest_offer,
            ):
                # A new offer is soon answered, and more may wait behind it.
                self._latest_offer, self._moved_at = latest, time.monotonic()
                eager_s = limits.FAST_POLL_S
        if has_changed and (sighting := presence.sighting_of(runtime, snapshot, session_id)):
            with suppress(FileNotFoundError):
                native.recover(runtime, snapshot, runtime.session(session_id), sighting)
        are_errands_due = time.monotonic() - self._errands_at >= limits.SLOW_POLL_S
        if has_changed or are_errands_due:
            runs.note_activity(runtime, snapshot, session_id)
        if are_errands_due:
            self._errands(runtime)
        if runtime.store.offers.has_urgent_business(session_id):
            return eager_s
        is_settling = since_moved_s < limits.RECORDS_LAG_S
        return watching.POLL_S if watched or is_settling or self._has_tasks else limits.SLOW_POLL_S

    def _look(self, runtime: Runtime) -> tuple[Snapshot, bool]:
        """Look again if the client's record has changed, and follow it to its present session."""
        last = self._snapshot
        running = last.live.get(self._identity.session_id, []) if last and self._identity else []
        client, now = runtime.client(self._client), runtime.now()
        pulse = [client.discovery.pulse(sighting) for sighting in running]
        # A second process of the same session can be killed without a change in its record.
        is_unchanged = len(running) == 1 and running[0].process and pulse == self._pulse
        if last and is_unchanged and not self._is_nudged:
            is_old = abs(now - last.taken_at) > limits.SLOW_POLL_S
            # Waiting mail must not depend on a pulse that has missed something.
            if not (is_old and runtime.store.offers.has_urgent_business(running[0].id)):
                return last.as_of(now), False
        self._pulse, self._is_nudged = pulse, False
        snapshot = self._snapshot = presence.look_at(runtime)
        identity = callers.identify(runtime, snapshot, self._client, self._meta)
        if identity and (identity.subagent or identity.session_id not in snapshot.live):
            identity = None
        if identity != self._identity:
            self._follow(runtime, identity)
        return snapshot, True

    def _follow(self, runtime: Runtime, identity: Identity | None) -> None:
        self._disarm(runtime)
        self._moved_at = time.monotonic()
        self._identity = None
        if identity:
            runtime.life.show(processes.own_key(), self._fault)
            listening.arm(
                runtime,
                identity.session_id,
                "courier",
                self._bell.port,
                client_process=identity.process,
            )
        self._identity = identity

    def _is_armed(self, runtime: Runtime, identity: Identity) -> bool:
        return runtime.store.sessions.has_courier(identity.session_id, processes.own_key())

    def _disarm(self, runtime: Runtime) -> None:
        if self._identity:
            with runtime.store.unsynced_transaction():
                runtime.store.sessions.drop_courier(processes.own_key())
                listening.ring(runtime, self._identity.session_id, role="courier")

    def _errands(self, runtime: Runtime) -> None:
        """Upkeep, and the mail of sessions that have no courier to move it."""
        self._errands_at = time.monotonic()
        link_process.keep_link(runtime)
        upkeep.expire(runtime)
        upkeep.prune_if_due(runtime)
        askers = map(runtime.session, runtime.store.tasks.askers())
        running = [
            row.id
            for row in askers
            if row.client in PACKAGES and (row.state == "running" or row.started_by)
        ]
        resting = runtime.store.launches.resting_workers(runtime.now() - limits.DAY_S)
        running += [row.id for row in resting if launches.is_coming(runtime, row)]
        recipients = {*runtime.store.offers.busy_recipients(), *running}
        alone = [each for each in recipients if not listening.courier_of(runtime, each)]
        done_at = runtime.store.upkeep.chore_done_at("errands") if alone else None
        if alone and abs(runtime.now() - (done_at or 0)) >= limits.SLOW_POLL_S:
            with runtime.store.unsynced_transaction():  # one courier is enough
                runtime.store.upkeep.finish_chore("errands", runtime.now())
            snapshot = presence.look_at(runtime, alone)
            for recipient in alone:
                task_checks.check(runtime, recipient, snapshot)
                delivering.deliver(runtime, snapshot, recipient)

    def _leave(self, runtime: Runtime) -> None:
        if self._identity and (termination.sender or termination.has_lost_terminal()):
            runs.note_termination(runtime, self._identity.session_id)
        self._disarm(runtime)
        if self._identity:
            runtime.store.sessions.note_last_moment(self._identity.session_id, runtime.now())
            snapshot = presence.scan(runtime, Depth.RECORDS, only=[self._client])
            delivering.update(runtime, snapshot, self._identity.session_id)
