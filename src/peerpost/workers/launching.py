"""Carrying out one launch: open the session, watch it until mail will wake it, and check it."""

import hashlib
import itertools
import json
import os
import time

from peerpost.clients import traits_of
from peerpost.clients.launcher import Launcher, NewWorker, Opened, PermissionMode
from peerpost.clients.protocol import Depth, Sighting
from peerpost.core import limits
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Draft, Note
from peerpost.core.workers import Launch
from peerpost.delivery import delivering, transitions
from peerpost.host import files
from peerpost.host.polling import polls
from peerpost.host.processes import Liveness
from peerpost.mail import sending
from peerpost.runtime import faults, listening, notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, launches, naming, presence, reconciling
from peerpost.sessions.callers import Caller
from peerpost.store.rows import LaunchRow, Mail, SessionRow
from peerpost.workers import stopping

_COURIER_S = 10  # after this, a session that can be woken without its courier counts as ready
_HITCH_EVERY_S = 0.5


def carry_out(runtime: Runtime, key: str, launched_at: float) -> None:
    with runtime.store.transaction():  # which waits for the one that has started this process
        launch = runtime.store.launches.get(key)
    if not launch or launch.launched_at != launched_at:
        return
    if launch.account_variables:  # a key that it was not started with would be another account
        own = json.loads(launch.account_variables)
        others = {*traits_of(launch.client).account_variables} - {*own}
        runtime.environment = {k: v for k, v in runtime.environment.items() if k not in others}
    _Launching(runtime, launch).run()


def give_task(runtime: Runtime, snapshot: Snapshot, caller: Caller, to: str, text: str) -> str:
    """Store a task that came with `start`, and give its id.

    The same text is the same task while that is open or recent, so a `start` may be repeated.
    """
    digest, store = hashlib.sha256(f"{to} {text}".encode()).hexdigest()[:32], runtime.store
    for number in itertools.count():
        earlier = store.mail.message_by_key(caller.id, key := f"start {digest} {number}")
        given = store.mail.deliveries_of(earlier.id) if earlier else []
        if not given or any(_still_counts(runtime, each) for each in given):
            break
    draft = Draft(to, text, asks=True, key=key, if_stopped="queue")
    return sending.accept(runtime, snapshot, caller, draft)


def _still_counts(runtime: Runtime, task: Mail) -> bool:
    is_recent = abs(runtime.now() - task.sent_at) < limits.SAME_TASK_S
    return task.task == "open" or (is_recent and task.state == "seen" and task.task != "cancelled")


class _Launching:
    def __init__(self, runtime: Runtime, launch: LaunchRow) -> None:
        self._runtime, self._launch = runtime, launch
        launcher = runtime.client(launch.client).launcher
        assert launcher
        self._launcher: Launcher = launcher
        self._before = runtime.session(launch.session) if launch.session else None
        self._has_run = False

    def run(self) -> None:
        runtime = self._runtime
        outcome: tuple[Launch, str | None]
        try:
            outcome = self._watch(self._resume(self._before) if self._before else self._start())
        except OSError as error:
            outcome = "failed", files.cause(error) if error.filename is None else str(error)
        except PeerpostError as error:
            outcome = "failed", error.message
        except Exception as error:
            outcome = "failed", faults.record(runtime.folder, "launching a session", error)
        with runtime.store.transaction():
            if not (is_called_off := self._is_called_off()):
                runtime.store.launches.set_state(self._launch.key, *outcome, runtime.now())
            if outcome[0] == "failed":
                self._give_up(outcome[1] or "")
        if is_called_off and self._launch.session:
            stopping.stop(runtime, self._launch.session)
        elif self._launch.session and outcome[0] == "ready":
            delivering.deliver(runtime, self._look(), self._launch.session)

    def _is_called_off(self) -> bool:
        now = self._runtime.store.launches.get(self._launch.key)
        return bool(now and now.why == stopping.STOPPED)

    def _look(self) -> Snapshot:
        return presence.scan(self._runtime, only=[self._launch.client])

    def _start(self) -> PermissionMode:
        runtime, launch, store = self._runtime, self._launch, self._runtime.store
        name, folder, mode = launch.name or "", launch.folder or "", launch.mode or ""
        worker = NewWorker(launch.key, name, folder, launch.model, mode, launch.ordered_at)
        opened = self._launcher.start(worker)
        snapshot = presence.scan(runtime, Depth.RECORDS)  # or a task would, with the store locked
        with store.transaction():
            row = self._note(opened, folder)
            self._launch = (store.launches.get(launch.key) or launch)._replace(session=row.id)
            store.launches.save(self._launch)
            store.launches.set_starter(row.id, launch.starter)
            store.launches.set_client_mode(row.id, row.client_mode or mode)
            if not row.mode:
                store.sessions.set_mode(row.id, "bypasses" if launch.acts_unasked else "asks", None)
            if row.nickname != name:
                try:
                    naming.give(runtime, row.id, name)
                except Refused as refusal:  # somebody has taken it since. Its tasks go by its id
                    self._tell_starter(refusal.message)
            for sender, sender_mode, agent, body in store.launches.take_first_tasks(launch.key):
                try:
                    give_task(
                        runtime, snapshot, Caller(sender, sender_mode, False, agent), row.id, body
                    )
                except Refused as refusal:
                    self._tell_starter(refusal.message)
        return PermissionMode(mode, launch.acts_unasked)

    def _resume(self, row: SessionRow) -> PermissionMode:
        runtime = self._runtime
        presence.scan(runtime, Depth.RECORDS, only=[row.client])
        row = runtime.session(row.id)
        session = launches.known(runtime, row)
        mode = self._launcher.mode_of(session)
        if row.state == "running":  # somebody was quicker, and there must be no second copy
            return mode
        if row.state != "stopped" or not os.path.isdir(session.cwd):
            raise OSError("it may be running, or its folder is gone")
        with runtime.store.transaction():
            runtime.store.launches.set_ending(row.id, "open")
            runtime.store.launches.set_client_mode(row.id, mode.name)
            runtime.store.launches.set_prompted(row.id, None)
        opened = self._launcher.resume(session, mode)
        if opened.id != session.id:
            copy = session._replace(id=opened.id, process=opened.process)
            self._launcher.stop(copy, None, ())
            raise OSError(f"its client made a copy, {opened.id}, which was stopped again")
        self._look()
        self._note(opened, session.cwd)
        return mode

    def _note(self, opened: Opened, folder: str) -> SessionRow:
        """Put the session on the roster, where its client has yet to."""
        runtime = self._runtime
        with runtime.store.transaction():
            row = runtime.find_session(opened.id)
            is_awaited = opened.process and not (row and row.state == "running")
            if is_awaited or row is None:
                state: Liveness = "running" if is_awaited else "stopped"
                sighting = Sighting(row.id if row else opened.id, state, opened.root, folder)
                sighting = sighting._replace(
                    process=opened.process, client_id=row.client_id if row else None
                )
                row = reconciling.record(runtime, self._launch.client, sighting)
            if is_awaited or not row.ending:
                runtime.store.launches.set_ending(row.id, "starting" if is_awaited else "open")
        return row

    def _watch(self, mode: PermissionMode) -> tuple[Launch, str | None]:
        runtime, session_id = self._runtime, self._launch.session or ""
        began = asked_at = time.monotonic()
        for _ in polls(limits.LAUNCH_S):
            if self._is_called_off():
                break
            snapshot, row = self._look(), runtime.session(session_id)
            if sighting := presence.sighting_of(runtime, snapshot, row.id):
                is_patient = time.monotonic() - began < _COURIER_S
                if outcome := self._judge(snapshot, row, sighting, mode, is_patient=is_patient):
                    return outcome
            elif row.state == "stopped" or time.monotonic() - asked_at > _HITCH_EVERY_S:
                asked_at = time.monotonic()
                if hitch := self._launcher.hitch(launches.known(runtime, row)):
                    return "needs-person" if hitch.is_dialog else "failed", hitch.why
        return "starting", None

    def _judge(
        self,
        snapshot: Snapshot,
        row: SessionRow,
        sighting: Sighting,
        mode: PermissionMode,
        *,
        is_patient: bool,
    ) -> tuple[Launch, str | None] | None:
        runtime = self._runtime
        if sighting.activity == "needs-person":
            return "needs-person", "a dialog is open"
        access = health.access_of(runtime, snapshot, row, sighting)
        reach, why = health.reach(access, health.findings(runtime, snapshot, row, sighting))
        if access.rule in ("hold", "refuse"):
            self._has_run = True
            return "failed", why
        has_courier = access.courier_is_due or listening.courier_of(runtime, row.id)
        if reach != "wake" or (is_patient and not has_courier):
            return None
        self._has_run = True
        folder = self._before.cwd if self._before else self._launch.folder
        fault = None
        if os.path.realpath(row.cwd or "") != os.path.realpath(folder or ""):
            fault = f"in {row.cwd} and not in {folder}"
        elif access.mode != "asks" and access.mode != "unknown" and not mode.acts_unasked:
            fault = f"in a mode that does not ask, and not in {mode.name}"
        if fault:
            stopping.stop(runtime, row.id)
            return "failed", f"its client opened it {fault}, so it was stopped again"
        if mode.acts_unasked and row.mode_process != sighting.process:
            runtime.store.sessions.set_mode(row.id, "bypasses", sighting.process)
        return "ready", None

    def _give_up(self, why: str) -> None:
        """Within a transaction: leave things as they were before, and let nobody wait in vain."""
        runtime, launch, store = self._runtime, self._launch, self._runtime.store
        if self._before:
            if self._before.ending and not self._has_run:
                store.launches.set_ending(self._before.id, self._before.ending)
            return
        store.launches.take_first_tasks(launch.key)
        if runtime.now() > (store.launches.get(launch.key) or launch).awaited_until:
            self._tell_starter(f"Your worker {launch.name} did not start, and has no task: {why}.")
        if launch.session and not self._has_run:  # it is no worker, and its name is free again
            for mail in store.mail.open_for(launch.session):
                transitions.move(runtime, mail.id, "expired", f"its worker did not start: {why}")
            store.launches.set_starter(launch.session, None)
            store.launches.set_ending(launch.session, "stopped")

    def _tell_starter(self, text: str) -> None:
        note, launch = Note("worker", text), self._launch
        notices.tell(self._runtime, launch.starter or "", note, f"{launch.key} {text}", wakes=True)
