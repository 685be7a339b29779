"""What `start` adds to each client's own start, and whether workers resume side by side."""

import itertools
import json
import statistics
import time
import uuid

from benchmarks.figures import ratio
from tests.rig.driving import drivers
from tests.rig.model import Model
from tests.rig.scripts import query
from tests.rig.terminal import Terminal
from tests.rig.waiting import until
from tests.rig.workers import Machine, started

_ROUNDS = 5
_TEAM = 5
_POLL_S = 0.01


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(_POLL_S)


def couriers(home):
    """Once a session has its courier, mail wakes it."""
    return {*query(home, "SELECT process FROM listeners WHERE role = 'courier'")}


def own_claude_code(home, client, name):
    before = couriers(home)
    client.start_in_background("--name", name)
    wait_for(lambda: couriers(home) - before)


def own_codex(home, client, name):
    """In a window. A bare request to its daemon takes a fraction of that."""
    before = client.loaded().keys()
    Terminal(home, [client.binary], env=home.env, cwd=home.project)
    wait_for(lambda: client.loaded().keys() - before)


def own_pi(home, client, name):
    before = couriers(home)
    command = [client.binary, "--session-id", uuid.uuid4(), "--name", name]
    Terminal(home, command, env=home.env, cwd=home.project)
    wait_for(lambda: couriers(home) - before)


def own_goose(home, client, name):
    before = couriers(home)
    command = [client.binary, "session", "--name", name]
    Terminal(home, command, env=home.env | client.env, cwd=home.project)
    wait_for(lambda: couriers(home) - before)


OWN_STARTS = {"claude-code": own_claude_code, "codex": own_codex, "pi": own_pi, "goose": own_goose}


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def the_one_running(home, client):
    def running():
        found = (each for each in home.json("who")["sessions"] if each["client"] == client)
        return [each["id"] for each in found if each["state"] == "running"]

    return until(running)[0]


def resume(home, names):
    sessions = home.json("resume", ",".join(names))["sessions"]
    assert [each["launch"] for each in sessions] == ["ready"] * len(names), json.dumps(sessions)


def measure(home):
    model, numbers = Model(), itertools.count()
    try:
        for name, own_start in OWN_STARTS.items():
            machine, client = Machine(), drivers()[name](home, model)
            client.install()
            ours, own, team = [], [], [f"w{next(numbers)}" for _ in range(_ROUNDS)]
            for worker in team:
                ours.append(timed(started, home, worker, name))
                home.text("stop", worker)
                own.append(timed(own_start, home, client, f"own-{worker}"))
                home.text("stop", the_one_running(home, name))
            medians = map(statistics.median, (ours, own))
            yield ratio(f"{name}: start until ready / its own start", *medians, at_most=1.25)

            team = team[:_TEAM]
            in_turn = sum(timed(resume, home, [worker]) for worker in team)
            home.text("stop", ",".join(team))
            together = timed(resume, home, team)
            yield ratio(f"{name}: five resumed at once / in turn", together, in_turn, at_most=1)
            home.text("stop", ",".join(team))
            client.close()
            machine.crash()
    finally:
        model.close()
