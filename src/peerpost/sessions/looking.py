"""Looking at a few sessions at the cost of those alone, however many others run.

A client stamps its sources: the files and folders that could start or name a session. A source
whose stamp is what it was when the store last agreed with it has nothing new to tell of names. So a
look reads only the changed sources, and those of the sessions that it is asked about, whose
processes may have ended without a trace.

If that shows a session that has begun, ended or been named, the whole client is surveyed and
recorded, just as a scan does: such a change can bear on others.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import WHOLE, Depth, Origin, Sighting, Stamps, Survey
from peerpost.core.errors import EnvironmentFault
from peerpost.runtime import source_map
from peerpost.runtime.context import Runtime
from peerpost.runtime.source_map import SourceMap
from peerpost.sessions import conversations, reconciling, surveying
from peerpost.store.rows import SessionRow

_MEMO = "sources"


class Look(Mapping[str, Sequence[Sighting]]):
    """The running sessions. Each is looked at when first asked for, and that answer stands."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._answers: dict[str, Sequence[Sighting]] = {}
        self._maps: dict[str, SourceMap] = {}  # of the clients that it has caught up with
        self._first: set[str] = set()  # those that this process has not looked at before
        self._surveyed: dict[str, dict[str, list[Sighting]]] = {}  # those that it took in whole

    def __getitem__(self, session_id: str) -> Sequence[Sighting]:
        if session_id not in self._answers:
            self.take_in([session_id])
        if not (sightings := self._answers[session_id]):
            raise KeyError(session_id)
        return sightings

    def __iter__(self) -> Iterator[str]:
        for client in PACKAGES:
            self.catch_up(client)
            self._survey(client)
        sighted = [each for live in self._surveyed.values() for each in live]
        return (each for each in dict.fromkeys([*sighted, *self._answers]) if each in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def catch_up(self, client: str) -> None:
        """Record every session of the client that has begun, and every name that was given."""
        if client in self._maps:
            return
        runtime = self._runtime
        if not (known := runtime.source_maps.get(client)):
            known = source_map.from_memo(runtime.store.upkeep.memo(client, _MEMO, ""))
            self._first.add(client)
        self._maps[client] = known
        stamps = runtime.client(client).stamps(known.process_by_source)
        if not (changed := known.changed(stamps)):
            runtime.source_maps[client] = known
        elif self._confirm(client, changed, []):
            self._keep(client, known.with_stamps(stamps))
        else:
            self._survey(client, stamps)

    def take_in(self, session_ids: Iterable[str]) -> None:
        """Look closely at these sessions, so that the store is right about them too."""
        wanted = [each for each in session_ids if each not in self._answers]
        by_client: dict[str, list[SessionRow]] = {}
        for row in filter(None, map(self._runtime.find_session, wanted)):
            if row.client in PACKAGES:
                by_client.setdefault(row.client, []).append(row)
        for client, rows in by_client.items():
            self.catch_up(client)
            rows = [row for row in rows if row.id not in self._answers]
            if rows and client not in self._surveyed and not self._confirm(client, set(), rows):
                self._survey(client)
            for row in rows:
                self._answers.setdefault(row.id, self._surveyed.get(client, {}).get(row.id, ()))
        for session_id in wanted:
            self._answers.setdefault(session_id, ())

    def around(self, client: str, origin: Origin) -> list[Sighting]:
        """The client's running sessions that a call from there could belong to."""
        self.catch_up(client)
        if client not in self._surveyed:
            known = self._maps[client]
            groups = [ids for pid in origin.ancestors if (ids := known.ids_by_pid.get(pid))]
            is_shared = any(len(ids) > 1 for ids in groups)
            named = self._runtime.client(client).discovery.named_by(origin) if is_shared else None
            ids = [each for ids in groups for each in ([named] if named in ids else ids) if each]
            rows = [*filter(None, map(self._runtime.find_session, ids))]
            due = [row for row in rows if row.id not in self._answers]
            if len(rows) == len(ids) and (not due or self._confirm(client, set(), due)):
                return [each for row in rows for each in self._answers.get(row.id, ())]
            self._survey(client)
        return [each for group in self._surveyed[client].values() for each in group]

    def _confirm(self, client: str, changed: set[str], rows: list[SessionRow]) -> bool:
        """Read these sources and those of these sessions. False if a whole survey is needed."""
        runtime, known, ids = self._runtime, self._maps[client], []
        for row in rows:
            own = [row.id, *(runtime.store.sessions.ids_of(row.id) if row.client_id else ())]
            if row.state != "stopped" and known.by_id.keys().isdisjoint(own):
                return False
            ids += own
        sources, expected = known.linked(changed, ids)
        if WHOLE in sources:
            return False
        if not sources:
            return True
        survey = surveying.survey_of(runtime, client, Depth.LIVE, sources)
        if survey.memos or not survey.is_conclusive:
            return False
        is_alike = {*source_map.entries_of(survey.sightings)} == expected
        if not (is_alike and self._record_facts(client, survey, rows)):
            return False
        self._answers = surveying.running_in([survey]) | self._answers
        return True

    def _record_facts(self, client: str, survey: Survey, rows: list[SessionRow]) -> bool:
        """Record such news as a title or a time. False if there is news of another kind."""
        runtime = self._runtime
        survey.sightings = conversations.attach(runtime, survey.sightings)
        has_moved = any(
            not conversations.is_joined(runtime, *each) for each in survey.continuations
        )
        if has_moved or surveying.has_claims(runtime, survey.sightings):
            return False
        unstopped = [row for row in rows if row.state != "stopped"]
        for news in reconciling.news_in(runtime, unstopped, survey, Depth.LIVE):
            with runtime.store.transaction():
                row = runtime.find_session(news.id)
                is_same_run = row and (row.state, row.process) == ("running", news.process)
                if not is_same_run or news.state != "running":
                    return False
                if reconciling.is_renamed(runtime, news):
                    return False
                reconciling.record(runtime, client, news)
        return True

    def _survey(self, client: str, stamps: Stamps | None = None) -> None:
        """Survey and record the whole client. The stamps were taken before."""
        if client in self._surveyed:
            return
        runtime, stamps = self._runtime, self._maps[client].stamps if stamps is None else stamps
        survey = surveying.reconcile(runtime, Depth.LIVE, [client])[1][client]
        self._surveyed[client] = surveying.running_in([survey])
        stamps = stamps if survey.is_conclusive else {WHOLE: None}
        self._keep(client, SourceMap(stamps, source_map.entries_of(survey.sightings)))

    def _keep(self, client: str, known: SourceMap) -> None:
        """Keep the map for later looks. A process's first look also leaves it to the next process.

        Any older map is just as true, so that is worth neither a wait nor an error.
        """
        runtime, store = self._runtime, self._runtime.store
        self._maps[client] = known
        # Inside a caller's transaction, what was recorded may yet be rolled back.
        store.after_commit(lambda: runtime.source_maps.update({client: known}))
        if client in self._first and known.stamps.get(WHOLE, 0) is not None:
            with suppress(EnvironmentFault), store.without_waiting(), store.unsynced_transaction():
                store.upkeep.set_memo(client, _MEMO, "", known.as_memo())
