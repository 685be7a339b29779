"""The link: one process for each profile, which carries its mail to and from each hub."""

import logging
import os
import threading
import time
from contextlib import suppress

from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault, PeerpostError
from peerpost.core.records import is_remote
from peerpost.core.spaces import bounds
from peerpost.delivery import delivering, task_checks, upkeep
from peerpost.host import doorbell, locks, processes
from peerpost.runtime import link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import presence
from peerpost.spaces import announcing, contacts
from peerpost.spaces.hub_threads import HubThreads

_log = logging.getLogger(__name__)


def run(runtime: Runtime, *, until_idle: bool) -> None:
    """Be the link until it is ended or, with `until_idle`, until nothing needs it."""
    link_process.starts_link = False  # it must not start its own successor
    if (lock := _take_lock(runtime, until_idle=until_idle)) is None:
        return
    link = _Link(runtime, until_idle=until_idle)
    try:
        link.serve()
    finally:
        with suppress(PeerpostError):
            runtime.store.spaces.drop_link(processes.own_key())
        os.close(lock)


def _take_lock(runtime: Runtime, *, until_idle: bool) -> int | None:
    """Become the one link, or give None. One in the foreground ends one in the background."""
    deadline = time.monotonic() + (bounds.LINK_START_S if until_idle else bounds.ANSWER_S)
    while (lock := locks.try_lock(link_process.lock_path(runtime))) is None:
        other = runtime.store.spaces.link()
        is_there = (
            other is not None and link_process.is_running(runtime, other) and not other.must_end
        )
        is_late = time.monotonic() > deadline
        if until_idle and (is_there or is_late):
            return None
        if is_late or (other and is_there and other.is_foreground):
            pid = f" (pid {processes.pid_of(other.process)})" if other and other.process else ""
            raise EnvironmentFault(
                "link-running", f"This profile's link is running already{pid}. End that one first."
            )
        if is_there:
            runtime.store.spaces.ask_link_to_end()
            link_process.ring_link(runtime, to_survey=True)
        time.sleep(limits.FAST_POLL_S)
    return lock


class _Link:
    def __init__(self, runtime: Runtime, *, until_idle: bool) -> None:
        self._runtime, self._until_idle = runtime, until_idle
        self._mail_bell, self._survey_bell = doorbell.Doorbell(), doorbell.Doorbell()
        self._threads: dict[tuple[int, int, str | None], HubThreads] = {}
        self._needed_at = time.monotonic()
        self._inode = os.stat(runtime.store.path).st_ino

    def serve(self) -> None:
        self._announce()
        threading.Thread(target=self._pass_on_rings, daemon=True).start()
        while self._is_same_store():
            pause_s: float = bounds.SURVEY_S
            try:
                if self._must_end():
                    return
                self._match_hubs()
                pause_s = self._round()
            except PeerpostError as error:
                if error.code == "store-too-new":
                    raise
                _log.warning("%s", error)
            if self._survey_bell.wait(pause_s):
                self._needed_at = time.monotonic()
                for threads in self._threads.values():
                    threads.must_survey.set()

    def _announce(self) -> None:
        with self._runtime.store.unsynced_transaction():
            self._runtime.store.spaces.set_link(
                process=processes.own_key(),
                at=self._runtime.now(),
                mail_port=self._mail_bell.port,
                survey_port=self._survey_bell.port,
                foreground=not self._until_idle,
            )

    def _pass_on_rings(self) -> None:
        while True:
            if self._mail_bell.wait(limits.MINUTE_S):
                self._needed_at = time.monotonic()
                for threads in list(self._threads.values()):
                    threads.has_mail.set()

    def _is_same_store(self) -> bool:
        try:
            return os.stat(self._runtime.store.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    def _match_hubs(self) -> None:
        runtime, home = self._runtime, contacts.home(self._runtime)
        wanted = {
            (hub.id, hub.generation, home.name if home and home.hub == hub.id else None): hub
            for hub in runtime.store.spaces.hubs()
        }
        for key in self._threads.keys() - wanted.keys():
            self._threads.pop(key).close()
        for key in wanted.keys() - self._threads.keys():
            self._threads[key] = HubThreads(runtime, wanted[key], key[2])

    def _round(self) -> float:
        """Move the mail that came from elsewhere, where no courier does. Says how long to wait."""
        runtime = self._runtime
        upkeep.expire(runtime)
        announcing.offer_sharing_news(runtime)
        if any(contacts.is_overtaken(runtime.folder, hub_id) for hub_id, *_ in self._threads):
            snapshot = presence.scan(runtime)
            announcing.tell_of_copy(runtime)
        for asker in filter(is_remote, runtime.store.tasks.askers()):
            task_checks.check(runtime, asker)
        recipients = runtime.store.peers.recipients_of_remote_mail()
        if alone := [each for each in recipients if not listening.courier_of(runtime, each)]:
            snapshot = presence.scan(runtime)
            for recipient in alone:
                delivering.deliver(runtime, snapshot, recipient)
        if (row := runtime.store.spaces.link()) and not row.is_caught_up:
            if not all(threads.is_caught_up.is_set() for threads in self._threads.values()):
                return limits.FAST_POLL_S / 2
            with runtime.store.unsynced_transaction():
                runtime.store.spaces.set_link_caught_up()
        return bounds.SURVEY_S

    def _must_end(self) -> bool:
        runtime = self._runtime
        runtime.follow_store()
        row = runtime.store.spaces.link()
        if row is None or row.must_end:
            return True
        if row.process != processes.own_key():
            self._announce()
        if not self._until_idle or time.monotonic() - self._needed_at < bounds.LINK_LINGER_S:
            return False
        snapshot = presence.scan(runtime)
        # In one transaction, so that whoever adds work next finds no link and starts another.
        with runtime.store.unsynced_transaction():
            waiting = runtime.store.sessions.all_listeners()
            if (
                snapshot.live
                or runtime.store.spaces.link_has_work()
                or any(processes.liveness(each.process) == "running" for each in waiting)
            ):
                self._needed_at = time.monotonic()
                return False
            runtime.store.spaces.drop_link(processes.own_key())
        return True
