"""The link's threads for one hub: one that posts, one that collects and, at home, one that
publishes and fetches the directory. Each has its own store connection and its own HTTP connection,
so none waits for another.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from peerpost.clients.protocol import Depth
from peerpost.core import limits
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import bounds
from peerpost.runtime.context import Runtime
from peerpost.sessions import presence
from peerpost.spaces import connecting, contacts, directory, keys
from peerpost.spaces.collector_token import CollectorToken
from peerpost.spaces.hub_client import HubClient, OutOfReach
from peerpost.spaces.outbox import Poster
from peerpost.spaces.publishing import Publisher
from peerpost.spaces.receiving import Receiver
from peerpost.store.space_rows import Hub

_HELD_UP_S = 2
_log = logging.getLogger(__name__)
_Step = Callable[[], None]


class HubThreads:
    def __init__(self, runtime: Runtime, hub: Hub, home: str | None) -> None:
        self.has_mail, self.must_survey = threading.Event(), threading.Event()
        self.is_caught_up = threading.Event()  # or it has failed to
        self._runtime, self._hub, self._home = runtime, hub, home
        self._is_closed, self._was_cut = threading.Event(), threading.Event()
        self._is_collector = threading.Event()  # nothing is sent before the hub says so
        self._fault: str | None = None
        for work in (self._posting, self._collecting, *([self._publishing] if home else [])):
            threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def close(self) -> None:
        for event in (self._is_closed, self._is_collector, self.has_mail, self.must_survey):
            event.set()

    def _run(self, work: Callable[[Runtime, HubClient], _Step]) -> None:
        """Repeat the work until `close`, after any fault: a full disk or a lock can pass."""
        if work != self._collecting:
            self._is_collector.wait()
        while not self._is_closed.is_set():
            try:
                with (
                    closing(self._runtime.another()) as runtime,
                    connecting.connected(runtime, self._hub) as client,
                ):
                    self._repeat(runtime, client, work(runtime, client))
            except Exception as error:
                self._note(error)
                if isinstance(error, Refused) and error.code == "profile-copied":
                    self.close()
                self._is_closed.wait(limits.SLOW_POLL_S)

    def _repeat(self, runtime: Runtime, client: HubClient, step: _Step) -> None:
        hub, pause_s, interruptions = self._hub, bounds.FIRST_RETRY_S, 0
        while not self._is_closed.is_set():
            try:
                step()
                pause_s = bounds.FIRST_RETRY_S
            except OutOfReach as trouble:
                if trouble.code != "rate-limited":
                    connecting.note_trouble(runtime, hub, trouble.message)
                    self._note(trouble)
                self._is_closed.wait(pause_s)
                pause_s = min(pause_s * 1.5, bounds.LAST_RETRY_S)
                continue
            if client.token != hub.token:
                hub = connecting.keep_login(runtime, hub, client)
            if client.interruptions != interruptions:
                # The hub may have come back with less than it had.
                interruptions = client.interruptions
                for event in (self._was_cut, self.has_mail, self.must_survey):
                    event.set()

    def _note(self, error: Exception) -> None:
        self.is_caught_up.set()
        if self._fault != str(error):
            self._fault = str(error)
            _log.warning("%s", error, exc_info=not isinstance(error, PeerpostError))

    def _collecting(self, runtime: Runtime, client: HubClient) -> _Step:
        receiver = Receiver(runtime, keys.of(runtime), self._hub.id)
        token = CollectorToken(self._runtime.folder, self._hub.id)
        taken: list[str] = []
        wait_s = 0.0

        def step() -> None:
            nonlocal taken, wait_s
            # After a failure it does not wait, so that the end of the trouble is known at once.
            waiting_s, wait_s, asked_at = wait_s, 0, time.monotonic()
            turn, is_new = token.to_show()
            try:
                collected = client.collect(taken, waiting_s, turn)
            except Refused as refusal:
                if refusal.code == "profile-copied":
                    token.lose(turn)
                    connecting.refuse_if_overtaken(runtime, self._hub.id)
                    return
                raise
            token.confirm(turn, collected.turn_number)
            self._is_collector.set()
            complaints = receiver.take(collected.arrivals) if collected.arrivals else []
            taken = [arrival.ticket for arrival in collected.arrivals]
            if complaints:
                client.post(complaints)
            connecting.note_trouble(runtime, self._hub, None)
            if self._fault:
                self._fault = None
                _log.info("The hub at %s answers.", client.addresses[0])
            if not collected.more:
                self.is_caught_up.set()
            # Or a hub that never waits would keep this spinning. It answers a new turn at once.
            if waiting_s and not taken and not (is_new and collected.turn_number):
                self._is_closed.wait(asked_at + bounds.FIRST_RETRY_S - time.monotonic())
            wait_s = bounds.LONG_POLL_S

        return step

    def _posting(self, runtime: Runtime, client: HubClient) -> _Step:
        poster = Poster(runtime, keys.of(runtime), self._hub.id, client)
        query_at, retry_at, interval_s = 0.0, 0.0, float(bounds.FIRST_QUERY_S)
        lookup_at = 0.0

        def step() -> None:
            nonlocal query_at, retry_at, interval_s, lookup_at
            self.has_mail.clear()
            now = time.monotonic()
            if retry := now >= retry_at:
                retry_at = now + _HELD_UP_S
            if has_posted := poster.post(retry=retry):
                interval_s = bounds.FIRST_QUERY_S
                query_at = min(query_at, now + interval_s)
            if self._was_cut.is_set():
                self._was_cut.clear()
                query_at, interval_s = now, bounds.FIRST_QUERY_S
            if now >= lookup_at:
                lookup_at = now + bounds.TASK_LOOKUP_S
                directory.refresh_workers(runtime, self._hub, client)
            if now >= query_at:
                poster.query()
                query_at, interval_s = now + interval_s, min(interval_s * 2, bounds.LAST_QUERY_S)
            elif not has_posted:
                self.has_mail.wait(_HELD_UP_S)

        return step

    def _publishing(self, runtime: Runtime, client: HubClient) -> _Step:
        publisher = Publisher(runtime, self._home or "")
        keeper = directory.CacheKeeper(runtime, client, self._home or "")
        deepened_at = -float("inf")

        def publish() -> None:
            if (home := contacts.home(runtime)) and home.name == self._home:
                try:
                    publisher.publish(client, home)
                except Refused as refusal:
                    trouble = refusal.message
                    if trouble != home.trouble:
                        runtime.store.spaces.set_registration_trouble(home.name, trouble)

        def step() -> None:
            nonlocal deepened_at
            self.must_survey.clear()
            is_deep = time.monotonic() - deepened_at >= bounds.DEEP_SURVEY_S
            snapshot = presence.scan(runtime, Depth.RECORDS if is_deep else Depth.LIVE)
            deepened_at = time.monotonic() if is_deep else deepened_at
            publisher.survey(snapshot, everything=False)
            publish()
            done_at = runtime.store.upkeep.chore_done_at("publish") or 0
            if abs(runtime.now() - done_at) >= bounds.FULL_SURVEY_S:
                snapshot = presence.scan(runtime, Depth.EVERYTHING)
                publisher.survey(snapshot, everything=True)
                publish()
                runtime.store.upkeep.finish_chore("publish", runtime.now())
            keeper.refresh_if_due()
            if self.must_survey.wait(bounds.SURVEY_S):
                publisher.hurry()
                keeper.is_wanted = True

        return step
