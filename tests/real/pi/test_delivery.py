"""pi's own ways in, and its own ways to lose a message. every_client/ has the common ones."""

import json
import signal
import subprocess

import pytest

from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import blocking_tool, listed, notes, seen, send
from tests.rig.waiting import stays, until


def test_a_session_that_was_never_prompted_wakes_and_keeps_its_draft(pi, home):
    window = pi.start("--name", "fresh")
    window.terminal.type("half a thought")
    until(lambda: listed(home, window.id))
    seen(home, send(home, "fresh", "wake up"))
    request = window.got("wake up")
    assert "you are fresh." in request.text
    assert "half a thought" not in request.text
    window.wait_idle()
    window.terminal.press("Enter")
    window.got("half a thought")


def test_waiting_mail_does_not_displace_the_prompt_of_a_resume(pi, window, home):
    window.quit()
    message = send(home, "worker", "sent while it was down")
    resumed = pi.resume(window.id, "the opening prompt")
    seen(home, message)
    assert resumed.got("the opening prompt").text.count("sent while it was down") == 1


def test_escape_during_a_tool_loses_nothing_and_pauses_wakes(window, home, model):
    with blocking_tool(home, model, window):
        message = send(home, "worker", "behind the tool")
        window.escape()
        window.wait_idle()
    until(lambda: "Esc" in notes(home.delivery(message)).get("next-turn", ""))
    stays(lambda: not model.answered_with(window.id, "behind the tool"), 2)
    assert "behind the tool" not in window.screen()
    assert window.turn("back again").text.count("behind the tool") == 1
    seen(home, message)
    assert listed(home, window.id)["reach"] == "wake"


def test_mail_that_comes_during_the_last_answer_extends_the_turn(window, home, model):
    stall = Stall(then=Say())
    model.on("think hard", stall)
    window.submit("think hard")
    until(stall.reached.is_set)
    message = send(home, "worker", "just in time")
    stall.release.set()
    seen(home, message)
    assert window.turn("and now").text.count("just in time") == 1


def test_a_kill_before_the_answer_brings_one_reminder_and_no_repeat(pi, window, home, model):
    stall = Stall()
    model.on("rotate the key", stall)
    message = send(home, "worker", "rotate the key")
    until(stall.reached.is_set)
    window.kill()
    assert home.delivery(message)["state"] == "offered"
    resumed = pi.resume(window.id)
    seen(home, message)
    assert resumed.got("was cut short").text.count("rotate the key") == 1


def test_print_mode_takes_waiting_mail_with_its_prompt(pi, window, home, model):
    window.quit()
    message = send(home, "worker", "left on the desk")
    before = len(window.requests())
    model.on("what is new", pi.shell("peerpost whoami --json > me.json"))
    assert pi.run("-p", "--session", window.id, "what is new") == "ok\n"
    assert "left on the desk" in window.requests()[before].fresh
    seen(home, message)
    me = json.loads((home.project / "me.json").read_text())
    assert (me["id"], me["surface"], me["reach"]) == (window.id, "headless", "next-turn")
    assert listed(home, window.id, "--all")["state"] == "stopped"


def test_mail_during_the_last_answer_of_print_mode_waits(pi, window, home, model):
    window.quit()
    sent = []
    model.on("compute", lambda _: sent.append(send(home, "worker", "late")) or Say("the result"))
    assert pi.run("-p", "--session", window.id, "compute") == "the result\n"
    assert home.delivery(sent[0])["state"] == "queued"


def test_rpc_mode_wakes_unless_it_is_suspended(pi, home, model):
    command = [pi.binary, "--mode", "rpc", "--name", "robot"]
    process = home.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    (row,) = until(lambda: [s for s in home.json("who")["sessions"] if s["client"] == "pi"])
    process.send_signal(signal.SIGSTOP)
    until(lambda: listed(home, row["id"])["reach"] == "none")
    message = send(home, "robot", "beep")
    assert "suspended" in notes(home.delivery(message))["unreachable"]
    process.send_signal(signal.SIGCONT)
    assert seen(home, message)["to"]["surface"] == "rpc"
    assert model.answered_with(row["id"], "beep")


def test_a_body_of_256_kib_goes_in_one_request(window, home):
    body = "".join(f"line {number:010}\n" for number in range(16_384))[:-1] + "?"
    seen(home, home.json("send", "worker", "-", stdin=body)["id"])
    assert body in window.got("line 0000000000").fresh


def test_mail_read_by_the_inbox_tool_is_proven(window, home, model):
    model.on("wait for mail", Call("inbox", wait=60))
    window.submit("wait for mail")
    window.got("wait for mail")
    window.wait_recorded('"name":"peerpost_inbox"')
    seen(home, send(home, "worker", "into the wait"))
    last = window.got("into the wait").body["messages"][-1]
    assert (last["role"], "into the wait" in last["content"]) == ("tool", True)


FILTERS = {
    "context": "({ messages }) => ({ messages: "
    'messages.filter((m) => !JSON.stringify(m).includes("the secret word")) })',
    "before_provider_request": "({ payload }) => "
    'JSON.parse(JSON.stringify(payload).replaceAll("the secret word", "***"))',
}


@pytest.mark.parametrize("event", FILTERS)
def test_mail_that_a_later_extension_filters_out_is_not_seen(pi, home, model, event):
    (pi.root / "extensions" / "prune.js").write_text(
        f'export default (pi) => pi.on("{event}", {FILTERS[event]});'
    )
    window = pi.start("--name", "worker")
    window.turn("good morning")
    window.restart_with("/reload")
    message = send(home, "worker", "the secret word")
    until(lambda: len(window.requests()) == 4, explain=window.screen)
    until(lambda: home.delivery(message)["state"] == "queued")
    assert not model.answered_with(window.id, "the secret word")
    seen(home, send(home, "worker", "a plain word"))


def test_with_no_transcript_mail_arrives_once_and_is_never_called_seen(pi, home):
    window = pi.start("--no-session")
    window.turn("good morning")
    first = send(home, window.id, "into thin air")
    window.got("into thin air")
    send(home, window.id, "the next one")
    assert window.got("the next one").text.count("into thin air") == 1
    delivery = home.delivery(first)
    assert (delivery["state"], list(notes(delivery))) == ("offered", ["proof-unavailable"])


def test_of_two_processes_with_one_session_one_gets_the_mail(pi, window, home, model):
    second = pi.resume(window.id)
    until(lambda: listed(home, window.id)["processes"] == 2)
    seen(home, send(home, "worker", "only once"))
    assert len(model.answered_with(window.id, "only once")) == 1
    window.kill()
    seen(home, send(home, "worker", "for the survivor"))
    second.terminal.wait_for("for the survivor")


def test_a_child_without_the_extension_cannot_read_its_parents_mail(pi, window, home, model):
    child = "pi -p --no-extensions --no-session 'snoop around' </dev/null"
    stall = Stall(then=pi.shell("peerpost inbox"))
    model.on("hand it down", pi.shell(child), session=window.id)
    model.on("snoop around", stall)
    window.submit("hand it down")
    until(stall.reached.is_set, explain=window.screen)
    message = send(home, "worker", "for the parent alone")
    stall.release.set()
    seen(home, message)
    of_child = [request for request in model.log if request.session_id != window.id]
    assert "subagent" in of_child[-1].fresh
    assert not any("for the parent alone" in request.text for request in of_child)


def test_an_edit_of_a_file_that_another_session_just_edited_brings_a_warning(pi, window, model):
    other = pi.start("--name", "other")
    model.on("write it", Call("write", path="notes.txt", content="x"), times=2)
    for each in (window, other):
        each.turn("write it")
    assert "notes.txt was just edited by another running session: worker." in (
        other.requests()[-1].fresh
    )


def test_two_sessions_that_only_acknowledge_each_other_stop(pi, window, home, model):
    home.text("config", "wakes_per_minute", 100)
    other = pi.start("--name", "other")
    other.turn("good morning")
    model.on("noted", Call("send", to="other", text="noted"), session=window.id, times=30)
    model.on("noted", Call("send", to="worker", text="noted"), session=other.id, times=30)
    send(home, "worker", "noted")
    until(lambda: "a loop was ended" in home.text("who"), timeout=120)
