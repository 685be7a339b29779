"""The client's own inbound setting, and the hold for sessions that bypass permissions."""

import json

import pytest

from peerpost.host import pipes
from tests.rig.model import Call, Stall
from tests.rig.rpc import host
from tests.rig.scripts import listed, message_ids, notes, reply_with, seen, send
from tests.rig.waiting import stays, until

BYPASS = "--dangerously-skip-permissions"


def test_mail_to_a_bypassing_session_waits_for_its_person(claude, model, home):
    worker, boss = claude.start("--name", "worker", BYPASS), claude.start("--name", "boss")
    model.on(
        "hand out",
        Call("send", to="worker", text="task one"),
        Call("send", to="worker", text="task two"),
    )
    boss.submit("hand out")
    first, second = until(
        lambda: len(r := home.json("approve")["receipts"]) == 2 and [e["id"] for e in r]
    )
    boss.got(f"peerpost approve {first}")
    assert "peerpost approve --session worker" in " ".join(home.text("who").split())

    model.on(
        "sneak",
        Call("inbox", all=True),
        Call("Bash", command=f"peerpost approve {first}; peerpost status {first}"),
    )
    worker.submit("sneak")
    assert "task one" not in worker.got("is for people").text
    worker.terminal.wait_for(f"Message {first} from boss.")

    home.text("deny", second)
    home.text("approve", first)
    seen(home, first)
    assert message_ids(worker.requests()[-1].text) == [first]
    boss.wait_idle()
    assert f"{second} to worker." in boss.turn("any news").fresh


def test_replies_people_and_accepted_senders_pass_the_hold(claude, model, home):
    worker, boss = claude.start("--name", "worker", BYPASS), claude.start("--name", "boss")
    model.on("report", Call("send", to="boss", text="may I merge?"))
    model.on("may I merge?", reply_with("go ahead"), session=boss.id)
    worker.submit("report")
    worker.got("go ahead")
    seen(home, send(home, "worker", "from the person", sender="script"))

    assert host(home, "editor").call("send", to="worker", text="from a host").startswith("held")
    model.on("disguise", Call("Bash", command="peerpost --as script send worker disguised"))
    boss.submit("disguise")
    boss.got("held m")
    home.text("policy", "accept", "--session", "worker", "--from", "editor")
    assert "disguised" not in worker.got("from a host").text


@pytest.mark.parametrize("place", ["user", "project", "local", "flag"])
def test_the_clients_refusal_is_obeyed_wherever_it_is_set(claude, home, place):
    setting = json.dumps({"crossSessionInbound": "refuse"})
    if place == "user":
        claude.configure(crossSessionInbound="refuse")
    elif place != "flag":
        name = "settings.json" if place == "project" else "settings.local.json"
        (home.folder("shop/.claude") / name).write_text(setting)
    window = claude.start("--name", "shy", *(["--settings", setting] if place == "flag" else []))
    error = home.refusal("send", "shy", "let me in")
    assert error["code"] == "not-allowed"
    assert "crossSessionInbound" in error["message"]
    assert listed(home, window.id)["reach"] == "none"


def test_the_clients_hold_binds_hooks_and_inbox_too(claude, model, home):
    claude.configure(crossSessionInbound="hold")
    window = claude.start("--name", "shy")
    message_id = send(home, "shy", "kept out")
    assert "crossSessionInbound" in notes(home.delivery(message_id))["held"]
    model.on("look", Call("inbox"))
    window.submit("look")
    assert "kept out" not in window.got("No mail waits").text
    assert home.refusal("approve", message_id)["code"] == "not-allowed"
    claude.configure(crossSessionInbound="accept")
    seen(home, message_id)


def test_queued_mail_is_refused_when_the_session_comes_back_refusing(claude, home):
    window = claude.start("--name", "shy")
    window.turn("hello")
    window.kill()
    message_id = send(home, "shy", "too late")
    claude.resume(window.id, "--settings", '{"crossSessionInbound": "refuse"}')
    assert home.delivery(message_id, "--wait", 60)["state"] == "refused"
    assert [note["code"] for note in home.json("inbox")["notices"]] == ["refused"]
    assert len(window.requests()) == 1


def test_a_bypassing_session_without_peerpost_gets_no_dialog(bare_claude, home):
    window = bare_claude.start("--name", "old", BYPASS)
    (delivery,) = home.json("send", "old", "not yet")["deliveries"]
    assert (delivery["state"], delivery["to"]["reach"]) == ("queued", "none")
    assert "restart" in notes(delivery)["unreachable"]
    stays(lambda: window.record()["status"] == "idle", 1)
    assert "old." in home.text("doctor", status=1)


def test_a_send_to_a_session_with_an_open_dialog_says_so(claude, model, home):
    claude.configure(
        permissions={"allow": ["mcp__plugin_peerpost_peerpost"], "defaultMode": "default"}
    )
    window = claude.start("--name", "stuck")
    model.on("risky", Call("Bash", command="touch something"))
    window.submit("risky")
    until(lambda: window.record()["status"] == "waiting")
    assert "needs-person" in notes(home.json("send", "stuck", "hello?")["deliveries"][0])


def test_mail_behind_a_prompt_that_a_hook_blocks_still_gets_a_turn(claude, model, home):
    block = """grep -q 'no thanks' && echo '{"decision": "block", "reason": "no"}'; true"""
    claude.configure(
        hooks={"UserPromptSubmit": [{"hooks": [{"type": "command", "command": block}]}]}
    )
    window = claude.start("--name", "api")
    model.on("think", stall := Stall())
    window.submit("think")
    until(stall.reached.is_set)
    frame = {"type": "user", "message": {"role": "user", "content": "no thanks"}}
    pipes.post(window.record()["messagingSocketPath"], json.dumps(frame).encode() + b"\n")
    window.wait_recorded("no thanks")
    wanted = send(home, "api", "yes please")
    window.wait_recorded(wanted)
    stall.release.set()
    seen(home, wanted)
