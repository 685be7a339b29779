"""Running the `codex` program, which an editor or the desktop app may keep off the PATH."""

import os
import shutil
from contextlib import suppress

from peerpost.clients.kit import config_roots
from peerpost.clients.protocol import Surroundings
from peerpost.host import shell


def find(surroundings: Surroundings, root: str, host_pid: int | None = None) -> str:
    """The one that runs the thread, if any. Raises FileNotFoundError."""
    folders = [
        surroundings.environment.get("PATH", ""),
        os.path.join(root, "packages", "app-server-daemon", "current", "bin"),
    ]
    if host_pid:
        import psutil

        with suppress(psutil.Error):
            folders.insert(0, os.path.dirname(psutil.Process(host_pid).exe()))
    if found := shutil.which("codex", path=os.pathsep.join(filter(None, folders))):
        return found
    raise FileNotFoundError("`codex` is not on the PATH")


def pasted(surroundings: Surroundings, root: str | None, cwd: str | None, *arguments: str) -> str:
    """A `codex` command for that root and folder, as one line for a person's shell."""
    usual = os.path.join(surroundings.home, ".codex")
    variables = config_roots.variable("CODEX_HOME", root, usual)
    return shell.line(["codex", *arguments], cwd, variables)


def environment(surroundings: Surroundings, root: str) -> dict[str, str]:
    own = ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
    kept = {name: value for name, value in surroundings.environment.items() if name not in own}
    return kept | {"CODEX_HOME": root}
