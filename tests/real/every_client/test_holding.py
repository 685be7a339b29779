"""One hold rule for every client, judged by the mode in force when the model would get the mail."""

import re

import pytest

from tests.rig import sdk_host
from tests.rig.clients.codex import Codex
from tests.rig.clients.goose import Goose
from tests.rig.clients.pi import Pi
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import listed, notes, reply_with, seen, send
from tests.rig.waiting import stays, until

MAY_BYPASS = "--allow-dangerously-skip-permissions"


@pytest.fixture
def other(request, home, model):
    driver = request.param(home, model)
    driver.install()
    yield driver
    driver.close()


def assert_held(home, model, message_id, text):
    until(lambda: home.delivery(message_id)["state"] == "held")
    assert f"approve {message_id} --always" in notes(home.delivery(message_id))["held"]
    assert not any(text in request.text for request in model.log)


@pytest.mark.parametrize("other", [Pi], indirect=True)
def test_a_supervisor_and_a_pi_worker_talk_after_one_approval(claude, other, model, home):
    boss, worker = claude.start("--name", "boss"), other.start("--name", "worker")
    model.on("hand out", Call("send", to="worker", text="first job"))
    model.on("first job", reply_with("first done"), session=worker.id)
    model.on("first done", Call("send", to="worker", text="second job"), session=boss.id)
    boss.submit("hand out")
    command = r"peerpost (approve\s+m\w+\s+--always)"
    shown = until(lambda: re.search(command, worker.screen()), explain=worker.screen)
    until(lambda: "is held" in " ".join(boss.screen().split()), explain=boss.screen)
    assert worker.requests() == []

    home.text(*shown[1].split())
    worker.got("second job")


@pytest.mark.parametrize("other", [Goose], indirect=True)
def test_goose_is_held_unless_it_asks(other, careful, model, home):
    window = other.start("--name", "worker")
    message_id = careful("worker", "feed the okapi")
    window.turn("hello")
    assert_held(home, model, message_id, "feed the okapi")
    window.submit("/mode approve")
    window.turn("and now")
    seen(home, message_id)


@pytest.mark.parametrize("other", [Codex], indirect=True)
def test_codex_shows_its_person_that_mail_is_held(other, careful, model, home):
    window = other.start("--dangerously-bypass-approvals-and-sandbox")
    window.turn("hello")
    message_id = careful(window.id, "feed the okapi")
    window.terminal.wait_for(f"Message {message_id} from careful.")
    assert_held(home, model, message_id, "feed the okapi")
    assert len(window.requests()) == 1


@pytest.mark.parametrize("switches", [2, 3], ids=["plan", "bypass"])
def test_an_idle_session_that_was_just_switched(claude, careful, model, home, switches):
    window = claude.start("--name", "worker", MAY_BYPASS)
    seen(home, careful("worker", "while it asks"))
    window.wait_idle()
    for shown in ("accept edits on", "plan mode on", "bypass permissions on")[:switches]:
        window.terminal.press("BTab")
        window.terminal.wait_for(shown)
    message_id = careful("worker", "feed the okapi")
    window.terminal.wait_for(f"Message {message_id} from careful.")
    assert_held(home, model, message_id, "feed the okapi")

    later = careful("worker", "and this")
    window.terminal.wait_for(f"Message {later} from careful.")
    assert len(window.requests()) == 1
    home.text("approve", message_id, "--always")
    for each in (message_id, later, careful("worker", "and more")):
        seen(home, each)


def test_a_switch_while_mail_waits_in_the_clients_queue(claude, careful, model, home):
    window = sdk_host.host(claude, sdk_host.DESKTOP, MAY_BYPASS)
    model.on("think", stall := Stall(then=claude.shell("true")))
    window.submit("think")
    until(stall.reached.is_set)
    message_id = careful(window.id, "feed the okapi")
    window.wait_recorded(message_id)
    window.set_mode("bypassPermissions")
    stall.release.set()
    until(window.results)
    assert_held(home, model, message_id, "feed the okapi")


def test_a_background_session_before_its_first_turn(claude, careful, model, home):
    claude.start_in_background("--name", "worker", "--permission-mode", "bypassPermissions")
    until(lambda: any(s["reach"] == "wake" for s in home.json("who")["sessions"]))
    assert_held(home, model, careful("worker", "feed the okapi"), "feed the okapi")


def test_a_session_whose_mode_no_hook_reports_is_held(bare_claude, careful, model, home):
    bare_claude.start("--name", "worker", MAY_BYPASS)
    assert_held(home, model, careful("worker", "feed the okapi"), "feed the okapi")


def test_no_reminder_wakes_a_session_that_comes_back_bypassing(claude, careful, model, home):
    window = claude.start("--name", "worker")
    model.on("feed the okapi", stall := Stall())
    message_id = careful("worker", "feed the okapi")
    until(stall.reached.is_set)
    window.wait_recorded("feed the okapi")
    window.kill()
    claude.resume(window.id, "--dangerously-skip-permissions")
    stays(lambda: home.delivery(message_id)["state"] == "offered", 3)


def test_a_refusal_that_only_the_host_knows_of_is_not_worked_around(claude, model, home):
    window = sdk_host.host(claude, sdk_host.DESKTOP)
    window.turn("hello")
    window.apply_settings(crossSessionInbound="refuse")
    message_id = send(home, window.id, "let me in")
    row = until(lambda: (row := listed(home, window.id))["reach"] == "none" and row)
    assert "without a trace" in row["why"]
    quiet = send(home, window.id, "let me in too", "--quiet")
    model.on("look", Call("inbox"), Say("done"))
    window.submit("look")
    until(lambda: len(window.results()) == 2)
    assert not any("let me in" in request.text for request in model.log)

    window.apply_settings(crossSessionInbound=None)
    seen(home, message_id)
    window.turn("go on")
    seen(home, quiet)


def test_a_subagent_renames_nobody_and_reads_no_mail_by_any_face(claude, model, home):
    window = claude.start("--name", "worker")
    attempts = [
        Call("set_name", name="x"),
        claude.shell("cd . && peerpost name x"),
        claude.shell("peerpost inbox"),
    ]
    model.on("hand it down", *claude.delegate("do the side job"), session=window.id)
    model.on("do the side job", *attempts, claude.shell("echo peerpost name is fine"), Say("over"))
    window.submit("hand it down")
    last = until(lambda: [r for r in model.log if r.subagent and "name is fine" in r.fresh])[0]
    assert last.text.count("A subagent cannot") == len(attempts)
    assert listed(home, window.id)["nickname"].startswith("worker.")


@pytest.mark.parametrize("other", [Codex], indirect=True)
def test_a_subagent_that_its_client_marks_cannot_rename_its_parent(other, home):
    window = other.start()
    inside = {"CODEX_SESSION_ID": window.id, "CODEX_THREAD_ID": "a-child"}
    for command in (["name", "x"], ["inbox"], ["watch", "terminal"]):
        assert "A subagent cannot" in home.refusal(*command, env=inside)["message"]
