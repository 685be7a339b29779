"""Starting a process that outlives the one that starts it, and its terminal."""

import subprocess
import sys
import threading
from contextlib import suppress

from peerpost.host import termination


def start(command: list[str], folder: str, log_path: str, given: bytes = b"") -> int:
    """Gives its pid, or raises OSError. It gets none of our pipes, or their reader would wait."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with open(log_path, "wb") as log, termination.unwatched():
        child = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
        )
    assert child.stdin
    with suppress(OSError), child.stdin:
        child.stdin.write(given)  # a line or two, which a pipe takes at once
    threading.Thread(target=child.wait, daemon=True).start()  # or it would end as a zombie
    return child.pid
