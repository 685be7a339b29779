"""Threads in Codex's daemon, which need no window.

The daemon unloads such a thread after an idle minute, and mail then resumes a worker. Mail never
resumes a person's own session, so that gets a window again, in tmux, which keeps it loaded.
"""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import closing, suppress

import apsw

from peerpost.clients import launcher
from peerpost.clients.codex import WORKER, daemon, liveness, modes, program, roots, threads
from peerpost.clients.kit import launching, rows, tmux
from peerpost.clients.kit.rows import Row
from peerpost.clients.launcher import Hitch, KnownSession, NewWorker, Opened, PermissionMode
from peerpost.clients.protocol import Command, Sighting
from peerpost.core import limits
from peerpost.core.workers import Ending
from peerpost.host import git, locks

_DIALOGS = ("Do you trust", "Trust this folder", "Continue without trusting", "Update available")
_OUTLIVED_S = 3


class Launcher(launcher.Launcher):
    def obstacle(self, *, for_worker: bool) -> str | None:
        if sys.platform == "win32":
            return "Codex's daemon needs a Unix socket, which Python lacks on Windows: use WSL"
        try:
            program.find(self.surroundings, roots.default(self.surroundings))
        except FileNotFoundError:
            return launching.missing(self.surroundings, "codex", "Codex")
        return None if for_worker else tmux.obstacle(self.surroundings, "A resumed Codex window")

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        return [modes.usual(roots.default(self.surroundings), folder), *modes.every()]

    def mode_of(self, session: KnownSession) -> PermissionMode:
        return modes.saved(self._root(session), session.id) or modes.named(session.mode)

    def start(self, worker: NewWorker) -> Opened:
        root, mode = roots.default(self.surroundings), modes.named(worker.mode)
        self._check_trust(root, worker.folder)
        with closing(self._connect(root)) as connection:
            if thread_id := _made_before(root, worker):
                self._load(connection, thread_id, worker.model, mode, has_mode=False)
                return Opened(thread_id, root)
            # Settings can be finer than a mode, so the usual one is left to them.
            chosen = {} if mode == modes.usual(root, worker.folder) else modes.as_parameters(mode)
            chosen |= {"cwd": worker.folder, "model": worker.model, "threadSource": WORKER}
            reply = connection.call("thread/start", **chosen)
            _check_mode(reply, mode)
            thread_id = rows.text(rows.part(reply, "thread"), "id") or ""
            connection.call("thread/name/set", threadId=thread_id, name=worker.name)  # saves it
        return Opened(thread_id, root)

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        root = self._root(session)
        if not session.is_worker:
            self._check_key(root)
            command = self._command(root, session.cwd, "resume", session.id)
            return Opened(session.id, root, self._terminal(session).open(command))
        has_mode = modes.saved(root, session.id) is not None
        if not has_mode:
            self._check_trust(root, session.cwd)
        with closing(self._connect(root)) as connection:
            return Opened(self._load(connection, session.id, session.model, mode, has_mode), root)

    def hitch(self, session: KnownSession) -> Hitch | None:
        if not session.is_worker:
            return self._terminal(session).hitch(session, *_DIALOGS)
        is_loaded = locks.is_taken(roots.lock_path(self._root(session), session.id))
        return None if is_loaded else Hitch("Codex's daemon has let go of it")

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        terminal = self._terminal(session)
        if sighting and sighting.detail.host.kind == "daemon":
            terminal.close()
            with closing(daemon.Connection(self._root(session), limits.STOP_WAIT_S)) as connection:
                _unload(connection, session.id)
        elif sighting:  # a window with no daemon
            terminal.stop(session, spared)
        else:
            terminal.close()

    def attach_command(self, session: KnownSession) -> Command | None:
        if session.is_worker:
            return self._command(self._root(session), session.cwd, "resume", session.id)
        return self._terminal(session).attach_command()

    def ending(self, session: KnownSession) -> Ending | None:
        """Codex has no hook for it. But a thread outlives its window, and a daemon its threads."""
        if not (session.ending and session.process):
            return session.ending
        life = self.surroundings.life
        if life.of(session.process) == "running":
            return "idle" if session.is_worker else "quit"
        host = liveness.last_host(self.surroundings, session.id)
        if session.is_worker or not (host and host.closed_at):
            return session.ending
        sign = life.last_sign(session.process)
        has_outlived = session.ending == "open" or (sign and sign.at - host.closed_at > _OUTLIVED_S)
        return "quit" if has_outlived else session.ending

    def _root(self, session: KnownSession) -> str:
        return session.root or roots.default(self.surroundings)

    def _terminal(self, session: KnownSession) -> tmux.Terminal:
        return tmux.Terminal(self.surroundings, session.key)

    def _command(self, root: str, folder: str, *arguments: str) -> Command:
        command = launching.in_root(self.surroundings, roots.ROOTS, root, folder, *arguments)
        return command._replace(arguments=[program.find(self.surroundings, root), *arguments])

    def _check_trust(self, root: str, folder: str) -> None:
        """Asked for a sandbox that writes, the daemon would record trust for a project itself."""
        is_project = git.checkout(folder).repo or os.path.exists(os.path.join(folder, ".codex"))
        if is_project and not modes.trust(root, folder):
            command = roots.command(self.surroundings, root, git.checkout(folder).repo or folder)
            raise OSError(
                f"Codex does not trust that folder yet. Decide on it in `{command.line()}`"
            )

    def _check_key(self, root: str) -> None:
        """A daemon keeps its starter's environment for every later session, the person's too."""
        chosen = modes.settings(root)
        providers = rows.part(chosen, "model_providers")
        key = rows.text(rows.part(providers, str(chosen.get("model_provider"))), "env_key")
        if key and key not in self.surroundings.environment and not daemon.is_running(root):
            start = roots.command(self.surroundings, root, None, "app-server", "daemon", "start")
            raise OSError(
                f"Codex needs {key}, which is not set here. Where it is, run `{start.line()}`"
            )

    def _connect(self, root: str) -> daemon.Connection:
        with suppress(OSError):
            return daemon.Connection(root, limits.LAUNCH_S)
        self._check_key(root)
        launching.run(self.surroundings, self._command(root, root, "app-server", "daemon", "start"))
        return daemon.Connection(root, limits.LAUNCH_S)

    def _load(
        self,
        connection: daemon.Connection,
        thread_id: str,
        model: str | None,
        mode: PermissionMode,
        has_mode: bool,
    ) -> str:
        chosen = {} if has_mode else {**modes.as_parameters(mode), "model": model}
        reply = connection.call("thread/resume", threadId=thread_id, excludeTurns=True, **chosen)
        try:
            _check_mode(reply, mode)
        except OSError:
            _unload(connection, thread_id)
            raise
        return rows.text(rows.part(reply, "thread"), "id") or ""


def _check_mode(reply: Row, mode: PermissionMode) -> None:
    if (opened := modes.in_reply(reply)).is_wider_than(mode):
        raise OSError(f"Codex's settings would open it as {opened.name}, and not as {mode.name}")


def _unload(connection: daemon.Connection, thread_id: str) -> None:
    """Only archiving unloads a thread at once, and ends the command that it runs."""
    for method in ("thread/archive", "thread/unarchive"):
        connection.call(method, threadId=thread_id)


def _made_before(root: str, worker: NewWorker) -> str | None:
    statement = "SELECT id FROM threads WHERE name = ? AND cwd = ? AND created_at_ms >= ? + 0"
    values = [worker.name, worker.folder, str(int(worker.ordered_at * 1000))]
    with suppress(apsw.Error):
        for row in threads.query(roots.database(root, "state") or "", statement, values):
            return rows.text(row, "id")
    return None
