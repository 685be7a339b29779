"""The doorbell, and when it must not ring."""

import apsw
import pytest

from peerpost.actions.calls import open_runtime
from peerpost.clients.codex import DOORBELL
from peerpost.clients.protocol import Depth
from tests.rig.clients.codex import CODE_MODE, DIRECT
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import listed, message_ids, notes, reply_with, seen, send
from tests.rig.waiting import stays, until


def queued(codex):
    queue = apsw.Connection(str(codex.root / "queue_1.sqlite"))
    queue.set_busy_timeout(10_000)
    payloads = [payload for (payload,) in queue.execute("SELECT payload_json FROM queued_items")]
    queue.close()
    return payloads


def assert_left_alone(window):
    before = len(window.requests())
    stays(lambda: len(window.requests()) == before, 2)


@pytest.mark.parametrize("surface", [DIRECT, CODE_MODE])
@pytest.mark.parametrize("daemon", [True, False], ids=["daemon", "no-daemon"])
def test_an_idle_window_wakes_and_replies(codex, home, model, daemon, surface):
    if not daemon and surface == CODE_MODE:
        codex.start()  # with a daemon about, `codex queue` goes through it
    codex.daemon = daemon
    window = codex.start("--model", surface)
    assert (codex.loaded()[window.id] != window.terminal.pid) == daemon
    if not daemon:
        early = send(home, window.id, "before its first turn")
        assert "with its first prompt" in notes(home.delivery(early))["next-turn"]
        assert "before its first turn" in window.turn("good morning").fresh
    window.terminal.type("half a thought")
    model.on("Which port?", reply_with("it is 8443"), session=window.id)
    message = send(home, window.id, "Which port?", sender="boss")

    request = window.got("Which port?")
    typed = [each for each in request.body["input"] if each.get("role") == "user"]
    assert typed[-1]["content"][0]["text"] == DOORBELL
    assert "Which port?" not in str(typed)
    assert f"peerpost: you are {listed(home, window.id)['handle']}" in request.text
    assert ("mcp__peerpost__send" in request.tools) == (surface == DIRECT)
    assert "mcp__peerpost__hook" not in request.tools
    assert seen(home, message)["to"]["handle"].startswith("shop-")
    (reply,) = home.json("--as", "boss", "inbox", "--wait", 60)["messages"]
    assert (reply["body"], reply["from"]["id"]) == ("it is 8443", window.id)
    assert "› half a thought" in window.screen()


def test_two_threads_of_one_daemon_are_told_apart(codex, home, model):
    alice, bob = codex.start(), codex.start("--model", CODE_MODE)
    assert len(set(codex.loaded().values())) == 1
    model.on("take a name", Call("set_name", name="bob"), session=bob.id)
    bob.turn("take a name")
    model.on("ask bob", Call("send", to="bob", text="Which port?", ask=True, wait=60))
    model.on("Which port?", reply_with("it is 8443"), session=bob.id)
    alice.submit("ask bob")

    assert f"(session {alice.id})" in bob.got("Which port?").fresh
    answer = alice.got("it is 8443").fresh
    assert f"(session {bob.id})" in answer
    assert seen(home, message_ids(answer)[0])["to"]["id"] == alice.id
    assert listed(home, alice.id)["nickname"] is None


def test_after_escape_the_sender_is_told_that_it_is_paused(codex, home, model):
    window, stall = codex.start(), Stall()
    model.on("a long job", stall)
    window.submit("a long job")
    until(stall.reached.is_set)
    window.escape()
    window.wait_idle()

    (delivery,) = home.json("send", window.id, "are you there")["deliveries"]
    assert (delivery["state"], delivery["to"]["reach"]) == ("queued", "next-turn")
    assert notes(delivery)["next-turn"].startswith("paused: its person pressed Esc")
    assert_left_alone(window)
    assert queued(codex) == []
    assert "are you there" in window.turn("back again").fresh
    assert listed(home, window.id)["reach"] == "wake"


def test_a_closed_window_is_not_woken_until_it_is_open_again(codex, home):
    closed, other = codex.start(), codex.start()
    closed.turn("good morning")
    closed.quit()
    assert closed.id in codex.loaded()

    message = send(home, closed.id, "are you there")
    assert "its window is closed" in notes(home.delivery(message))["next-turn"]
    assert listed(home, other.id)["reach"] == "wake"
    assert_left_alone(closed)
    assert queued(codex) == []
    codex.resume(closed.id)
    seen(home, message)


def test_one_doorbell_waits_at_a_time_and_a_stale_one_costs_no_model_call(codex, home, model):
    window, stall = codex.start(), Stall(then=Say())
    model.on("a long job", stall)
    window.submit("a long job")
    until(stall.reached.is_set)

    runtime = open_runtime()
    client = runtime.client("codex")
    (sighting,) = client.survey(Depth.LIVE).sightings
    (route,) = client.routes.access(sighting, has_courier=True).routes
    for _ in range(3):
        client.routes.carry(sighting, route, "", "boss")
    runtime.close()
    assert len(queued(codex)) == 1

    stall.release.set()
    window.terminal.wait_for("its doorbell was dropped")
    assert DOORBELL not in window.turn("carry on").text
    assert len(window.requests()) == 2


def test_a_window_opened_before_the_install_says_how_to_reach_it(bare_codex, home):
    early = bare_codex.start()
    bare_codex.install()
    late = bare_codex.start()

    message = send(home, early.id, "are you there")
    assert f"codex resume {early.id}" in notes(home.delivery(message))["unreachable"]
    assert_left_alone(early)
    checks = {each["subject"]: each for each in home.json("doctor", status=1)["checks"]}
    assert listed(home, early.id)["handle"] in checks["sessions"]["message"]
    assert listed(home, late.id)["handle"] not in checks["sessions"]["message"]
    seen(home, send(home, late.id, "and you"))


def test_an_approval_dialog_needs_the_person(codex, home, model):
    window = codex.start()
    escalation = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
    model.on("list it", Call("exec_command", cmd="ls", **escalation))
    window.submit("list it")
    window.terminal.wait_for("May I?")

    message = send(home, window.id, "are you there")
    assert "needs-person" in notes(home.delivery(message))
    window.terminal.press("y")
    seen(home, message)


def test_a_wake_that_fails_is_not_shown_as_wake(codex, home):
    window = codex.start()
    window.turn("hello")
    # `codex queue` reads the settings at its start, and the running session does not.
    settings = (path := codex.root / "config.toml").read_text()
    path.write_text("not = = toml")
    message = send(home, window.id, "when you can")
    row = until(lambda: (row := listed(home, window.id))["reach"] != "wake" and row)
    assert "`codex queue` failed" in row["why"]
    assert notes(home.delivery(message))["next-turn"] == row["why"]
    assert "waking it failed" in home.text("doctor", status=1)
    path.write_text(settings)
    seen(home, message)
    assert listed(home, window.id)["reach"] == "wake"
