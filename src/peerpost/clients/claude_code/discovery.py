"""Finding sessions in Claude Code's registry, the desktop app's store, and transcripts."""

import os
import re
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from peerpost.clients.claude_code import desktop, liveness, naming, registry, roots, transcript
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.kit import config_roots
from peerpost.clients.protocol import Depth, Sighting, Surroundings, Survey
from peerpost.core.names import Giving
from peerpost.core.records import Problem
from peerpost.host import changes, files, processes

Found = TypeVar("Found")
# By record path: its stamp, its process's state of suspension, and what it said.
Settled = dict[str, tuple[changes.Stamp, bool, Sighting]]
_REWRITE_S = 0.02
_STAMPS_READ_SINGLY = 100


class Discovery:
    def __init__(self, surroundings: Surroundings, depth: Depth, settled: Settled) -> None:
        """`settled` is what the last survey of this process left, and is renewed for the next."""
        self._surroundings, self._depth = surroundings, depth
        self._earlier, self._settled = dict(settled), settled
        settled.clear()
        self._survey = Survey()
        self._basis: list[str] = []
        self._stamps: Mapping[str, str] = {}
        self._stamps_asked = 0

    def run(self) -> Survey:
        candidates = roots.candidates(self._surroundings)
        self._basis += [os.path.join(root, "sessions") for root in candidates]
        all_roots = config_roots.existing(candidates)
        for root in all_roots:
            self._registry(root)
        if self._depth == Depth.EVERYTHING:
            listed = {sighting.id for sighting in self._survey.sightings}
            for root in all_roots:
                self._transcripts(root, listed)
        is_whole = self._desktop()
        if is_whole and not any(suspended for _, suspended, _ in self._settled.values()):
            self._survey.basis = self._basis
        return self._survey

    def _registry(self, root: str) -> None:
        folder = os.path.join(root, "sessions")
        found = self._attempt(folder, lambda: os.listdir(folder)) or []
        for pid in filter(None, map(registry.pid_in, found)):
            self._basis.append(path := registry.path_of(root, pid))
            if self._is_as_before(path, pid):
                continue
            if _exists(pid):
                self._record(root, pid, is_live=True)
            elif self._depth > Depth.LIVE and self._is_new(path):
                self._record(root, pid, is_live=False)

    def _is_as_before(self, path: str, pid: int) -> bool:
        """A courier surveys at most calls, and most records are as they were."""
        if self._depth > Depth.LIVE or not (earlier := self._earlier.get(path)):
            return False
        stamp, suspended, sighting = earlier
        process = processes.find(pid)
        now = process and (*changes.stamps([path]), process.suspended, process.key)
        if now != (stamp, suspended, sighting.process):
            return False
        self._settled[path] = earlier
        self._survey.sightings.append(sighting)
        return True

    def _record(self, root: str, pid: int, *, is_live: bool) -> None:
        path = registry.path_of(root, pid)
        began_ns, (stamp,) = time.time_ns(), changes.stamps([path])
        record = self._attempt(path, lambda: _read_settled(root, pid))
        if record is None:
            if is_live and os.path.exists(path):
                self._survey.doubtful_pids.add(pid)
            return
        state, process = liveness.of(record)
        if state == "stopped":
            if self._depth == Depth.LIVE or not self._is_new(path):
                return
            self._remember(path)
        names = naming.read(
            record,
            self._surroundings.memo("names", record.session_id),
            is_running=state == "running",
            thorough=self._depth > Depth.LIVE,
        )
        if names.memo:
            self._survey.memos.append(("names", record.session_id, names.memo))
        title = record.name if record.name_source == "auto" else names.title
        sighting = sighting_of(record, state, process)._replace(
            transcript=names.transcript, title=None if record.surface == "desktop" else title
        )
        self._survey.sightings.append(
            sighting._replace(givings=names.givings, after_clear=names.after_clear)
        )
        if process and changes.was_at_rest(stamp, began_ns) and not names.memo:
            self._settled[path] = stamp, process.suspended, sighting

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
        self._remember(path)
        titles = self._attempt(path, lambda: transcript.titles(path))
        head, (name, title) = transcript.head(path), titles or (None, None)
        active_at = self._attempt(path, lambda: os.path.getmtime(path))
        # A fork shares its parent's first row, and so its date: the office lets neither win.
        giving = Giving(name or "", head.began_at or 0, "inherited" if head.is_branch else "found")
        self._survey.sightings.append(
            Sighting(
                id=session_id,
                state="stopped",
                root=root,
                cwd=head.cwd,
                surface=head.surface,
                transcript=path,
                display_name=name,
                title=None if head.surface == "desktop" else title,
                active_at=active_at,
                givings=[giving] if name else (),
            )
        )

    def _desktop(self) -> bool:
        """Whether it knew which files to read, and listed no folder."""
        running = [s.id for s in self._survey.sightings if s.surface == "desktop"]
        paths = [self._surroundings.memo("desktop", session_id) for session_id in running]
        if must_list := self._depth > Depth.LIVE or None in paths:
            store = desktop.folder(self._surroundings)
            paths = list(self._attempt(store, lambda: list(desktop.paths(store))) or [])
        for path in filter(None, paths):
            self._basis.append(path)
            if self._is_new(path):
                self._desktop_record(path)
        return not must_list

    def _desktop_record(self, path: str) -> None:
        stamp = _stamp(path)
        if sighting := self._attempt(path, lambda: desktop.read(path)):
            self._survey.sightings.append(sighting)
            self._survey.memos.append(("stamp", path, stamp))
            self._survey.memos.append(("desktop", sighting.id, path))
            self._survey.memos.append(("desktop-id", sighting.aliases[0], sighting.id))

    def _is_new(self, path: str) -> bool:
        self._stamps_asked += 1
        if self._stamps_asked == _STAMPS_READ_SINGLY:
            self._stamps = self._surroundings.memos("stamp")
        known = self._stamps.get(path) or self._surroundings.memo("stamp", path)
        return known != _stamp(path)

    def _remember(self, path: str) -> None:
        self._survey.memos.append(("stamp", path, _stamp(path)))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        return self._attempt(folder, lambda: files.entries(folder)) or []

    def _attempt(self, path: str, read: Callable[[], Found]) -> Found | None:
        try:
            return read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError) as error:
            message = f"Cannot be read: {files.cause(error)}. A session in it may be missing here."
            self._survey.problems.append(Problem(path, message))
            self._survey.memos = [memo for memo in self._survey.memos if memo[1] != path]
            return None


def sighting_of(
    record: Record, state: processes.Liveness, process: processes.Process | None
) -> Sighting:
    return Sighting(
        id=record.session_id,
        state=state,
        root=record.root,
        cwd=record.cwd,
        surface=record.surface,
        display_name=record.name,
        name_is_generated=record.name_source in ("derived", "auto", None),
        former_generated_names=record.former_derived_names,
        active_at=record.updated_at,
        activity=record.activity if process and not process.suspended else None,
        activity_since=record.activity_since,
        process=process.key if process else None,
        detail=record,
    )


def _read_settled(root: str, pid: int) -> Record:
    """The client rewrites its record in place, so a reader can catch it half written."""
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


def _stamp(path: str) -> str:
    try:
        return files.stamp(os.stat(path))
    except OSError:
        return ""
