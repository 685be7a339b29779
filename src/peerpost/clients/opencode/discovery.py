"""Finding sessions in the plugin's records, among processes, and in the databases."""

import json
import os
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

from peerpost.clients import protocol
from peerpost.clients.kit import bridge, rows
from peerpost.clients.kit.discovery import record_bytes
from peerpost.clients.kit.record_survey import RecordSurveyor
from peerpost.clients.opencode import (
    RECORDS,
    SESSION_VARIABLE,
    TRAITS,
    database,
    is_in_bare_session,
    records,
)
from peerpost.clients.protocol import Command, Depth, Identity, Sighting, Survey
from peerpost.core.names import GivenName
from peerpost.host import processes, titles

_PROGRAMS = ("opencode", "opencode.exe", ".opencode", ".opencode-wrapp", "opencode-cli")
_START_UP_S = 20
_UNTOLD = (
    "It runs in {cwd} without peerpost, and OpenCode does not tell which session it has open. "
    "Run `peerpost install opencode`, then restart it."
)


class Discovery(protocol.Discovery):
    pulse = staticmethod(record_bytes)

    def survey(self, depth: Depth) -> Survey:
        depth = Depth.RECORDS if is_in_bare_session(self.surroundings) else depth
        return _Surveyor(self.surroundings, depth).run(RECORDS.paths(self.surroundings))

    def survey_some(self, sources: Collection[str]) -> Survey:
        return _Surveyor(self.surroundings, Depth.LIVE).some(sources)

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        path, _, own_id = (transcript or "").rpartition("#")
        if not os.path.lexists(path):
            return None
        with suppress(OSError), database.opened(path) as db:
            return transcript if database.sessions(db, "id = ?", own_id) else None
        return transcript  # it may well be there: mail must not be refused for a locked file

    def resume_command(self, saved: protocol.StoppedSession) -> Command:
        path, _, own_id = saved.transcript.rpartition("#")
        variables = rows.parse(self.surroundings.memo("variables", saved.id) or "")
        folder, name = os.path.split(path)
        is_usual = folder == os.path.realpath(database.data_folder(self.surroundings, usual=True))
        is_data_folder = is_usual or os.path.basename(folder) == "opencode"
        if is_data_folder and not is_usual:
            variables["XDG_DATA_HOME"] = os.path.dirname(folder)
        if name != database.FILE or not is_data_folder:
            variables["OPENCODE_DB"] = path
        return Command(["opencode", "--session", own_id], saved.cwd, variables)

    def identify(self, origin: protocol.Origin, live: Sequence[Sighting]) -> Identity | None:
        """Go by ancestry to the process, and by the plugin's variable to one of its sessions.

        Where only the process can be told, the id is empty: that is no session, and no person.
        """
        environment = self.surroundings.environment
        named, _, role = environment.get(SESSION_VARIABLE, "").lower().partition(" ")
        is_subagent = bool(role or origin.meta.get("subagent"))
        for distance, pid in enumerate(origin.ancestors):
            here = [each for each in live if processes.local_pid(each.process) == pid]
            for each in here:
                if each.id == named or each.detail is None:
                    return Identity(each.id, distance, each.process, is_subagent)
            if here:
                return Identity("", distance)
        if TRAITS.session_variable not in environment:
            return None
        return Identity(named, protocol.BY_ENVIRONMENT, subagent=is_subagent)


class _Surveyor(RecordSurveyor):
    def run(self, paths: Collection[str]) -> Survey:
        super().run(paths)
        if self._depth > Depth.LIVE:
            self._add_stopped()
        return self._survey

    def _record(self, path: str, content: rows.Row) -> None:
        state = self._surroundings.life.of(process := bridge.process_in(content))
        self._recorded.add(process)
        if state == "stopped":
            self._spent.append(path)
        variables = json.dumps(rows.part(content, "variables"))
        for session in rows.parts(content, "sessions"):
            self._survey.sightings.append(seen := records.sighting(content, session, state, path))
            if variables != self._surroundings.memo("variables", seen.id):
                self._remember("variables", seen.id, variables)

    @cached_property
    def _stored(self) -> dict[str, Sighting]:
        """Every session but the subagents', from the database that has its latest state."""
        stored: dict[str, Sighting] = {}
        for path in database.paths(self._surroundings):
            with self._reading(path), database.opened(path) as db:
                for each in database.sessions(db, "parent_id IS NULL"):
                    other = stored.get(session_id := each.id.lower())
                    if other is None or (other.active_at or 0) < each.updated_at:
                        stored[session_id] = Sighting(
                            session_id,
                            "stopped",
                            root=path,
                            cwd=each.cwd,
                            transcript=f"{path}#{each.id}",
                            title=records.title_of(each.title),
                            archived=each.archived,
                            active_at=each.updated_at,
                        )
        return stored

    def _add_stopped(self) -> None:
        """Sight those that have changed. A model titles one once, so a second title is a name."""
        memos = self._surroundings.memos("stored")
        for each in self._stored.values():
            rest = [each.root, each.cwd, each.active_at, each.archived]
            memo = json.dumps({"title": each.title, "rest": rest})
            if memo != (before := memos.get(each.id, "")):
                is_renamed = rows.parse(before).get("title") not in (None, each.title)
                name = GivenName(each.title or "", each.active_at or 0, "standing")
                self._survey.sightings.append(
                    each._replace(given_names=[name] if is_renamed else [])
                )
                self._remember("stored", each.id, memo)
        if {each.source for each in self._survey.problems} & {*database.paths(self._surroundings)}:
            return  # what is missing may be in the one that cannot be read
        known = {*memos, *self._surroundings.memos("variables")}
        for deleted in (each for each in known - self._stored.keys() if memos.get(each) != "{}"):
            self._survey.sightings.append(Sighting(deleted, "stopped", transcript=""))
            self._remember("stored", deleted, "{}")

    def _find_bare(self) -> list[Sighting]:
        if not self._stored:
            return []
        listed = {each.id for each in self._survey.sightings if each.state != "stopped"}
        unlisted = [each for each in self._stored.values() if each.id not in listed]
        fits: dict[str, list[Sighting]] = {}
        for process, cwd in titles.find(_PROGRAMS):
            arguments = processes.arguments(process.pid) or []
            if not self._is_bare(process) or {"attach", "--attach"} & {*arguments}:
                continue
            fits[process.key] = _may_be_open(unlisted, arguments, cwd, process.started_at)
            if not fits[process.key] and time.time() - process.started_at > _START_UP_S:
                self._report(f"OpenCode, process {process.pid}", _UNTOLD.format(cwd=cwd))
        # With several that fit one process, or one that fits several, nobody can tell.
        claims = Counter(each.id for found in fits.values() for each in found)
        return [
            each._replace(state="running", process=process)
            if len(found) == claims[each.id] == 1
            else each._replace(state="unknown")
            for process, found in fits.items()
            for each in found
        ]


def _may_be_open(
    sessions: list[Sighting], arguments: list[str], cwd: str, started_at: float
) -> list[Sighting]:
    """Those that a process without the plugin was told to open, or may have written to since."""
    is_server = records.surface_of(arguments) not in ("cli", "headless")
    near = [each for each in sessions if is_server or each.cwd == cwd]
    opened = (records.session_named_in(arguments) or "").lower()
    if near and {"-c", "--continue"} & {*arguments} and "--fork" not in arguments:
        opened = max(near, key=lambda each: each.active_at or 0).id
    written = {each.id for each in near if (each.active_at or 0) >= started_at}
    return [each for each in sessions if each.id == opened or each.id in written]
