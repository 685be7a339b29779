"""What the tests of workers have in common."""

import os
import signal
from contextlib import suppress

import psutil

from tests.rig import isolation
from tests.rig.home import PEERPOST
from tests.rig.terminal import Terminal
from tests.rig.waiting import until


class Machine:
    """All processes that have begun since it was made. In the rig's namespace they are a test's."""

    def __init__(self):
        assert isolation.is_isolated()
        self._before = {*psutil.pids()}

    def processes(self):
        found = []
        for pid in sorted({*psutil.pids()} - self._before):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                is_rigs = process.ppid() == os.getpid() and "forking.py" in str(process.cmdline())
                if process.status() != psutil.STATUS_ZOMBIE and not is_rigs:
                    found.append(process)
        return found

    def commands(self):
        lines = []
        for process in self.processes():
            with suppress(psutil.Error):
                lines.append(" ".join(process.cmdline()))
        return lines

    def signal_all(self, number):
        found = self.processes()
        for process in found:
            with suppress(psutil.Error):
                process.send_signal(number)
        return found

    def crash(self):
        """Frozen first, so that none outlives another for long enough to notice."""
        until(lambda: not (self.signal_all(signal.SIGSTOP) and self.signal_all(signal.SIGKILL)))

    def shut_down(self):
        """As an init system does: SIGTERM to all while frozen, and SIGKILL to those that stay."""
        for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT):
            self.signal_all(number)
        until(
            lambda: not any("peerpost" in each for each in self.commands()), explain=self.commands
        )
        self.crash()


def started(home, name, client, *flags, **options):
    outcome = home.json("start", name, "--client", client, *flags, **options)
    assert outcome["launch"] == "ready", outcome
    assert outcome["session"]["reach"] == "wake"
    return outcome["session"]


def shown(home, address):
    return home.json("show", address, "--turns", 0)


def wait_stopped(home, address):
    until(lambda: shown(home, address)["state"] == "stopped", explain=lambda: home.text("who"))


def by_name(entries):
    return {each["session"]["nickname"].partition(".")[0]: each for each in entries}


def attached(home, address):
    return Terminal(home, [PEERPOST, "attach", address], env=home.env, cwd=home.project)


def slowed(home, program):
    """Makes the program wait for the file that is given back."""
    link, go = home.bin / program, home.base / "go"
    real = link.readlink()
    link.unlink()
    link.write_text(f'#!/bin/sh\nuntil [ -e {go} ]; do sleep 0.1; done\nexec {real} "$@"\n')
    link.chmod(0o755)
    return go
