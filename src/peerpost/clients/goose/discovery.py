"""Finding Goose's sessions: by the plugin's records, or without it by the process list."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from peerpost.clients import protocol
from peerpost.clients.goose import copies, database, hosts, launches, places, sightings
from peerpost.clients.goose.database import Database, GooseSession
from peerpost.clients.goose.records import Record, Records
from peerpost.clients.kit.database import Unreadable
from peerpost.clients.kit.discovery import Surveyor, nearest
from peerpost.clients.protocol import Depth, Identity, Sighting, Surroundings, Survey
from peerpost.core.text import count
from peerpost.host import processes

_STARTING_S = 30
_NESTING = 8


class Discovery(protocol.Discovery):
    def survey(self, depth: Depth) -> Survey:
        return _Surveyor(self.surroundings, depth).run()

    def survey_some(self, sources: Collection[str]) -> Survey:
        return _Surveyor(self.surroundings, Depth.LIVE).some(sources)

    def pulse(self, sighting: Sighting) -> object:
        record = Records(self.surroundings).current(sighting.detail.record)
        return record, sighting.detail.host and hosts.of(self.surroundings, sighting.process or "")

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        roots = [root] if root else places.roots(self.surroundings)
        return next(filter(None, (database.locate(each, session_id) for each in roots)), None)

    def resume_command(self, saved: protocol.StoppedSession) -> protocol.Command:
        variables = places.variables_for(self.surroundings, saved.root)
        with suppress(OSError), database.opened(saved.root or "") as db:
            # Without it, a resume turns every mode into `auto`, which asks for nothing.
            if (session := db.by_id(saved.id)) and session.asks and session.mode:
                variables["GOOSE_MODE"] = session.mode
        command = ["goose", "session", "--resume", "--session-id", places.own_id_in(saved.id)]
        return protocol.Command(command, saved.cwd, variables)

    def identify(self, origin: protocol.Origin, live: Sequence[Sighting]) -> Identity | None:
        environment = self.surroundings.environment
        own_id = origin.meta.get("agent-session-id") or environment.get(places.SESSION_VARIABLE)
        if not own_id or not isinstance(own_id, str):
            return None
        # Every descendant inherits the id, so the session's process must be an ancestor too.
        itself = [each for each in live if places.own_id_in(each.id) == own_id]
        if identity := nearest(itself, origin.ancestors):
            return identity
        session, is_subagent = _main_session(self.surroundings, own_id)
        if session is None:
            return None
        main = [each for each in live if each.detail.record.id == session.id]
        identity = nearest(main, origin.ancestors) or Identity(session.id, protocol.BY_ENVIRONMENT)
        return identity._replace(subagent=is_subagent)


class _Surveyor(Surveyor):
    def __init__(self, surroundings: Surroundings, depth: Depth) -> None:
        super().__init__(surroundings, depth)
        self._records = Records(surroundings)
        self._originals = copies.Originals(surroundings, self._survey)

    def run(self) -> Survey:
        saved = self._records.all()
        known = [record for record in saved if record.heard or self._depth == Depth.LIVE]
        if lost := self._records.lost():
            known.append(lost)
        known += self._around_this_command(known)
        roots = places.roots(self._surroundings) if self._depth > Depth.LIVE else []
        roots = list(dict.fromkeys([*roots, *(record.root for record in known)]))
        if self._depth > Depth.LIVE:
            known += self._from_the_process_list(roots, known)
        for root in roots:
            self._read(root, [record for record in known if record.root == root])
        self._save_inferred(saved, known)
        return self._survey

    def some(self, sources: Collection[str]) -> Survey:
        known = self._records.named(places.parts_of(each)[1] for each in sorted(sources))
        for root in dict.fromkeys(record.root for record in known):
            self._read(root, [record for record in known if record.root == root])
        return self._survey

    def _around_this_command(self, known: list[Record]) -> list[Record]:
        """Make a record for the session that runs this command, which needs no plugin to tell."""
        own_id = self._surroundings.environment.get(places.SESSION_VARIABLE)
        if not own_id or any(places.own_id_in(record.id) == own_id for record in known):
            return []
        launch = launches.nearest(processes.ancestors())
        if not launch or any(each.heard and each.process == launch.process.key for each in known):
            return []
        session, _ = _main_session(self._surroundings, own_id)
        if not session or any(record.id == session.id for record in known):
            return []
        return [sightings.record_of(session, launch, heard=False)]

    def _from_the_process_list(self, roots: list[str], known: list[Record]) -> list[Record]:
        """Infer records for the processes without the plugin. What is in doubt is `unknown`."""
        settled = {record.process for record in known}
        silent = [each for each in launches.running() if each.process.key not in settled]
        if not silent:
            return []
        changed = self._changed_without_plugin(roots, silent[0].process.started_at)
        makers = {s.id: key for s in changed if (key := self._surroundings.memo("maker", s.id))}
        candidates, inferred = launches.candidates(silent, changed, makers), []
        for launch in silent:
            possible = candidates.get(launch.process.key)
            if possible and len(possible) == 1 and not launch.is_server:
                inferred.append(sightings.record_of(possible[0], launch, heard=False))
                if not launch.resumes and possible[0].id not in makers:
                    self._remember("maker", possible[0].id, launch.process.key)
            elif possible:
                self._survey.sightings += [
                    sightings.of_stopped(each, is_news=True)._replace(state="unknown")
                    for each in possible
                ]
            elif possible is not None and launch.surface == "cli":
                self._report_unplaced(launch)
        return inferred

    def _changed_without_plugin(self, roots: list[str], since: float) -> list[GooseSession]:
        found = []
        for root in roots:
            with suppress(Unreadable), database.opened(root) as db:
                changed = db.changed_since(since)
                found += [s for s in changed if not (s.is_subagent or db.has_peerpost(s))]
        return found

    def _report_unplaced(self, launch: launches.Launch) -> None:
        if time.time() - launch.process.started_at > _STARTING_S:
            message = (
                "Its session is in no data folder that peerpost knows. Name that folder under "
                "`roots` in peerpost's settings."
            )
            self._report(f"Goose process {launch.process.pid}", message)

    def _read(self, root: str, records: list[Record]) -> None:
        try:
            opened = database.by_ids(root, tuple(each.id for each in records))
            found = [
                sightings.of_open(each, opened[each.id], self._surroundings) for each in records
            ]
            for session in filter(None, opened.values()):
                self._originals.admit(session, is_open=True)
            if self._depth > Depth.LIVE:
                with database.opened(root) as db:
                    self._read_stopped(db, {record.id for record in records})
        except Unreadable as error:
            found = [sightings.of_open(record, None, self._surroundings) for record in records]
            message = f"Goose's sessions cannot be read ({error}), so their mail waits."
            self._report(places.database(root), message)
        self._survey.sightings += found

    def _read_stopped(self, db: Database, open_ids: set[str]) -> None:
        memo = self._surroundings.memo("read-until", db.root)
        if self._depth == Depth.EVERYTHING:
            sessions = db.sessions()
        else:
            sessions = db.changed_since(float(memo)) if memo else db.named_or_archived()
        self._survey.sightings += [
            sightings.of_stopped(each, is_news=bool(memo) and each.updated_at > float(memo or 0))
            for each in sessions
            if each.id not in open_ids and not each.is_subagent and each.kind != "hidden"
            if self._originals.admit(each, is_open=False)
        ]
        if db.strange_ids:
            what = count(len(db.strange_ids), "session")
            message = f"The id or the time of creation is not understood for {what} of Goose's."
            self._report(places.database(db.root), message)
        latest = min(max((each.updated_at for each in db.latest()), default=0), time.time())
        if str(int(latest)) != memo:
            self._remember("read-until", db.root, str(int(latest)))

    def _save_inferred(self, saved: list[Record], known: list[Record]) -> None:
        """Bring the saved records in line, since a send does not read the process list itself."""
        with suppress(OSError):
            for record in set(saved) - set(known):
                self._records.remove(record)
            for record in set(known) - set(saved):
                with self._records.locked():
                    if self._records.current(record) is None:
                        self._records.save(record)


def _main_session(surroundings: Surroundings, own_id: str) -> tuple[GooseSession | None, bool]:
    """The session, or the one that it is a subagent of; and whether it is a subagent."""
    with suppress(Unreadable), database.opened(places.default_root(surroundings)) as db:
        session = db.by_own_id(own_id)
        for depth in range(_NESTING):
            if session is None or not session.is_subagent:
                return session, depth > 0
            session = db.by_own_id(session.parent or "")
    return None, False
