"""The courier's other thread: it follows its client's session, and keeps that one's mail moving."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from peerpost.clients.protocol import Depth, Identity
from peerpost.core import limits
from peerpost.courier import native
from peerpost.delivery import delivering, upkeep
from peerpost.host import doorbell, processes
from peerpost.runtime import elsewhere, faults, listening
from peerpost.runtime.context import Office
from peerpost.sessions import callers, presence, watching

_STARTING_S = 10
_SLOWEST_BUSY_POLL_S = 1


class Carrier:
    def __init__(self, folder: str, client: str) -> None:
        self._folder, self._client = folder, client
        self._is_orphaned = processes.watch_parent()
        self._bell = doorbell.Doorbell()
        self._meta: Mapping[str, Any] = {}
        self._identity: Identity | None = None
        self._pulse: object = None
        self._is_stopping = self._is_nudged = self._is_broken = False
        self._fault = ""
        self._moved_at = self._errands_at = time.monotonic()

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
        self._fault = faults.record(self._folder, during, error)
        self._is_broken |= isinstance(error, ImportError)  # its files are gone or changed for good

    def run(self) -> None:
        office = Office(self._folder)
        while True:
            # A killed client's other children can hold our standard input open.
            is_last = self._is_stopping or self._is_orphaned()
            pause_s = self.round(office, is_last=is_last)
            if is_last:
                return
            if self._bell.wait(pause_s):
                self._moved_at = time.monotonic()

    def round(self, office: Office, *, is_last: bool = False) -> float:
        """Do what is due, and say how long to wait."""
        try:
            pause_s = self._round(office, is_last=is_last)
            self._fault = self._fault if self._is_broken else ""
        except Exception as error:  # a locked store or a full disk passes, and mail is safe
            self.note_fault("delivering", error)
            office.close()  # so that a damaged store can be moved aside, on Windows too
            pause_s = limits.SLOW_POLL_S
        with suppress(OSError):  # with no sign, the session counts as having no courier
            self._show_life(office)
        return pause_s

    def _show_life(self, office: Office) -> None:
        office.life.show(processes.own_key(), self._fault)
        if self._identity and self._identity.process:
            office.life.show(self._identity.process)

    def _round(self, office: Office, *, is_last: bool) -> float:
        """Do what is due, and say how long to wait."""
        office.follow_store()
        if is_last:
            self._leave(office)
            return 0
        if self._identity and not self._is_armed(office, self._identity):
            self._identity = None  # the store is another now
        has_changed = self._look(office)
        since_moved_s = time.monotonic() - self._moved_at
        eager_s = min(max(limits.FAST_POLL_S, since_moved_s / 10), _SLOWEST_BUSY_POLL_S)
        if self._identity is None:
            return eager_s if since_moved_s < _STARTING_S else limits.SLOW_POLL_S
        session_id = self._identity.session_id
        is_watching = bool(office.store.teams.watches_by(session_id))
        if is_watching:
            presence.scan(office)
            watching.review(office, session_id)
        if office.store.offers.has_work(session_id):
            delivering.tend(office, session_id)
        if has_changed and (sighting := presence.sighting_of(office, session_id)):
            with suppress(FileNotFoundError):
                native.recover(office, office.session(session_id), sighting)
        if time.monotonic() - self._errands_at >= limits.SLOW_POLL_S:
            self._errands(office)
        if office.store.offers.has_urgent_business(session_id):
            return eager_s
        is_settling = since_moved_s < limits.RECORDS_LAG_S
        return watching.POLL_S if is_watching or is_settling else limits.SLOW_POLL_S

    def _look(self, office: Office) -> bool:
        """Scan if the client's record has changed, and follow it to its present session."""
        running = office.live.get(self._identity.session_id, []) if self._identity else []
        client, now = office.client(self._client), office.now()
        pulse = [client.pulse(sighting) for sighting in running]
        # A second process of the same session can be killed without a change in its record.
        if len(running) == 1 and pulse == self._pulse and not self._is_nudged:
            office.scanned_at, office.scanned_depth, office.intakes = now, 0, {}
            return False
        self._pulse, self._is_nudged = pulse, False
        presence.scan(office, only=self._client)
        identity = callers.identify(office, self._client, self._meta)
        if identity and (identity.subagent or identity.session_id not in office.live):
            identity = None
        if identity != self._identity:
            self._follow(office, identity)
        return True

    def _follow(self, office: Office, identity: Identity | None) -> None:
        self._disarm(office)
        self._moved_at = time.monotonic()
        self._identity, office.intakes = None, {}
        if identity:
            office.life.show(processes.own_key(), self._fault)
            listening.arm(
                office,
                identity.session_id,
                "courier",
                self._bell.port,
                client_process=identity.process,
            )
        self._identity = identity

    def _is_armed(self, office: Office, identity: Identity) -> bool:
        return office.store.sessions.has_courier(identity.session_id, processes.own_key())

    def _disarm(self, office: Office) -> None:
        if self._identity:
            with office.store.unsynced_transaction():
                office.store.sessions.drop_courier(processes.own_key())
                listening.ring(office, self._identity.session_id, role="courier")

    def _errands(self, office: Office) -> None:
        """Upkeep, and the mail of sessions that have no courier to move it."""
        self._errands_at = time.monotonic()
        elsewhere.keep_link(office)
        upkeep.expire(office)
        upkeep.prune_if_due(office)
        recipients = office.store.offers.busy_recipients()
        alone = [each for each in recipients if not listening.courier_of(office, each)]
        done_at = office.store.upkeep.chore_done_at("errands") if alone else None
        if alone and abs(office.now() - (done_at or 0)) >= limits.SLOW_POLL_S:
            with office.store.unsynced_transaction():  # one courier is enough
                office.store.upkeep.finish_chore("errands", office.now())
            presence.scan(office)
            for recipient in alone:
                delivering.tend(office, recipient)

    def _leave(self, office: Office) -> None:
        self._disarm(office)
        if self._identity:
            office.store.sessions.note_last_moment(self._identity.session_id, office.now())
            presence.scan(office, Depth.RECORDS, only=self._client)
            delivering.review(office, self._identity.session_id)
