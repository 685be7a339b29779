"""The example script, which uses the Python API, over real sessions."""

import re
import subprocess
import sys
from pathlib import Path

from tests.rig.model import Stall
from tests.rig.teams import REMINDER, answer, states, team

ROOT = Path(__file__).parents[3]


def test_the_example_supervises_real_workers_through_a_kill(claude, model, home):
    api, web = team(claude, home, "api", "web")
    kill_point = Stall()
    model.on("task one", claude.shell("ls"), kill_point, session=api.id)
    model.on(REMINDER, answer("task one", "one is done"), session=api.id)
    model.on("task three", answer("task three", "three is done"), session=web.id)
    tasks = ("task one", "task two", "task three")
    example = ROOT / "examples/supervisor.py"
    script = home.spawn(sys.executable, example, "api,web", *tasks, stdout=subprocess.PIPE)
    assert kill_point.reached.wait(45)
    api.wait_recorded("task one")
    web.got("for supervisor.")
    api.kill()
    claude.resume(api.id)
    printed = script.communicate(timeout=90)[0].decode()
    assert re.findall(r"^(done|failed): (task \w+): (\w+)", printed, re.MULTILINE) == [
        ("failed", "task two", "web"),
        ("done", "task three", "web"),
        ("done", "task one", "api"),
    ]
    assert (script.returncode, list(states(home).values())) == (1, ["seen"] * 6)
