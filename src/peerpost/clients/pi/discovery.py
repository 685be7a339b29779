"""Finding sessions in the extension's records, among processes, and in transcripts."""

import os
import time
from collections import Counter
from collections.abc import Collection, Sequence

from peerpost.clients import protocol
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import record_bytes
from peerpost.clients.kit.record_survey import RecordSurveyor
from peerpost.clients.pi import RECORDS, entries, records, roots
from peerpost.clients.protocol import Depth, Identity, Sighting, Survey
from peerpost.host import files, processes

_SWITCH_S = 30  # for the extension to come back after /reload, /new or /resume
_UNTOLD = (
    "It runs in {cwd} without peerpost, and pi does not tell which session it has open. "
    "Run `peerpost install pi`, then /reload there."
)
_UNKNOWN_FORMAT = (
    "Its format is not understood, so mail for this session cannot be proven. Upgrade peerpost."
)


class Discovery(protocol.Discovery):
    pulse = staticmethod(record_bytes)

    def survey(self, depth: Depth) -> Survey:
        return _Surveyor(self.surroundings, depth).run(RECORDS.paths(self.surroundings))

    def survey_some(self, sources: Collection[str]) -> Survey:
        return _Surveyor(self.surroundings, Depth.LIVE).some(sources)

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        if transcript and os.path.isfile(transcript):
            return transcript
        # pi names the file before it writes it, and only a file that was moved is elsewhere.
        return None if transcript else roots.find_transcript(self.surroundings, session_id)

    def resume_command(self, saved: protocol.StoppedSession) -> protocol.Command:
        # By its id, pi would look in the usual folders only.
        return roots.command(
            self.surroundings, saved.root, saved.cwd, "--session", saved.transcript
        )

    def identify(self, origin: protocol.Origin, live: Sequence[Sighting]) -> Identity | None:
        """Go by ancestry, and by the variables where one process holds several sessions."""
        environment = self.surroundings.environment
        of_courier = environment.get("PEERPOST_PI_SESSION", "").lower()
        of_shell = environment.get("PI_SESSION_ID", "").lower()
        for distance, pid in enumerate(origin.ancestors):
            here = [each for each in live if processes.local_pid(each.process) == pid]
            for each in here:
                if entries.own_id_in(each.id) == (of_courier or of_shell):
                    return Identity(each.id, distance, each.process)
            if here and not of_courier:
                # Its shell tool names another session: one that it runs without the extension.
                return Identity(here[0].id, distance, here[0].process, subagent=bool(of_shell))
        if of_courier or not of_shell:
            return None
        of_file = entries.id_in_name(environment.get("PI_SESSION_FILE", ""))
        return Identity(of_file or of_shell, protocol.BY_ENVIRONMENT)


class _Surveyor(RecordSurveyor):
    def run(self, paths: Collection[str]) -> Survey:
        super().run(paths)
        if self._depth == Depth.EVERYTHING:
            self._transcripts()
        return self._survey

    def _record(self, path: str, content: rows.Row) -> None:
        record = records.parse(content, path)
        state = self._surroundings.life.of(record.process)
        is_overdue = record.closed_at and abs(time.time() - record.closed_at) > _SWITCH_S
        if state == "stopped" or is_overdue:
            self._spent.append(path)
        if is_overdue and state == "running":
            return
        if record.closed_at and (is_overdue or not record.is_reloading):
            state = "stopped"
        self._survey.sightings.append(record.sighting(state))
        self._recorded.add(record.process)
        opened = self._surroundings.memo("opened", record.session_id)
        if record.transcript and record.transcript != opened:
            self._remember("opened", record.session_id, record.transcript)
        if state == "running" and record.transcript and self._depth > Depth.LIVE:
            with self._reading(record.transcript):
                self._header(record.transcript)

    def _find_bare(self) -> list[Sighting]:
        if not roots.find(self._surroundings):
            return []
        from peerpost.clients.pi import bare

        by_cwd: dict[str, list[processes.Process]] = {}
        for process, cwd in bare.all_processes():
            if self._is_bare(process):
                by_cwd.setdefault(cwd, []).append(process)
        listed = {each.id for each in self._survey.sightings if each.state != "stopped"}
        sightings = []
        for cwd, running in by_cwd.items():
            found = []
            with self._reading(cwd):
                found = bare.sessions(self._surroundings, cwd, running, listed)
            for each in found:
                with self._reading(each.path):
                    seen = self._transcript(each.session_id, each.root, each.path)
                    state: processes.Liveness = "running" if each.process else "unknown"
                    sightings.append(seen._replace(state=state, process=each.process))
            for process in running:
                is_starting = time.time() - process.started_at < bare.START_UP_S
                is_told = process.key in (each.process for each in found)
                if not is_told and (found or not is_starting):
                    self._report(f"pi, process {process.pid}", _UNTOLD.format(cwd=cwd))
        return sightings

    def _transcripts(self) -> None:
        listed = {sighting.id for sighting in self._survey.sightings}
        stamps, opened = self._surroundings.memos("stamp"), self._surroundings.memos("opened")
        by_root = {root: self._files_in(root) for root in roots.find(self._surroundings)}
        copies = Counter(session_id for found in by_root.values() for session_id in found)
        for root, found in by_root.items():
            for session_id, path in found.items():
                with self._reading(path):
                    facts = os.stat(path)
                    # A copy that was passed over must be sighted again once the original is gone.
                    stamp = f"{files.stamp(facts)}:{copies[session_id]}"
                    if session_id in listed or stamps.get(path) == stamp:
                        continue
                    if _written_at(opened.get(session_id, path)) <= facts.st_mtime:
                        self._survey.sightings.append(self._transcript(session_id, root, path))
                        self._remember("stamp", path, stamp)

    def _files_in(self, root: str) -> dict[str, str]:
        """Each session's latest file: `/export` and `/import` make more under the same id."""
        found: dict[str, str] = {}
        with self._reading(os.path.join(root, "sessions")):
            for folder in roots.all_folders(self._surroundings, root):
                with self._reading(folder):
                    for session_id, path in roots.transcripts(folder):
                        other = found.get(session_id)
                        found[session_id] = max(other, path, key=_written_at) if other else path
        return found

    def _transcript(self, session_id: str, root: str, path: str) -> Sighting:
        header = self._header(path)
        names = entries.last_naming(path) if entries.is_understood(header) else []
        return Sighting(
            id=session_id,
            state="stopped",
            root=root,
            cwd=rows.text(header, "cwd"),
            transcript=path,
            display_name=rows.text(names[0], "name") if names else None,
            active_at=os.path.getmtime(path),
            given_names=records.given_names(header, names),
        )

    def _header(self, path: str) -> rows.Row:
        header = entries.header(path)
        # The first format has no version, and pi converts it on resume.
        is_oldest = header.get("type") == "session" and "version" not in header
        if not (entries.is_understood(header) or is_oldest) and os.path.getsize(path):
            self._report(path, _UNKNOWN_FORMAT)
        return header


def _written_at(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0
