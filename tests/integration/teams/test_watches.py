"""`watch` from a terminal and from an MCP host."""

import pytest

from tests.rig import fixtures, rpc
from tests.rig.teams import begin, inside, mailboxes, outcome, wait_until_waiting
from tests.rig.waiting import stays


def become(session, status):
    if status == "killed":
        session.kill()
    else:
        session.update(status=status, statusUpdatedAt=fixtures.now_ms())


@pytest.mark.parametrize(
    ("wanted", "start", "then", "event"),
    [
        ("any", "busy", "idle", "idle"),
        ("any", "busy", "waiting", "needs-person"),
        ("any", "idle", "killed", "stopped"),
        ("any", "idle", "idle", "idle"),  # a whole turn between two looks
        ("idle", "busy", "killed", "stopped"),
    ],
)
def test_a_watch_ends_with_its_event(home, wanted, start, then, event):
    worker = fixtures.running(home, "worker", status=start)
    watching = begin(home, "watch", "worker", "--for", wanted)
    wait_until_waiting(watching)
    become(worker, then)
    result = outcome(watching)
    assert (result["event"], result["session"]["id"]) == (event, worker.id)


def test_other_changes_do_not_end_it(home):
    worker = fixtures.running(home, "worker")
    watching = begin(home, "watch", "worker", "--for", "stopped")
    wait_until_waiting(watching)
    become(worker, "waiting")
    stays(lambda: watching.poll() is None, 1.5)
    become(worker, "killed")
    assert outcome(watching)["event"] == "stopped"


@pytest.mark.parametrize("wanted", ["running", "idle"])
def test_a_stopped_session_is_awaited_until_it_is_back(home, wanted):
    parked = fixtures.stopped(home, "parked")
    watching = begin(home, "watch", "parked", "--for", wanted)
    wait_until_waiting(watching)
    fixtures.running(home, session_id=parked)
    assert outcome(watching)["event"] == wanted


def test_a_named_event_that_holds_counts_at_once_and_a_wait_can_run_out(home):
    fixtures.running(home, "worker")
    assert home.text("watch", "worker", "--for", "idle").endswith(" is idle\n")
    assert home.json("watch", "worker", "--for", "running")["event"] == "running"
    assert home.json("watch", "worker", "--wait", 0.2, status=4)["event"] is None


def test_a_host_is_told_once_by_its_inbox(home):
    worker, host = fixtures.running(home, "worker", status="busy"), rpc.host(home, "editor")
    assert "now busy" in host.call("watch", address="worker")
    become(worker, "idle")
    assert "is idle" in host.call("inbox", wait=60)
    become(worker, "killed")
    assert host.call("inbox") == "No mail waits."

    host.call("watch", address="worker")
    home.text("--as", "editor", "watch", "worker", "--cancel")
    fixtures.running(home, session_id=worker.id)
    assert host.call("inbox") == "No mail waits."
    assert "event must be" in host.call("watch", address="worker", event="done", fails=True)


def test_a_watch_that_could_never_be_told_is_refused(home):
    lead = fixtures.running(home, "lead")
    fixtures.running(home, "worker")
    mailboxes(home, "ci")
    assert home.refusal("watch", "ci")["code"] == "not-allowed"
    assert home.refusal("watch", "lead", **inside(lead))["code"] == "not-allowed"
    assert "--wait" in home.refusal("watch", "worker", **inside(lead))["message"]
    assert home.refusal("watch", "worker", "--cancel")["code"] == "not-watching"
