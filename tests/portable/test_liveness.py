"""Real processes, with the start stamp that Claude Code writes on this system."""

import json
import os
import subprocess
import sys
import time

import pytest

from peerpost.host import processes
from tests.portable.sessions import BARE_PYTHON, Session
from tests.rig.waiting import until


def waiting(home, *arguments):
    command = (BARE_PYTHON, "-c", "print(flush=True); input()", *arguments)
    child = home.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    return child


def test_a_killed_process_has_stopped_even_before_its_parent_has_noticed(home):
    child = waiting(home)
    process = processes.find(child.pid)
    assert (process.parent, processes.liveness(process.key)) == (os.getpid(), "running")
    assert child.pid in processes.pids()
    child.kill()  # and no wait: a zombie, or on Windows an open handle, keeps the pid
    until(lambda: processes.liveness(process.key) == "stopped")
    assert processes.find(child.pid) is None


def test_a_process_has_one_key_whoever_reads_it(home):
    code = "from peerpost.host.processes import own_key; print(own_key(), flush=True); input()"
    child = home.spawn(sys.executable, "-c", code, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    key = child.stdout.readline().decode().strip()
    assert processes.find(processes.pid_of(key)).key == key
    assert processes.liveness(key + "1") == "stopped"


def test_the_nearest_ancestor_is_who_ran_the_command_and_no_launcher(home):
    code = "from peerpost.host.processes import *; print([parent(), ancestors()[0]])"
    printed = subprocess.check_output([sys.executable, "-c", code], stdin=subprocess.PIPE)
    assert json.loads(printed) == [os.getpid()] * 2


def test_arguments_are_read_as_they_were_given(home):
    given = ["--settings", '{"a": "b c"}', "C:\\my folder\\", "日本語"]
    assert processes.arguments(waiting(home, *given).pid)[-4:] == given


@pytest.mark.parametrize("pid", [0, -1, 2**31 - 4, 2**40])
def test_a_pid_that_nothing_has_is_not_found(pid):
    assert processes.find(pid) is None


def test_a_session_runs_until_its_process_is_killed(home):
    session = Session(home)
    assert session.state() == "running"
    session.kill()
    assert session.record.exists()
    assert session.state() == "stopped"


@pytest.mark.parametrize("has_stamp", [True, False])
def test_a_record_whose_pid_was_recycled_has_stopped(home, has_stamp):
    session = Session(home)
    record = json.loads(session.record.read_bytes())
    session.kill()
    session.record.unlink()
    # Stamps that are dates count as equal within two seconds.
    until(lambda: time.time() > record["startedAt"] / 1000 + 3.1)
    heir = waiting(home)
    kept = {k: v for k, v in record.items() if has_stamp or not k.startswith("procStart")}
    session.record.with_stem(str(heir.pid)).write_text(json.dumps(kept | {"pid": heir.pid}))
    assert session.state() == "stopped"


def test_a_record_from_another_system_is_unknown(home):
    """As when Windows and WSL share a config folder."""
    session = Session(home)
    session.change_record(pidDomain="win32:pc" if sys.platform != "win32" else "linux:ab:pid:[1]")
    assert session.state() == "unknown"
