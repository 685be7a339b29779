"""Broken couriers, stalls and slow calls: the mail arrives once, or every face says why not."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import apsw
import pytest

import peerpost
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import listed, notes, query, seen, send
from tests.rig.terminal import Terminal
from tests.rig.waiting import stays, until


def copies(window, text):
    return max(request.text.count(text) for request in window.requests())


def assert_all_say(home, session_id, message_id, cause):
    row = listed(home, session_id)
    assert (row["reach"], cause in row["why"]) == ("none", True)
    assert notes(home.delivery(message_id))["unreachable"] == row["why"]
    assert cause in home.text("doctor", status=1)


@pytest.mark.parametrize("fault", ["suspended", "ended"])
def test_another_process_delivers_for_a_broken_courier(claude, home, fault):
    window = claude.start("--name", "api")
    window.turn("hello")
    courier = window.courier()
    courier.suspend() if fault == "suspended" else courier.kill()
    until(lambda: fault in " ".join(listed(home, window.id)["remarks"]))
    assert "api." in home.text("doctor", status=1)

    message_id = send(home, "api", "in spite of it")
    window.got("in spite of it")
    if fault == "suspended":
        courier.resume()
    seen(home, message_id)
    seen(home, send(home, "api", "and another"))
    assert copies(window, "in spite of it") == 1


def test_where_no_other_process_can_deliver_every_face_says_why(claude, home):
    window = claude.start("--name", "api", "--dangerously-skip-permissions")
    window.turn("hello")
    (courier := window.courier()).suspend()
    message_id = send(home, "api", "when you can")
    assert_all_say(home, window.id, message_id, f"(process {courier.pid}) is suspended")
    courier.resume()
    seen(home, message_id)
    assert listed(home, window.id)["reach"] == "wake"


def test_a_courier_whose_peerpost_is_removed_gives_way(claude, home):
    source = home.folder("environment") / "peerpost"
    shutil.copytree(Path(peerpost.__file__).parent, source)
    config = home.state / "plugins/claude-code/peerpost/.mcp.json"
    servers = json.loads(config.read_text())
    start = f"import sys; sys.path.insert(0, {str(source.parent)!r}); import peerpost.__main__ as m"
    arguments = ["-c", f"{start}; m.main()", "mcp", "--client", "claude-code"]
    servers["mcpServers"]["peerpost"] = {"command": sys.executable, "args": arguments}
    config.write_text(json.dumps(servers))
    claude.start("--name", "api")
    until(lambda: query(home, "SELECT 1 FROM listeners WHERE instr(program, ?)", str(source)))

    shutil.rmtree(source)
    seen(home, send(home, "api", "after the upgrade"))
    (finding,) = [c for c in home.json("doctor", status=1)["checks"] if c["subject"] == "sessions"]
    assert ("api." in finding["message"], "/mcp" in finding["remedy"]) == (True, True)


def test_a_session_with_no_socket_and_no_bell_is_not_shown_as_wake(claude, home):
    window = claude.start("--name", "api")
    window.turn("hello")
    path = claude.root / f"sessions/{window.terminal.pid}.json"
    path.write_text(json.dumps(window.record() | {"messagingSocketPath": None}))
    assert listed(home, window.id)["reach"] == "wake"
    shutil.rmtree(home.state / "bells")  # as when the plugin is loaded after the start
    row = listed(home, window.id)
    assert (row["reach"], "restart" in row["why"]) == ("next-turn", True)
    message_id = send(home, "api", "with the next prompt")
    window.turn("go on")
    seen(home, message_id)


def test_a_stall_of_the_client_is_no_loss(claude, home):
    window = claude.start("--name", "api")
    window.turn("hello")
    courier = window.courier()
    # tmux would continue a process that stops itself, so its server is stopped too.
    stopped = [courier.parent().parent(), courier.parent()]
    for process in stopped:
        process.suspend()
    message_id = send(home, "api", "just once")
    assert "suspended" in listed(home, window.id)["why"]
    stays(lambda: len(home.delivery(message_id)["events"]) <= 2, 8)
    for process in stopped:
        process.resume()
    assert [event["state"] for event in seen(home, message_id)["events"]].count("offered") == 1
    seen(home, send(home, "api", "and another"))
    assert copies(window, "just once") == 1


def test_an_original_that_comes_after_its_repeat_is_kept_from_the_model(claude, model, home):
    window = claude.start("--name", "api")
    model.on("think", stall := Stall(then=Say()))
    window.submit("think")
    until(stall.reached.is_set)
    message_id = send(home, "api", "just once")
    until(lambda: query(home, "SELECT 1 FROM offers WHERE status = 'accepted'"))
    query(home, "UPDATE offers SET status = 'lost' WHERE delivery")
    query(home, "UPDATE deliveries SET state = 'queued'")
    stall.release.set()
    seen(home, message_id)
    seen(home, send(home, "api", "and another"))
    assert copies(window, "just once") == 1


def test_a_prompt_does_not_wait_for_a_send_that_waits_for_the_store(claude, model, home):
    window = claude.start("--name", "api")
    window.turn("hello")
    home.text("--as", "ann", "whoami")
    locker = apsw.Connection(str(home.state / "store.db"))
    model.on("write", gate := Stall(then=Call("send", to="ann", text="slow")))
    window.submit("write")
    until(gate.reached.is_set)
    locker.set_busy_timeout(10_000)
    locker.execute("BEGIN IMMEDIATE")
    gate.release.set()
    window.terminal.wait_for("peerpost")
    window.escape()
    window.wait_idle()
    window.turn("something else")
    assert locker.execute("SELECT count(*) FROM messages").get == 0
    assert "hook error" not in window.screen()
    locker.execute("ROLLBACK")


def test_a_long_wait_ends_before_the_client_sets_the_call_aside(claude, model, home):
    window = claude.start("--name", "api")
    model.on("wait long", Call("inbox", wait=600), Call("inbox", wait=60))
    window.submit("wait long")
    until(lambda: model.answered_with(window.id, "To wait on, call inbox"), timeout=118)
    seen(home, send(home, "api", "a <b> & c"))
    assert copies(window, "a <b> & c") == 1


def test_the_brief_tells_how_things_stand_when_it_is_read(claude, home):
    window = claude.start("--name", "api")
    claude.start("--name", "web")
    send(home, "api", "hello")
    text = window.got("hello").text
    assert ("No other session" in text, "shared with 1 other session (web." in text) == (
        False,
        True,
    )


def test_mail_during_the_last_answer_of_a_script_waits(claude, model, home):
    session_id = "11111111-2222-4333-8444-555555555555"
    sent = []

    def last_answer(_):
        sent.append(send(home, session_id, "too late"))
        return Say("the result")

    model.on("compute", last_answer)
    assert claude.run("-p", "--session-id", session_id, "compute").strip() == "the result"
    assert (len(model.requests(session_id)), home.delivery(sent[0])["state"]) == (1, "queued")


def test_a_reminder_that_a_kill_cuts_short_comes_again(claude, model, home):
    window = claude.start("--name", "api")
    model.on("the task", first := Stall())
    model.on("was cut short", second := Stall())
    message_id = send(home, "api", "the task")
    for stall, text in ((first, "the task"), (second, "was cut short")):
        until(stall.reached.is_set)
        window.wait_recorded(text)
        window.kill()
        window = claude.resume(window.id)
    seen(home, message_id)


def test_a_lock_tells_life_from_death_across_pid_namespaces(claude, model, home):
    outside = claude.start("--name", "outside")
    container = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    # Its pids must not be those of processes outside, or the client mixes up their records.
    script = 'for n in {1..9}; do /bin/true; done; "$@"; exit'
    command = [
        *container,
        "--kill-child",
        "bash",
        "-c",
        script,
        "bash",
        claude.binary,
        "-n",
        "inside",
    ]
    terminal = Terminal(home, command, env=home.env, cwd=home.project)

    def inside():
        rows = home.json("who", "--all")["sessions"]
        return next((row for row in rows if row["display_name"] == "inside"), {})

    until(lambda: inside().get("reach") == "wake", explain=terminal.screen)
    assert inside()["state"] == "running"
    seen(home, send(home, "inside", "hello in there"))
    assert "1 other session (outside." in model.wait_for(inside()["id"], "hello in there").text

    os.kill(terminal.pid, signal.SIGKILL)
    until(lambda: inside()["state"] == "stopped")
    home.text("name", "inside", "--session", outside.id)
    terminal.close()
