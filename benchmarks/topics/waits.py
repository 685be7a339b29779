"""What it costs to wait for another session, in a mixed team of 200 that goes on working."""

import subprocess
import threading
import time
from contextlib import closing

from benchmarks.commands import courier_pid
from benchmarks.figures import Figure, shares_of_a_core
from benchmarks.team import MIXED, SETTLING_S, Team
from tests.rig import rpc
from tests.rig.home import PEERPOST

_WAITING_S = 30
_STIRS_PER_S = 5
_TASKS = 10


def measure(_home):
    with closing(Team(MIXED, 200)) as team:
        yield from compare(team)


def compare(team):
    """All wait at once. Those waited for are real and idle, but for the supervisor's ten."""
    home, pids, stop = team.home, {}, threading.Event()
    for client in MIXED:
        asker, watcher, supervisor = (rpc.courier(home) for _ in range(3))
        question = {"to": client, "text": "when you can", "ask": True, "wake": False}
        asker.begin("tools/call", name="send", arguments=question | {"wait": 100})
        watcher.call("watch", address=client, event="needs-person")
        supervisor.call("send", **question)
        pids[f"an ask that waits for {client}"] = courier_pid(asker)
        pids[f"a watch of {client}"] = courier_pid(watcher)
        pids[f"a courier with a task open at {client}"] = courier_pid(supervisor)
    watcher, supervisor = rpc.courier(home), rpc.courier(home)
    workers = ",".join(each.id for each in team.copies[:_TASKS])
    watcher.call("watch", address=workers, event="needs-person")
    supervisor.call("send", **question | {"to": workers})
    pids[f"a watch of {_TASKS} sessions"] = courier_pid(watcher)
    pids[f"a courier with tasks open at {_TASKS} sessions"] = courier_pid(supervisor)
    for name, *words in (
        ("ask", "codex", "when you can", "--quiet"),
        ("watch", "codex", "--for", "needs-person"),
    ):
        waiting = home.spawn(PEERPOST, name, *words, "--wait", 100, stdout=subprocess.DEVNULL)
        pids[f"`{name} --wait` as a command"] = waiting.pid

    def work():
        while not stop.wait(1 / _STIRS_PER_S):
            team.stir()

    (worker := threading.Thread(target=work)).start()
    try:
        time.sleep(SETTLING_S)
        shares = shares_of_a_core([[pid] for pid in pids.values()], _WAITING_S)
    finally:
        stop.set()
        worker.join()
    assert waiting.poll() is None
    for name, share in zip(pids, shares, strict=True):
        yield Figure(f"{name}: share of a core", share, "%", at_most=1)
