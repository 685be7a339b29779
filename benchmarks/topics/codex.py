"""What Codex's records add to a `send` that is for somebody else."""

import uuid

import apsw

from benchmarks.commands import command
from benchmarks.figures import medians, ratio
from tests.rig.clients.codex import Codex
from tests.rig.home import Home
from tests.rig.model import Model


def add_stopped(codex, number):
    """Copies of a real thread's row."""
    state = apsw.Connection(str(next(codex.root.glob("state_*.sqlite"))))
    state.set_busy_timeout(10_000)
    with state:
        state.execute("CREATE TEMP TABLE one AS SELECT * FROM threads LIMIT 1")
        for _ in range(number):
            copy = "UPDATE one SET id = ?; INSERT INTO threads SELECT * FROM one"
            state.execute(copy, (str(uuid.uuid4()),))
    state.close()


def measure(home):
    model, homes = Model(), [home, Home(), Home()]
    closed, working = (Codex(each, model) for each in homes[1:])
    try:
        closed.run("exec", "--skip-git-repo-check", "hello")
        for _ in range(3):
            working.start().turn("hello")
        for each in (closed, working):
            add_stopped(each, 20_000)
        for each in homes:
            each.json("--as", "boss", "whoami")
        sends = (command(each, "send", "boss", "hi") for each in homes)
        absent, stopped, running = medians(*sends, rounds=31)
        yield ratio(
            "send beside 20,000 stopped Codex threads / no Codex", stopped, absent, at_most=1.1
        )
        yield ratio("send beside those and 3 open ones / no Codex", running, absent, at_most=1.2)
    finally:
        working.close()
        model.close()
        for each in homes[1:]:
            each.close()
