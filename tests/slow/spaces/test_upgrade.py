"""A Space that the released 0.1.0 made, upgraded one machine at a time."""

import json
import subprocess

import pytest

from tests.rig import fixtures
from tests.rig.home import PEERPOST, Home
from tests.rig.released import installing
from tests.rig.scripts import query, seen
from tests.rig.spaces.hubs import Hub
from tests.rig.spaces.machines import Machine
from tests.rig.waiting import until


@pytest.fixture(scope="session")
def released():
    place = Home()
    yield installing.install("0.1.0", place.base)
    place.close()


class Older(Machine):
    def __init__(self, program):
        super().__init__()
        self.program = program

    def run(self, *arguments, **options):
        if self.program == PEERPOST:
            return super().run(*arguments, **options)
        command = [self.program, *map(str, arguments)]
        place = {"cwd": self.project, "env": self.env, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, check=False, **place)

    def upgrade(self):
        self.kill_link()
        self.program = PEERPOST


def test_members_work_before_and_after_their_own_upgrade(
    home, new_database, postgres, machines, released
):
    hub = Hub(home, new_database(), "--org=northwind", "--space=platform", program=released)
    laptop, desk, eve = (machines.add(Older(released)) for _ in range(3))
    laptop.join("laptop", hub.invite)
    talked = fixtures.running(desk, "talked")
    silent = fixtures.running(desk, "silent", cwd=desk.folder("payroll"))
    desk.join("desk", laptop.invite())
    eve.join("eve", laptop.invite())
    laptop.open("ann")
    desk.open("billing")
    waiting = laptop.send("talked.desk", "waits for the session")["id"]
    desk.reaches(waiting, "queued")
    desk.json("policy", "hold", "--session", "billing")
    held = laptop.send("billing.desk", "held")["id"]
    laptop.reaches(held, "held")
    backup = hub.back_up(postgres)
    laptop.json("space", "revoke", eve.did)
    assert query(desk, "PRAGMA user_version") == [(2,)]

    # The hub first. Even its backup from before the upgrade then undoes no revocation.
    hub.program = PEERPOST
    hub.restart()
    hub.kill()
    hub.restore(postgres, backup)
    hub.start()
    assert eve.refusal("send", "ann.laptop", "hi")["code"] == "not-allowed"
    assert "silent.desk" in laptop.text("who", "--space", "platform")
    eve.json("space", "join", laptop.invite())
    sent = eve.send("ann.laptop", "from 0.1.0 to 0.1.0")["id"]
    assert laptop.read("ann")[0]["id"] == sent
    seen(eve, sent)

    desk.upgrade()
    assert desk.run("--as", "billing", "whoami").stderr == ""
    assert desk.run("who", env={"CLAUDE_CODE_SESSION_ID": talked.id}).stderr == ""
    assert "peerpost space share ." in desk.run("who").stderr
    told = desk.run("space", "share", "--json")
    assert (json.loads(told.stdout)["sessions"], told.stderr) == ([talked.id], "")
    until(lambda: silent.id not in repr(hub.sql("SELECT * FROM cards")))
    assert "payroll" not in repr(hub.sql("SELECT * FROM cards"))
    assert laptop.refusal("send", "silent.desk", "hi")["code"] == "unknown-address"
    desk.reaches(laptop.send("talked.desk", "still there")["id"], "queued")
    desk.json("approve", held)
    assert desk.read("billing")[0]["id"] == held
    answer = desk.json("--as", "billing", "reply", held, "from the upgraded one")["id"]
    assert laptop.read("ann")[0]["id"] == answer
    seen(laptop, held)
    seen(desk, answer)
    laptop.json("space", "add", desk.json("space", "link")["link"])
    desk.json("space", "unshare", desk.project)
    until(lambda: talked.id not in repr(hub.sql("SELECT * FROM cards")))


def test_a_member_that_is_upgraded_before_its_hub_works_and_hears_the_news_in_a_session(
    home, machines, released
):
    hub = Hub(home, None, program=released)
    laptop, desk = machines.new("laptop", hub.invite), machines.add(Older(released))
    desk.join("desk", laptop.invite())
    sessions = [fixtures.running(desk) for _ in range(2)]
    desk.upgrade()
    desk.open("billing")
    sent = laptop.send("billing.desk", "through the old hub")["id"]
    desk.read("billing")
    seen(laptop, sent)
    assert laptop.json("space", "link")["link"].endswith(hub.pin)

    def shown_at_a_prompt(session):
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": session.id, "prompt": "hi"}
        return "space share" in desk.text("hook", "claude-code", stdin=json.dumps(prompt))

    until(lambda: shown_at_a_prompt(sessions[0]))
    until(lambda: query(desk, "SELECT must_explain_sharing FROM spaces") == [(0,)])
    assert not any(map(shown_at_a_prompt, sessions))
    assert desk.run("space", "share").stderr == ""
