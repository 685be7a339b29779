"""macOS as a fixture: psutil's real macOS code, over a kernel that the test describes."""

import sys
from unittest.mock import MagicMock

import pytest

from peerpost.host import processes

RUNNING, SUSPENDED, ZOMBIE = 2, 4, 5


class Kernel:
    def __init__(self):
        self.booted_at = 1_700_000_000.0
        self.mounts = [("/dev/disk3s1s1", "/", "apfs", "ro")]
        self._table = {}

    def start(self, pid, started_at, status=RUNNING):
        self._table[pid] = (1, *[501] * 3, *[20] * 3, 0, started_at, status, "claude")

    def hide(self, pid):
        self._table[pid] = None

    def _process(self, pid):
        if not self._table.get(pid):
            raise PermissionError if pid in self._table else ProcessLookupError
        return self._table[pid]

    def as_extension(self, version):
        extension = MagicMock(version=version, SRUN=RUNNING, SSTOP=SUSPENDED, SZOMB=ZOMBIE)
        extension.ZombieProcessError = type("ZombieProcessError", (Exception,), {})
        extension.boot_time = lambda: self.booted_at
        extension.pids = lambda: [0, *self._table]
        extension.proc_kinfo_oneshot = self._process
        extension.proc_is_zombie = lambda pid: False
        extension.proc_cmdline = lambda pid: ["claude"]
        extension.disk_partitions = lambda: self.mounts
        return extension


def _psutil_modules():
    return [name for name in sys.modules if name.partition(".")[0] == "psutil"]


def _forget_this_system():
    for fact in (processes.boot_id, processes.machine_id, processes.namespace):
        fact.cache_clear()


@pytest.fixture
def mac():
    import psutil

    kernel = Kernel()
    with pytest.MonkeyPatch.context() as patch:
        for name in _psutil_modules():
            patch.delitem(sys.modules, name)
        sys.modules["psutil._psutil_osx"] = kernel.as_extension(psutil._psplatform.cext.version)
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(processes, "HAS_PROC", False)
        _forget_this_system()
        yield kernel
        for name in _psutil_modules():
            del sys.modules[name]
    _forget_this_system()
