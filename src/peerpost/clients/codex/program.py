"""Running the `codex` program, which an editor or the desktop app may keep off the PATH."""

import os
import shutil
import subprocess
from contextlib import suppress

import psutil

from peerpost.clients.protocol import Surroundings

_QUEUE_TIMEOUT_S = 20


def find(surroundings: Surroundings, root: str, host_pid: int | None = None) -> str:
    """Find `codex`, preferring the one that `host_pid` runs. Raises FileNotFoundError."""
    folders = [
        surroundings.environment.get("PATH", ""),
        os.path.join(root, "packages", "app-server-daemon", "current", "bin"),
    ]
    if host_pid:
        with suppress(psutil.Error):
            folders.insert(0, os.path.dirname(psutil.Process(host_pid).exe()))
    if found := shutil.which("codex", path=os.pathsep.join(filter(None, folders))):
        return found
    raise FileNotFoundError("`codex` is not on the PATH")


def environment(surroundings: Surroundings, root: str) -> dict[str, str]:
    own = ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
    kept = {name: value for name, value in surroundings.environment.items() if name not in own}
    return kept | {"CODEX_HOME": root}


def run(
    surroundings: Surroundings, root: str, command: list[str], timeout_s: float
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        command,
        env=environment(surroundings, root),
        cwd=root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout_s,
        check=False,
    )


def queue(
    surroundings: Surroundings, root: str, host_pid: int | None, thread_id: str, message: str
) -> None:
    """Put a message into the thread's queue, as if it had been typed. Raises OSError."""
    command = [find(surroundings, root, host_pid), "queue", "--thread", thread_id]
    try:
        done = run(surroundings, root, [*command, "--message", message], _QUEUE_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise OSError("`codex queue` did not end") from None
    if done.returncode:
        raise OSError(f"`codex queue` failed: {done.stderr.decode(errors='replace').strip()}")
