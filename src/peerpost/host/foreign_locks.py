"""Which process holds another program's lock."""

import os
from collections.abc import Sequence
from contextlib import suppress

from peerpost.host import processes


def holders(paths: Sequence[str], program: str) -> dict[str, int]:
    """The pid behind each taken lock, where it can be seen. It takes 10 ms or more.

    Where the system lists no locks, it is the process named like `program` that has the file open.
    """
    return _from_proc(paths) if processes.HAS_PROC else _from_open_files(paths, program)


def _from_proc(paths: Sequence[str]) -> dict[str, int]:
    with open("/proc/locks", encoding="ascii") as file:
        table = [line.split() for line in file]
    # Some file systems give another device here than to `stat`, so the descriptors decide.
    locks = [(int(row[4]), int(row[5].rpartition(":")[2])) for row in table if row[1] == "FLOCK"]
    found = {}
    for path in paths:
        with suppress(OSError):
            facts = os.stat(path)
            for pid, inode in locks:
                if inode == facts.st_ino and _has_open(pid, facts):
                    found[path] = pid
    return found


def _has_open(pid: int, facts: os.stat_result) -> bool:
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError as error:
        # A process may hide its descriptors; then the inode alone must do.
        return isinstance(error, PermissionError)
    for descriptor in descriptors:
        try:
            if os.path.samestat(os.stat(f"/proc/{pid}/fd/{descriptor}"), facts):
                return True
        except PermissionError:
            return True
        except OSError:
            continue
    return False


def _from_open_files(paths: Sequence[str], program: str) -> dict[str, int]:
    import psutil

    wanted = {os.path.normcase(os.path.realpath(path)): path for path in paths}
    found = {}
    for process in psutil.process_iter(["name"]):
        if (process.info["name"] or "").lower().startswith(program):
            with suppress(psutil.Error):
                for file in process.open_files():
                    if path := wanted.get(os.path.normcase(file.path)):
                        found[path] = process.pid
    return found
