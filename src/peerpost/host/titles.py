"""Finding this user's processes by the title that they have given themselves."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

from peerpost.host import processes
from peerpost.host.processes import Process


def find(titles: Collection[str]) -> Iterator[tuple[Process, str]]:
    """Each one, with its working folder."""
    for pid, cwd in _from_proc(titles) if processes.HAS_PROC else _from_psutil(titles):
        with suppress(processes.Hidden):
            if process := processes.find(pid):
                yield process, cwd


def _from_proc(titles: Collection[str]) -> Iterator[tuple[int, str]]:
    if sys.platform == "win32":
        return
    wanted = {f"{title}\n".encode() for title in titles}
    for pid in processes.pids():
        with suppress(OSError), open(f"/proc/{pid}/comm", "rb", buffering=0) as file:
            if file.read(32) in wanted and os.fstat(file.fileno()).st_uid == os.getuid():
                yield pid, os.readlink(f"/proc/{pid}/cwd")


def _from_psutil(titles: Collection[str]) -> Iterator[tuple[int, str]]:
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        if next(iter(process.info["cmdline"] or []), "").strip() in titles:
            with suppress(psutil.Error):
                if process.username() == psutil.Process().username():
                    yield process.pid, process.cwd()
