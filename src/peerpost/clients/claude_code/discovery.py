"""Finding sessions in Claude Code's registry, its jobs, the desktop app's store and transcripts."""

import os
import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from peerpost.clients import protocol
from peerpost.clients.claude_code import ROOTS, desktop, entries, jobs, liveness, naming, registry
from peerpost.clients.claude_code.jobs import Job
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.kit.discovery import Surveyor, nearest, record_bytes, stamp_of
from peerpost.clients.protocol import Depth, Identity, Sighting, Surroundings, Survey
from peerpost.core.names import GivenName
from peerpost.host import changes, files, processes

# By record path: its stamp, and what it said.
Settled = dict[str, tuple[changes.Stamp, Sighting]]
_REWRITE_S = 0.02
_STAMPS_READ_SINGLY = 100
_JOB_START_S = 30
_NO_DESKTOP_STORE = (
    "Its store was not found, so its sessions have no titles and none is known to be archived. "
    "Report that, with the output of `peerpost doctor --report`."
)


class Discovery(protocol.Discovery):
    pulse = staticmethod(record_bytes)

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._settled: Settled = {}

    def survey(self, depth: Depth) -> Survey:
        earlier, self._settled = self._settled, {}
        return _Surveyor(self.surroundings, depth, earlier, self._settled).run()

    def survey_some(self, sources: Collection[str]) -> Survey:
        return _Surveyor(self.surroundings, Depth.LIVE, self._settled, self._settled).some(sources)

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        is_its_own = os.path.basename(transcript or "").lower() == f"{session_id}.jsonl"
        if is_its_own and os.path.isfile(transcript or ""):
            return transcript
        places = [root] if root else ROOTS.find(self.surroundings)
        return next(filter(None, (entries.find_transcript(p, session_id) for p in places)), None)

    def resume_command(self, saved: protocol.StoppedSession) -> protocol.Command:
        # A job that has had no prompt yet has no transcript of its own, and only this opens it.
        root = saved.root or os.path.join(self.surroundings.home, *ROOTS.usual)
        job = jobs.read(root, saved.id[:8])
        arguments = ["--resume", os.path.basename(saved.transcript).removesuffix(".jsonl")]
        if job and job.session_id == saved.id:
            arguments = ["attach", job.short_id]
        return ROOTS.command(self.surroundings, saved.root, saved.cwd, *arguments)

    def identify(self, origin: protocol.Origin, live: Sequence[Sighting]) -> Identity | None:
        if identity := nearest(live, origin.ancestors):
            return identity
        # In a sandbox, or behind a daemonized shell, the client is no visible ancestor.
        session_id = self.surroundings.environment.get("CLAUDE_CODE_SESSION_ID")
        return Identity(session_id.lower(), protocol.BY_ENVIRONMENT) if session_id else None


class _Surveyor(Surveyor):
    def __init__(
        self, surroundings: Surroundings, depth: Depth, earlier: Settled, settled: Settled
    ) -> None:
        """`earlier` is what this process has read before, and `settled` is filled for next time."""
        super().__init__(surroundings, depth)
        self._earlier, self._settled = earlier, settled
        self._jobs_with_record: set[str | None] = set()
        self._stamps: Mapping[str, str] = {}
        self._stamps_asked = 0

    def run(self) -> Survey:
        all_roots = ROOTS.find(self._surroundings)
        roots_by_pid: dict[int, list[str]] = {}
        for root in all_roots:
            for entry in self._entries(os.path.join(root, "sessions")):
                if pid := registry.pid_in(entry.name):
                    roots_by_pid.setdefault(pid, []).append(root)
        for pid, places in roots_by_pid.items():
            for root in _without_copies(pid, places):
                if not self._is_as_before(registry.path_of(root, pid)):
                    self._record(root, pid)
        for root in all_roots:
            self._jobs_without_record(root)
        if self._depth == Depth.EVERYTHING:
            listed = {each.id for each in self._survey.sightings if each.state == "running"}
            for root in all_roots:
                self._transcripts(root, listed)
        self._desktop()
        return self._survey

    def some(self, paths: Collection[str]) -> Survey:
        """Read these records. A job or a desktop record that has news calls for a whole survey."""
        for path in sorted(paths):
            folder, _, name = path.rpartition(os.sep)
            above, _, folder_name = folder.rpartition(os.sep)
            if folder_name == "sessions":
                if (pid := registry.pid_in(name)) and not self._is_as_before(path):
                    self._record(above, pid)
            elif name == "state.json":
                job = jobs.read(os.path.dirname(above), folder_name)
                self._survey.is_settled &= not (job and (job.dialog or _is_starting(job)))
            else:
                self._survey.is_settled &= not self._is_new(path)
        self._link_desktop_records()
        return self._survey

    def _is_as_before(self, path: str) -> bool:
        """Reuse the last sighting if the record and its process are unchanged, and say so."""
        if self._depth > Depth.LIVE or not (earlier := self._earlier.get(path)):
            return False
        stamp, sighting = earlier
        process = processes.find(sighting.detail.pid)
        now = process and (*changes.stamps([path]), process.suspended, process.key)
        if now != (stamp, False, sighting.process):
            return False
        self._settled[path] = earlier
        self._survey.sightings.append(sighting)
        self._jobs_with_record.add(sighting.detail.job)
        return True

    def _record(self, root: str, pid: int) -> None:
        path = registry.path_of(root, pid)
        if not (exists := _exists(pid)) and not self._is_new(path):
            return
        began_ns, (stamp,) = time.time_ns(), changes.stamps([path])
        if not (record := self._attempt(path, lambda _: _read_settled(root, pid))):
            if exists and os.path.exists(path):
                self._survey.doubtful_pids.add(pid)
            return
        state, process = liveness.of(record, self._surroundings.life)
        if state == "stopped":
            if self._depth == Depth.LIVE or not self._is_new(path):
                return
            self._remember("stamp", path, stamp_of(path))
        if record.parked_as and (job := jobs.read(root, record.parked_as)):
            self._survey.continuations.append((record.session_id, job.first_id))
        if record.is_spare or record.parked_as:
            return
        if record.activity_since is None and (job := jobs.read(root, record.job)):
            # Started again, it has a throwaway id and the job's name until it has loaded.
            record = record._replace(session_id=job.session_id)
        names = naming.read(
            record,
            self._surroundings.memo("names", record.session_id),
            is_running=processes.local_pid(process) is not None,
            thorough=self._depth > Depth.LIVE,
        )
        if names.memo:
            self._remember("names", record.session_id, names.memo)
            self._note_origin(root, jobs.read(root, record.job))
        title = record.name if record.name_source == "auto" else names.title
        sighting = record.sighting(state, process)._replace(
            transcript=names.transcript, title=None if record.surface == "desktop" else title
        )
        self._survey.sightings.append(
            sighting._replace(given_names=names.given_names, after_clear=names.after_clear)
        )
        if state != "stopped":
            self._jobs_with_record.add(record.job)
        is_at_rest = changes.was_at_rest(stamp, began_ns) and not names.memo
        if is_at_rest and sighting.activity and processes.local_pid(process):
            self._settled[path] = stamp, sighting

    def _note_origin(self, root: str, job: Job | None) -> None:
        """Find the conversation that a job goes on with, if it was moved there from a terminal."""
        if job and job.moved_from:
            self._survey.continuations.append((job.moved_from, job.first_id))
        elif job and job.is_from_terminal:
            for entry in self._entries(entries.project_folder(root, job.cwd or "")):
                with suppress(OSError):
                    if entry.is_file() and entry.stat().st_mtime >= job.created_at - _JOB_START_S:
                        self._note_continuations(entry.name.partition(".")[0], entry.path)

    def _note_continuations(self, session_id: str, path: str) -> None:
        later = self._attempt(path, entries.continuations) or []
        self._survey.continuations += [(session_id.lower(), each) for each in later]

    def _jobs_without_record(self, root: str) -> None:
        """Sight the jobs that have no record yet: they are starting, or a dialog blocks them."""
        supervisor = jobs.supervisor(root)
        if not supervisor or liveness.of(supervisor, self._surroundings.life)[0] != "running":
            return
        for job in jobs.all_in(root, without=self._jobs_with_record):
            is_blocked = job.dialog and job.created_at >= supervisor.started_at - _JOB_START_S
            if not (_is_starting(job) or is_blocked):
                continue
            self._note_origin(root, job)
            self._survey.sightings.append(
                Sighting(
                    job.session_id,
                    "running",
                    root,
                    cwd=job.cwd,
                    surface="background",
                    display_name=job.name,
                    activity="needs-person" if job.dialog else None,
                    given_names=job.given_names(job.created_at),
                    detail=job,
                )
            )

    def _transcripts(self, root: str, listed: set[str]) -> None:
        projects = os.path.join(root, "projects")
        for project in self._entries(projects):
            for entry in self._entries(project.path):
                stem, _, extension = entry.name.lower().partition(".")
                is_session = extension == "jsonl" and not stem.startswith("agent-")
                if is_session and stem not in listed and self._is_new(entry.path):
                    self._transcript(root, stem, entry.path)

    def _transcript(self, root: str, session_id: str, path: str) -> None:
        if not re.fullmatch(registry.SESSION_ID, session_id) or not os.path.isfile(path):
            return
        self._remember("stamp", path, stamp_of(path))
        self._note_continuations(session_id, path)
        titles = self._attempt(path, entries.titles)
        head, (name, title) = entries.head(path), titles or (None, None)
        active_at = self._attempt(path, os.path.getmtime)
        # A fork shares its parent's first row, and so its date: peerpost lets neither win.
        given_name = GivenName(
            name or "", head.began_at or 0, "inherited" if head.is_branch else "found"
        )
        self._survey.sightings.append(
            Sighting(
                id=session_id,
                state="stopped",
                root=root,
                cwd=self._attempt(path, entries.moved_to) or head.cwd,
                surface=head.surface,
                transcript=path,
                display_name=name,
                title=None if head.surface == "desktop" else title,
                active_at=active_at,
                given_names=[given_name] if name else (),
            )
        )

    def _desktop(self) -> None:
        paths = running = self._link_desktop_records()
        if self._depth > Depth.LIVE or None in paths:
            stores = desktop.stores(self._surroundings)
            listed = (self._attempt(s, desktop.paths) or [] for s in stores)
            paths = [*desktop.newest(chain(*listed))]
            if running and not stores:
                self._report("the desktop app", _NO_DESKTOP_STORE)
        for path in filter(None, paths):
            if self._is_new(path):
                self._desktop_record(path)

    def _link_desktop_records(self) -> list[str | None]:
        """Add to each of the app's sessions the record that has its title, and list those."""
        sightings, paths = self._survey.sightings, []
        for place, each in enumerate(sightings):
            if each.surface == "desktop":
                paths.append(path := self._surroundings.memo("desktop", each.id))
                if path:
                    sightings[place] = each._replace(sources=(*each.sources, path))
                elif each.state != "stopped":
                    self._survey.is_settled = False
        return paths

    def _desktop_record(self, path: str) -> None:
        stamp = stamp_of(path)
        if sighting := self._attempt(path, desktop.read):
            self._survey.sightings.append(sighting)
            self._remember("stamp", path, stamp)
            self._remember("desktop", sighting.id, path)
            self._remember("desktop-id", sighting.aliases[0], sighting.id)

    def _is_new(self, path: str) -> bool:
        self._stamps_asked += 1
        if self._stamps_asked == _STAMPS_READ_SINGLY:
            self._stamps = self._surroundings.memos("stamp")
        known = self._stamps.get(path) or self._surroundings.memo("stamp", path)
        return known != stamp_of(path)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        return self._attempt(folder, files.entries) or []


def _is_starting(job: Job) -> bool:
    return abs(time.time() - job.created_at) < _JOB_START_S and not job.has_ended


def _without_copies(pid: int, places: list[str]) -> list[str]:
    """Of the roots with a record of this pid, drop those that merely hold a copy of it."""
    if len(places) == 1:
        return places
    best: dict[object, tuple[float, float, str]] = {}
    for root in places:
        try:
            record = registry.read(root, pid)
            process: object = record.start_stamp, record.pid_domain
            rank = record.updated_at, -os.stat(record.path).st_ctime, root
        except (OSError, ValueError):
            process, rank = root, (0, 0, root)
        best[process] = max(best.get(process, rank), rank)
    return [root for *_, root in best.values()]


def _read_settled(root: str, pid: int) -> Record:
    """Read a record, twice if need be: the client rewrites it in place, so it can be torn."""
    try:
        return registry.read(root, pid)
    except ValueError:
        if time.time() - os.path.getmtime(registry.path_of(root, pid)) > 1:
            raise
        time.sleep(_REWRITE_S)
        return registry.read(root, pid)


def _exists(pid: int) -> bool:
    try:
        return processes.find(pid) is not None
    except processes.Hidden:
        return True
