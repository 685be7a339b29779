"""Tasks between machines."""

import pytest

from tests.rig import fixtures
from tests.rig.scripts import query
from tests.rig.waiting import until

pytestmark = pytest.mark.parametrize("hub", ["sqlite"], indirect=True)


def task_of(machine):
    return machine.json("tasks", "--all")["tasks"][-1]


def test_outcomes_and_cancelling_cross_a_space(hub, machines):
    laptop, desk = machines.colleagues(hub)
    laptop.open("ann"), desk.open("billing")
    first = laptop.json("--as", "ann", "ask", "billing.desk", "one", "--wait", 0, status=4)["id"]
    desk.read("billing")
    desk.json("--as", "billing", "reply", first, "half way", "--progress")
    until(lambda: task_of(laptop)["progress"] == "half way")
    assert task_of(laptop)["state"] == task_of(desk)["state"] == "open"
    desk.json("--as", "billing", "reply", first, "no", "--failed")
    until(lambda: task_of(laptop)["state"] == task_of(desk)["state"] == "failed")

    second = laptop.json("--as", "ann", "ask", "billing.desk", "two", "--wait", 0, status=4)["id"]
    desk.read("billing")
    laptop.reaches(second, "seen")
    laptop.json("--as", "ann", "cancel", second)
    assert [each["outcome"] for each in desk.read("billing")] == ["cancelled"]
    assert task_of(laptop)["state"] == task_of(desk)["state"] == "cancelled"


def test_a_stall_on_another_machine_is_told_once(hub, machines):
    laptop, desk = machines.colleagues(hub)
    laptop.open("ann")
    worker = fixtures.running(desk, "api", status="busy")
    until(lambda: laptop.run("show", "api.desk").returncode == 0)
    laptop.json("--as", "ann", "ask", "api.desk", "one", "--wait", 0, status=4)["id"]
    until(lambda: query(desk, "SELECT 1 FROM tasks"))
    worker.update(status="waiting", waitingFor="permission prompt", statusUpdatedAt=1000)
    for cause in ("waits for its person", "has stopped"):
        notices = []
        while not any(cause in each["text"] for each in notices):
            notices = laptop.json("--as", "ann", "inbox", "--wait", 60)["notices"]
        assert [each["code"] for each in notices] == ["task-stalled"]
        worker.kill()
    assert task_of(laptop)["stalled"] == "stopped"
