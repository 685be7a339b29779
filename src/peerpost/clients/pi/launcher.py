"""pi in a tmux terminal. It takes our id for a new session, and has no permission modes."""

from collections.abc import Sequence

from peerpost.clients.kit import launching, tmux
from peerpost.clients.launcher import KnownSession, NewWorker, Opened, PermissionMode
from peerpost.clients.pi import roots

_ONLY_MODE = PermissionMode("unguarded", acts_unasked=True)


class Launcher(tmux.Launcher):
    product = program = "pi"
    dialog_texts = ("Trust project folder?",)

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        return [_ONLY_MODE]

    def mode_of(self, session: KnownSession) -> PermissionMode:
        return _ONLY_MODE

    def start(self, worker: NewWorker) -> Opened:
        root, flags = roots.default(self.surroundings), _new(worker.key, worker.name, worker.model)
        return Opened(worker.key, root, self._open(worker.key, root, worker.folder, flags))

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        # By its file: an id that pi does not find makes a second, empty session.
        by_file = session.transcript and ["--session", session.transcript]
        flags = [*(by_file or _new(session.id, session.name, session.model)), *session.flags]
        process = self._open(session.key, session.root, session.cwd, flags)
        return Opened(session.id, session.root, process)

    def _open(self, key: str, root: str | None, folder: str, flags: list[str]) -> str | None:
        command = launching.in_root(self.surroundings, roots.ROOTS, root, folder, *flags)
        return self._terminal(key).open(command)


def _new(session_id: str, name: str | None, model: str | None) -> list[str]:
    named = ["--name", name] if name else []
    return ["--session-id", session_id, *named, *(["--model", model] if model else [])]
