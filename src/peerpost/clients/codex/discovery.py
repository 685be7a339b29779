"""Codex's sessions, from its own records."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients import protocol
from peerpost.clients.codex import WORKER, daemon, liveness, moves, rollout, roots, threads, windows
from peerpost.clients.codex.liveness import Host
from peerpost.clients.codex.rollout import TurnState
from peerpost.clients.codex.threads import Thread
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import Surveyor, nearest, stamp_of
from peerpost.clients.protocol import Depth, Identity, Sighting, Survey
from peerpost.core import limits
from peerpost.core.text import one_line
from peerpost.host import files, processes

# By `originator`, since `source` calls a terminal in the daemon "vscode".
_SURFACES = {
    "codex-tui": "cli",
    "codex_cli_rs": "cli",
    "codex_exec": "headless",
    "codex_vscode": "vscode",
    "Codex Desktop": "desktop",
    WORKER: "background",
}


class Detail(NamedTuple):
    root: str
    thread_id: str  # a sighting's own id becomes that of its conversation
    host: Host
    is_paused: bool
    bypasses: bool
    in_window: list[windows.LoadedThread]


class Discovery(protocol.Discovery):
    def survey(self, depth: Depth) -> Survey:
        return _Surveyor(self.surroundings, depth).run(roots.to_survey(self.surroundings, depth))

    def survey_some(self, sources: Collection[str]) -> Survey:
        return _Surveyor(self.surroundings, Depth.LIVE).run(roots.find(self.surroundings), sources)

    def named_by(self, origin: protocol.Origin) -> str | None:
        return self._ids_in(origin)[1] or None

    def pulse(self, sighting: Sighting) -> object:
        root, thread_id = sighting.root or "", sighting.detail.thread_id
        if sighting.detail.host.closed_at or not sighting.detail.host.is_traced:
            return time.monotonic()  # only time will tell
        paths = [roots.lock_path(root, thread_id), sighting.transcript or ""]
        paths.append(os.path.join(root, roots.LOCKS))  # its window may open another thread
        # A first turn and a rewind begin a file, and only the database says which.
        paths.append(f"{roots.database(root, 'state')}-wal")
        port = sighting.detail.host.window_port  # only its closing tells that its person has quit
        return [
            *map(stamp_of, paths),
            port and daemon.is_closed(port),
            self.surroundings.memo(liveness.MEMO, thread_id),
        ]

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        for place in [root] if root else roots.find(self.surroundings):
            thread = threads.read(place, [session_id], []).get(session_id)
            if thread and thread.path and os.path.isfile(thread.path):
                return thread.path
        return transcript if transcript and os.path.isfile(transcript) else None

    def resume_command(self, saved: protocol.StoppedSession) -> protocol.Command:
        return roots.command(self.surroundings, saved.root, saved.cwd, "resume", saved.id)

    def identify(self, origin: protocol.Origin, live: Sequence[Sighting]) -> Identity | None:
        """Go by the thread's id. One process hosts many, so ancestry says only that it is Codex."""
        host = nearest(live, origin.ancestors)
        thread_id, session_id = self._ids_in(origin)
        if not thread_id:
            return host and Identity("", host.distance)
        own = next((each for each in live if each.detail.thread_id == session_id), None)
        distance = host.distance if host else protocol.BY_ENVIRONMENT
        identity = Identity(session_id, distance, subagent=thread_id != session_id)
        return identity._replace(session_id=own.id, process=own.process) if own else identity

    def _ids_in(self, origin: protocol.Origin) -> tuple[str, str]:
        """The thread that a call names, and its session: for a subagent they differ."""
        if origin.meta:
            told, keys = dict(origin.meta), ("threadId", "sessionId")
        else:
            told, keys = {**self.surroundings.environment}, ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
        thread_id = (rows.text(told, keys[0]) or "").lower()
        return thread_id, (rows.text(told, keys[1]) or thread_id).lower()


class _Surveyor(Surveyor):
    def run(self, places: list[str], only: Collection[str] | None = None) -> Survey:
        for root in places:
            try:
                ids = roots.threads_with_lock_file(root) if only is None else sorted(only)
                loaded = roots.loaded(root, ids)
            except OSError as error:
                message = f"It cannot be read ({files.cause(error)}), so open threads are not seen."
                self._report(os.path.join(root, roots.LOCKS), message)
                self._survey.doubtful_pids = processes.pids()
                continue
            if loaded:
                self._loaded(root, loaded)
            if self._depth > Depth.LIVE and (
                self._archive_has_changed(root) or self._depth == Depth.EVERYTHING
            ):
                self._stopped(root, loaded, places)
        return self._survey

    def _loaded(self, root: str, ids: list[str]) -> None:
        saved = threads.read(root, ids, self._survey.problems)
        hosts = self._hosts(root, [i for i in ids if not (i in saved and saved[i].is_subagent)])
        saved = {id_: saved.get(id_, Thread(id_, None)) for id_ in hosts}
        by_window: dict[object, list[windows.LoadedThread]] = {}
        found = []
        for thread_id, host in hosts.items():
            thread = saved[thread_id]
            if host is None:
                self._survey.is_settled = False
                if os.path.exists(roots.lock_path(root, thread_id)):
                    found.append(_sighting(root, thread)._replace(state="unknown"))
            elif not host.is_subagent:
                host = self._traced(root, thread, host)
                self._survey.is_settled &= host.is_traced
                in_window = by_window.setdefault(windows.window_of(host) or thread_id, [])
                in_window.append(windows.LoadedThread(thread_id, thread.path, host.loaded_at))
                found.append(self._running(root, thread, host, in_window))
        busy = {each.process for each in found if each.activity == "busy"}
        self._survey.sightings += [
            _with_sources(each) for each in found if not _is_half_made(each, busy)
        ]

    def _hosts(self, root: str, ids: list[str]) -> dict[str, Host | None]:
        hosts = {id_: liveness.remembered(self._surroundings, root, id_) for id_ in ids}
        if unknown := [id_ for id_, host in hosts.items() if host is None]:
            for thread_id, host in liveness.find_hosts(root, unknown).items():
                hosts[thread_id] = host
                if host.kind != "daemon" or host.cwd or not _is_recent(host.loaded_at):
                    self._survey.memos.append(liveness.memo(thread_id, host))
        return hosts

    def _traced(self, root: str, thread: Thread, host: Host) -> Host:
        """Find a newly loaded thread's window, and the conversation that it goes on with."""
        if host.is_traced:
            return host
        traced = host
        if windows.is_due(host):
            traced = host._replace(window_port=daemon.window_port(root, thread.id))
        if earlier := moves.predecessor(self._surroundings, root, thread, traced):
            self._survey.continuations.append((earlier, thread.id))
        is_settled = not (_is_recent(host.loaded_at) or windows.is_due(traced))
        return self._noted(thread.id, host, traced._replace(is_traced=is_settled))

    def _noted(self, thread_id: str, before: Host, after: Host) -> Host:
        if after != before and (after.cwd or not _is_recent(after.loaded_at)):
            self._survey.memos.append(liveness.memo(thread_id, after))
        return after

    def _running(
        self, root: str, thread: Thread, host: Host, in_window: list[windows.LoadedThread]
    ) -> Sighting:
        turn = self._turn_state(thread, host)
        idle_since = turn.since if turn.activity == "idle" else None
        host = self._noted(thread.id, host, windows.note_closing(root, thread.id, host, idle_since))
        activity = turn.activity
        if turn.is_in_tool and host.kind == "daemon":
            activity = "needs-person" if daemon.waits_for_person(root, thread.id) else activity
        surface = _surface(thread.originator or host.originator)
        if host.kind in ("cli", "headless"):
            surface = host.kind
        elif surface == "headless":
            surface = "cli" if host.kind == "daemon" else None  # it was resumed elsewhere
        return _sighting(root, thread)._replace(
            state="running",
            cwd=thread.cwd or host.cwd,
            surface=surface,
            name_is_generated=True,  # Codex does not tell a chosen name from a model's
            active_at=turn.since,
            activity=activity,
            activity_since=turn.since,
            process=host.process,
            detail=Detail(root, thread.id, host, turn.is_paused, thread.bypasses, in_window),
        )

    def _turn_state(self, thread: Thread, host: Host) -> TurnState:
        turn = TurnState("idle")
        try:
            if thread.path and os.path.getsize(thread.path):
                turn = rollout.turn_state(thread.path)
            fault = None if turn.activity else "Its format is not understood"
        except FileNotFoundError:
            fault = None
        except OSError as error:
            turn, fault = TurnState(), f"It cannot be read ({files.cause(error)})"
        if fault:
            message = f"{fault}, so mail to this session has no proof."
            self._report(thread.path or thread.id, message)
        if turn.activity and (turn.since or 0) < host.loaded_at:
            # A turn that a kill cut short has no end on record.
            return TurnState("idle", host.loaded_at, turn.is_paused)
        return turn

    def _archive_has_changed(self, root: str) -> bool:
        with suppress(OSError):
            facts = os.stat(os.path.join(root, roots.ARCHIVE))
            if self._surroundings.memo("archive", root) == files.stamp(facts):
                return False
            if not _is_recent(facts.st_mtime):  # the database follows the folder
                self._remember("archive", root, files.stamp(facts))
            return True
        return False

    def _stopped(self, root: str, loaded: list[str], places: list[str]) -> None:
        known = self._surroundings.memos("thread")
        folders = [os.path.join(each, "") for each in places]
        others = tuple(each for each in folders if not os.path.join(root, "").startswith(each))
        for thread in threads.read(root, None, self._survey.problems).values():
            if (thread.path or "").startswith(others):
                continue  # a copy of a root still names the original's transcripts
            stamp = f"{thread.archived}:{thread.updated_at}:{thread.name}:{thread.path}"
            if not thread.is_subagent and thread.id not in loaded and known.get(thread.id) != stamp:
                self._survey.sightings.append(_sighting(root, thread))
                self._remember("thread", thread.id, stamp)
        self._survey.problems = list(dict.fromkeys(self._survey.problems))


def _sighting(root: str, thread: Thread) -> Sighting:
    return Sighting(
        thread.id,
        "stopped",
        root,
        cwd=thread.cwd,
        surface=_surface(thread.originator),
        transcript=thread.path,
        display_name=thread.name,
        title=thread.name or (thread.title and one_line(thread.title, 80)),
        archived=thread.archived,
        active_at=thread.updated_at,
    )


def _with_sources(sighting: Sighting) -> Sighting:
    """Whether a thread is on the screen depends on the others of its window."""
    if not sighting.detail:
        return sighting
    return sighting._replace(sources=tuple(sorted(each.id for each in sighting.detail.in_window)))


def _surface(originator: str | None) -> str | None:
    return originator and _SURFACES.get(originator, one_line(originator, 40))


def _is_recent(moment: float) -> bool:
    return abs(time.time() - moment) < limits.RECORDS_LAG_S


def _is_half_made(sighting: Sighting, busy: set[str | None]) -> bool:
    """Whether the thread is too new for its folder, or its being a subagent, to be known."""
    if sighting.transcript or not sighting.detail:
        return False
    host = sighting.detail.host
    is_unclear = not host.cwd if host.kind == "daemon" else sighting.process in busy
    return is_unclear and _is_recent(host.loaded_at)
