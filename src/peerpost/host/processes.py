"""Whether this very process lives. A pid alone says nothing: pids are recycled.

Linux is read from /proc, which costs microseconds; elsewhere psutil is loaded.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Literal, NamedTuple

Liveness = Literal["running", "stopped", "unknown"]

HAS_PROC = sys.platform == "linux"
_ANCESTORS = 64


class Process(NamedTuple):
    pid: int
    parent: int
    stamp: str  # exact, and the same each time it is read: ticks since boot on Linux
    started_at: float
    suspended: bool

    @property
    def key(self) -> str:
        """Names this process among all boots and pid namespaces."""
        return f"{boot_id()}/{namespace()}/{self.pid}/{self.stamp}"


class Hidden(Exception):
    """The process exists, but the system does not say more."""


def find(pid: int) -> Process | None:
    """The living process with this pid. A zombie is not living."""
    if not 0 < pid < 2**31:
        return None
    return _from_proc(pid) if HAS_PROC else _from_psutil(pid)


def _from_proc(pid: int) -> Process | None:
    if sys.platform != "linux":
        raise Hidden
    if not (fields := _stat_fields(pid)):
        return None
    started_at = booted_at() + int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return Process(pid, int(fields[1]), fields[19].decode(), started_at, fields[0] in b"Tt")


def _stat_fields(pid: int) -> list[bytes] | None:
    try:
        descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)  # half the cost of `open`
        try:
            fields = os.read(descriptor, 4096).rpartition(b")")[2].split(maxsplit=20)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, ProcessLookupError):
        return None
    except OSError as error:
        raise Hidden from error
    return fields if fields and fields[0] not in (b"Z", b"X") else None


def _from_psutil(pid: int) -> Process | None:
    import psutil

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            status, parent = process.status(), process.ppid()
            # Once the clock has been set, psutil shifts create_time() on macOS, but only in
            # processes that were running by then. Its own identity keeps the kernel's value.
            is_shifted = sys.platform == "darwin"
            started_at = vars(process)["_ident"][1] if is_shifted else process.create_time()
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied as error:
        raise Hidden from error
    if status == psutil.STATUS_ZOMBIE:
        return None
    return Process(pid, parent, _dated(started_at), started_at, status == psutil.STATUS_STOPPED)


def _dated(started_at: float) -> str:
    return f"{started_at:.2f}"


def pids() -> set[int]:
    if HAS_PROC:
        return {int(name) for name in os.listdir("/proc") if name.isdigit()}
    import psutil

    return set(psutil.pids())


def own_key() -> str:
    process = find(os.getpid())
    assert process is not None
    return process.key


@lru_cache(maxsize=1024)
def pid_of(key: str) -> int:
    return int(key.split("/")[2])


def liveness(key: str) -> Liveness:
    boot, space, pid, stamp = key.split("/")
    if boot != boot_id():
        return "stopped"
    if space != namespace():
        return "unknown"
    try:
        return "running" if _stamp_of(int(pid)) == stamp else "stopped"
    except Hidden:
        return "unknown"


def local_pid(key: str | None) -> int | None:
    """The pid, unless it counts in another pid namespace and so names some other process here."""
    return pid_of(key) if key and key.split("/")[1] == namespace() else None


def is_suspended(key: str) -> bool:
    if sys.platform == "win32":  # psutil would list every process to tell
        return False
    with suppress(Hidden):
        if process := find(local_pid(key) or 0):
            return process.suspended
    return False


def is_resting(key: str) -> bool:
    """False while the process is suspended, or waits for the processor or the disk."""
    if not HAS_PROC or not (pid := local_pid(key)):
        return not is_suspended(key)
    with suppress(OSError, Hidden):
        threads = (_stat_fields(int(tid)) for tid in os.listdir(f"/proc/{pid}/task"))
        return all(fields[0] in (b"S", b"I") for fields in threads if fields)
    return True


def _stamp_of(pid: int) -> str | None:
    if HAS_PROC:
        return fields[19].decode() if (fields := _stat_fields(pid)) else None
    if sys.platform != "win32":
        return process.stamp if (process := find(pid)) else None
    # On Windows, psutil lists every process for a parent or a status, and each send asks this.
    import psutil

    try:
        return _dated(psutil.Process(pid).create_time()) if psutil.pid_exists(pid) else None
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied as error:
        raise Hidden from error


def parent() -> int:
    """The pid of whoever ran this command."""
    if sys.platform == "win32":
        from peerpost.host.launchers import pid_behind

        return pid_behind()
    return os.getppid()


def watch_parent() -> Callable[[], bool]:
    """A check of whether whoever ran this command has ended since."""
    pid = parent()
    if sys.platform != "win32":
        return lambda: os.getppid() != pid
    # Windows gives an orphan no new parent.
    with suppress(Hidden):
        if process := find(pid):
            return lambda: liveness(process.key) == "stopped"
    return lambda: False


def ancestors() -> list[int]:
    """Whoever ran this command, its parent and so on."""
    found: list[int] = []
    pid, child_started_at = parent(), float("inf")
    try:
        while len(found) < _ANCESTORS and (process := find(pid)):
            if process.started_at > child_started_at + 1:
                break  # Windows keeps the pid of a dead parent, and another process has it now
            found.append(pid)
            pid, child_started_at = process.parent, process.started_at
    except Hidden:
        pass
    return found


def arguments(pid: int) -> list[str] | None:
    """The command line, or None if it cannot be read. Environments are never read."""
    if HAS_PROC:
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                return os.fsdecode(file.read()).split("\0")[:-1]
        except OSError:
            return None
    import psutil

    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error:
        return None


def folder(pid: int) -> str | None:
    """The working folder. None if the process has ended, or is another user's."""
    if HAS_PROC:
        try:
            return os.readlink(f"/proc/{pid}/cwd").removesuffix(" (deleted)")
        except OSError:
            return None
    import psutil

    try:
        return psutil.Process(pid).cwd()
    except psutil.Error:
        return None


def uptime_s() -> float:
    """Sleep included. On Linux, no setting of the clock changes it."""
    if HAS_PROC and (line := _first_line("/proc/uptime")):
        return float(line.split()[0])
    return time.time() - booted_at()


def booted_at() -> float:
    if sys.platform == "linux":
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    import psutil

    return psutil.boot_time()


@cache
def boot_id() -> str:
    """Empty where start stamps are dates, which no reboot repeats."""
    return _first_line("/proc/sys/kernel/random/boot_id")[:8] if HAS_PROC else ""


@cache
def machine_id() -> str:
    return _first_line("/etc/machine-id")


@cache
def namespace() -> str:
    try:
        return os.readlink("/proc/self/ns/pid") if HAS_PROC else ""
    except OSError:
        return ""


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.readline().decode(errors="replace").strip()
    except OSError:
        return ""
