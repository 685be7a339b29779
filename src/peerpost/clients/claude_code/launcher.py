"""Claude Code's own background sessions, which its supervisor runs."""

import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from peerpost.clients import launcher
from peerpost.clients.claude_code import ROOTS, jobs, launch, modes
from peerpost.clients.claude_code.jobs import Job
from peerpost.clients.kit import launching, rows
from peerpost.clients.kit.discovery import option
from peerpost.clients.launcher import Hitch, KnownSession, NewWorker, Opened, PermissionMode
from peerpost.clients.protocol import Command, Sighting
from peerpost.core import limits
from peerpost.core.workers import Ending
from peerpost.host import files, git, processes
from peerpost.host.polling import polls

# Otherwise a background session may not write to the checkout that it was started in.
_IN_PLACE = {"worktree": {"bgIsolation": "none"}}
_LOG_BYTES = 256 * 1024


class Launcher(launcher.Launcher):
    def obstacle(self, *, for_worker: bool) -> str | None:
        return launching.missing(self.surroundings, "claude", "Claude Code")

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        root = ROOTS.default(self.surroundings)
        usual = launch.terms_for(root, folder, []).mode
        return [_mode(name, root, folder) for name in (usual, *modes.RANKS)]

    def mode_of(self, session: KnownSession) -> PermissionMode:
        root, job = self._root(session), self._job(session)
        is_running = session.process and self.surroundings.life.of(session.process) == "running"
        if job and not (is_running and session.mode):  # it is started again with its saved flags
            name = launch.terms_for(root, session.cwd, job.flags).mode
        elif session.mode and (is_running or session.ending == "open"):
            name = session.mode  # the transcript is brought up to date only at an orderly end
        else:
            told = filter(None, [session.mode, _recorded_mode(session.transcript)])
            name = min(map(modes.named, told), key=modes.RANKS.__getitem__, default="manual")
        return _mode(name, root, session.cwd)

    def start(self, worker: NewWorker) -> Opened:
        root = ROOTS.default(self.surroundings)
        for job in jobs.all_in(root, without=set()):
            is_same = (job.name, job.cwd) == (worker.name, worker.folder)
            if is_same and job.created_at >= worker.ordered_at:
                if job.has_ended or not jobs.supervisor(root):
                    self._run(root, worker.folder, "respawn", job.short_id)
                return Opened(job.session_id, root)
        model = ["--model", worker.model] if worker.model else []
        flags = ["--name", worker.name, *model, "--settings", json.dumps(_IN_PLACE)]
        return self._in_background(root, worker.folder, worker.mode, flags)

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        root, job = self._root(session), self._job(session)
        if job is None:
            if not session.transcript:
                raise OSError("it has had no turn, and its job was removed: start another")
            saved = os.path.basename(session.transcript).removesuffix(".jsonl")
            flags = ["--resume", saved, *_in_place(session.flags)]
            return self._in_background(root, session.cwd, mode.name, flags)
        before = _mode(session.mode or mode.name, root, session.cwd)
        if mode.is_wider_than(before) and not option(job.flags, "--permission-mode"):
            raise OSError(
                f"the settings would now open it in {mode.name}, and not in {before.name}. "
                f"To accept that, run `{self._command(root, None, 'attach', job.short_id).line()}`"
            )
        # Unlike `--bg --resume`, this makes no copy while the supervisor counts it as running.
        self._run(root, session.cwd, "respawn", job.short_id)
        return Opened(job.session_id, root)

    def hitch(self, session: KnownSession) -> Hitch | None:
        job = self._job(session)
        if job and job.dialog:
            return Hitch(job.dialog, is_dialog=True)
        if job and not job.failure:
            return None
        return Hitch(f"its job has failed: {job.failure}" if job else "its job was removed")

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        job = self._job(session)
        if not job or (sighting and sighting.surface != "background"):
            launching.end_process(session, spared)
            return
        # A signal is no stop: the supervisor would start it again.
        below = launching.descendants(session.process, spared)
        self._run(self._root(session), None, "stop", job.short_id)
        for _ in polls(limits.STOP_WAIT_S):
            if not session.process or processes.liveness(session.process) != "running":
                break
        launching.end([*filter(None, [session.process]), *below])

    def attach_command(self, session: KnownSession) -> Command | None:
        job = self._job(session)
        return job and self._command(self._root(session), None, "attach", job.short_id)

    def ending(self, session: KnownSession) -> Ending | None:
        """For a job, the hooks cannot tell `claude stop` or idleness from a shutdown."""
        if not (session.ending and (job := self._job(session))):
            return session.ending
        with suppress(OSError):
            log = files.lines_backwards(os.path.join(self._root(session), "daemon.log"), _LOG_BYTES)
            for line in (each for each in log if job.short_id.encode() in each):
                if b" bg retire " in line:
                    return "idle"
                if b"(killed)" in line:
                    return "quit"
                if b" bg settled " not in line:
                    break
        return "quit" if job.was_stopped else "cut-off"

    def _root(self, session: KnownSession) -> str:
        return session.root or ROOTS.default(self.surroundings)

    def _job(self, session: KnownSession) -> Job | None:
        root = self._root(session)
        if job := jobs.read(root, session.id[:8]):
            return job if job.session_id == session.id else None
        after_clear = jobs.all_in(root, without=set())
        return next((each for each in after_clear if each.session_id == session.id), None)

    def _command(self, root: str, folder: str | None, *arguments: str) -> Command:
        return launching.in_root(self.surroundings, ROOTS, root, folder, *arguments)

    def _run(self, root: str, folder: str | None, *arguments: str) -> str:
        return launching.run(self.surroundings, self._command(root, folder, *arguments))

    def _in_background(self, root: str, folder: str, mode: str, flags: list[str]) -> Opened:
        try:
            printed = self._run(root, folder, "--bg", "--permission-mode", mode, *flags)
        except OSError as error:
            if "trust" not in str(error).lower():
                raise
            command = ROOTS.command(
                self.surroundings, root, git.checkout(folder).repo or folder
            ).line()
            message = f"Claude Code does not trust that folder yet. Decide on it in `{command}`"
            raise OSError(message) from None
        short_id = re.search(r"claude attach (\w+)", printed)
        if not (job := jobs.read(root, short_id and short_id[1])):
            raise OSError(f"`claude --bg` named no job: {launching.last_words(printed)}")
        return Opened(job.session_id, root)


def _mode(given: str | None, root: str, folder: str) -> PermissionMode:
    name = modes.named(given)
    unasked = launch.terms_for(root, folder, ["--permission-mode", name]).bypasses
    return PermissionMode(
        name, unasked, (modes.RANKS[name],), ("default",) if name == "manual" else ()
    )


def _recorded_mode(transcript: str | None) -> str | None:
    with suppress(OSError):
        for line in files.lines_with(transcript, b'"permissionMode"') if transcript else ():
            if (row := rows.parse(line)).get("type") in ("permission-mode", "user"):
                return rows.text(row, "permissionMode")
    return None


def _in_place(flags: Sequence[str]) -> list[str]:
    """Add the setting by which a terminal's session goes on writing where it did."""
    given = option(flags, "--settings")
    if given and not given.lstrip().startswith("{"):
        return [*flags]  # only one counts, and the person's file may hold limits
    others = (word for word in flags if not word.startswith("--settings="))
    return [*others, "--settings", json.dumps(_IN_PLACE | rows.parse(given or ""))]
