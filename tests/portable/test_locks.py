"""Locks on files: peerpost's own, and the kind that a client holds."""

import os
import subprocess
import sys

import psutil

from peerpost.host import locks
from tests.rig.waiting import until

_HOLD = """
import os, sys
from peerpost.host.locks import try_lock
assert try_lock(sys.argv[1]) is not None
print(os.getpid(), flush=True)
sys.stdin.read()
"""


def holder_of(home, path):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    child = home.spawn(sys.executable, "-c", _HOLD, path, **pipes)
    return psutil.Process(int(child.stdout.readline()))


def test_a_lock_has_one_holder_and_is_free_once_that_is_killed(home):
    path = str(home.project / "lock")
    holder = holder_of(home, path)
    assert locks.try_lock(path) is None
    holder.kill()
    os.close(until(lambda: locks.try_lock(path)))


def test_anothers_lock_is_seen_while_it_is_held_and_looking_leaves_it_free(home):
    path = str(home.project / "lock")
    assert not locks.is_taken(path)
    holder = holder_of(home, path)
    assert locks.is_taken(path)
    holder.kill()
    until(lambda: not locks.is_taken(path))
    holder_of(home, path)
