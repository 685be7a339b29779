"""Whether this process has lost its terminal, and who has sent it SIGTERM.

A client sends SIGTERM to end its own server. From anybody else it means that every process is
getting it, as in a shutdown. Only Linux tells the sender.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

sender: Literal["parent", "another"] | None = None
_had_terminal = False


def watch() -> None:
    """Turn SIGTERM into SIGINT, and note its sender. Call it before there is a second thread.

    A hang-up is ignored, since the client may yet have something to say.
    """
    global _had_terminal
    _had_terminal = has_terminal()
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: None)
    if sys.platform != "linux":
        return
    parent, main = os.getppid(), threading.get_ident()

    def wait() -> None:
        global sender
        while sender != "another":
            is_parents = signal.sigwaitinfo([signal.SIGTERM]).si_pid == parent
            sender = "parent" if is_parents else "another"
            signal.pthread_kill(main, signal.SIGINT)

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def unwatched() -> Iterator[None]:
    """For starting a process, which would inherit the blocked signal."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def has_terminal() -> bool:
    """Whether the terminal that this process was started in is still there. Windows cannot tell."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0):
        return True
    return sys.platform == "win32"


def has_lost_terminal() -> bool:
    return _had_terminal and not has_terminal()
