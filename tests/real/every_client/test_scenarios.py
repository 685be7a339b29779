"""The same scenarios for every real client. The `model` fixture audits each `seen` afterwards."""

import re
import subprocess
import sys
import threading
from functools import partial

import pytest

from tests.rig import sdk_host
from tests.rig.audit import text_given
from tests.rig.driving import drivers
from tests.rig.model import Call, Fail, Say, Stall
from tests.rig.rpc import host
from tests.rig.scripts import blocking_tool, listed, message_ids, notes, reply_with, seen, send
from tests.rig.waiting import stays, until

_QUIET_S = 2
_APPS = {
    "desktop": partial(sdk_host.Hosted, entrypoint=sdk_host.DESKTOP),
    "vscode": partial(sdk_host.Hosted, entrypoint=sdk_host.VSCODE),
}


def run_in(app, *, terminals=True):
    """The two apps differ only in their entrypoint, so each scenario takes one of them."""
    chosen = (drivers() if terminals else {}) | {app: _APPS[app]}
    return pytest.mark.parametrize("client", chosen.values(), ids=chosen.keys(), indirect=True)


@pytest.fixture
def window(client, home):
    """An idle session named `worker`, with one turn behind it."""
    window = client.start()
    window.turn("good morning")
    home.text("name", "worker", "--session", window.address)
    return window


def prompt_if_it_cannot_wake(window, prompt="carry on"):
    if not window.client.traits.wakes:
        window.submit(prompt)


def assert_left_alone(window):
    before = len(window.requests())
    stays(lambda: len(window.requests()) == before, _QUIET_S)


def assert_given_once(window, text):
    window.wait_idle()
    assert window.turn("one more thing").text.count(text) == 1


@run_in("desktop")
def test_idle(client, window, home, model):
    body = 'Which port?\n  `code`, <b>, "quotes", ünï 語 and /help stay as they are'
    model.on("Which port?", reply_with("it is 8443"), session=window.id)
    row = listed(home, window.address)
    assert (row["client"], row["state"], row["cwd"]) == (client.name, "running", str(home.project))

    message = send(home, "worker", body, sender="boss")
    if client.traits.wakes:
        assert (row["reach"], row["why"]) == ("wake", None)
    else:
        assert row["reach"] == "next-turn"
        assert_left_alone(window)
        delivery = home.delivery(message)
        assert (delivery["state"], notes(delivery)) == ("queued", {"next-turn": row["why"]})
        window.submit("carry on")

    assert seen(home, message)["evidence"] == client.traits.evidence
    assert text_given(model, window.address, message) == body
    (reply,) = home.json("--as", "boss", "inbox", "--wait", 60)["messages"]
    assert (reply["body"], reply["reply_to"]) == ("it is 8443", message)
    assert reply["from"]["id"] == window.address
    assert_given_once(window, "Which port?")


@run_in("vscode")
def test_busy(client, window, home, model):
    with blocking_tool(home, model, window):
        before = len(window.requests())
        message = send(home, "worker", "the build is red")
        assert home.delivery(message, "--wait", _QUIET_S, status=4)["state"] != "seen"
        assert len(window.requests()) == before
    seen(home, message)
    after_the_tool = window.requests()[before]
    assert ("the build is red" in after_the_tool.text) == client.traits.enters_mid_turn
    assert_given_once(window, "the build is red")


@run_in("desktop")
def test_killed_and_resumed(client, window, home, model):
    with blocking_tool(home, model, window):
        early = send(home, "worker", "sent while it worked")
        window.kill()
    until(lambda: listed(home, window.address, "--all")["state"] == "stopped")
    assert listed(home, window.address, "--all")["reach"] == "on-resume"
    late = send(home, "worker", "sent while it was down")
    delivery = home.delivery(late)
    assert delivery["state"] == "queued"
    assert home.delivery(early)["state"] != "seen"
    when = "on resume" if client.traits.wakes_on_resume else "first turn after a resume"
    is_paused = delivery["to"]["surface"] == "desktop"
    assert ("opening it in the app" if is_paused else when) in notes(delivery)["stopped"]

    resumed = client.resume(window.id)
    if not client.traits.wakes_on_resume:
        assert_left_alone(resumed)
        resumed.submit("carry on")
    assert seen(home, early)["to"]["id"] == seen(home, late)["to"]["id"] == window.address
    assert listed(home, window.address)["nickname"].startswith("worker.")
    assert_given_once(resumed, "sent while it worked")
    assert resumed.requests()[-1].text.count("sent while it was down") == 1


@run_in("vscode")
def test_model_error(window, home, model):
    mended = threading.Event()
    retries = [lambda _: Say() if mended.is_set() else Fail(400)] * 20
    model.on("rotate the key", *retries, session=window.id)
    message = send(home, "worker", "rotate the key")
    prompt_if_it_cannot_wake(window)
    until(lambda: any("rotate the key" in request.text for request in window.requests()))
    window.wait_idle()
    assert home.delivery(message, "--wait", _QUIET_S, status=4)["state"] != "seen"
    assert not model.answered_with(window.id, "rotate the key")

    mended.set()
    window.turn("try again")
    seen(home, message)
    assert_given_once(window, "rotate the key")


@run_in("vscode")
def test_escape(client, window, home, model):
    stall = Stall()
    model.on("drop the cache", stall, session=window.id)
    first = send(home, "worker", "drop the cache")
    prompt_if_it_cannot_wake(window)
    until(stall.reached.is_set, explain=window.screen)
    window.escape()
    window.wait_idle()
    assert_left_alone(window)
    assert home.delivery(first)["state"] != "seen"

    second = send(home, "worker", "and restart it")
    if not client.traits.wakes_after_escape:
        until(lambda: {"paused", "next-turn"} & set(notes(home.delivery(second))))
        assert_left_alone(window)
        window.submit("back again")
    seen(home, second)
    seen(home, first)
    assert_given_once(window, "drop the cache")


@run_in("desktop")
def test_compaction(client, window, home, model):
    before = send(home, "worker", "said before the summary")
    prompt_if_it_cannot_wake(window)
    window.got("said before the summary")
    window.wait_idle()
    window.compact()

    after = send(home, "worker", "said after the summary")
    prompt_if_it_cannot_wake(window, "go on")
    assert seen(home, after)["to"]["id"] == seen(home, before)["to"]["id"] == window.address
    request = window.got("said after the summary")
    assert "A summary" in request.text
    assert before not in message_ids(request.fresh)
    window.wait_idle()
    assert re.search(rf"you are \S+ \(session {window.address}\)", window.turn("who are you").text)


@run_in("desktop")
def test_fork(client, window, home, model):
    quiet = send(home, "worker", "for the parent alone", "--quiet")
    fork = client.fork(window.id)
    assert "good morning" in fork.turn("a branch of it").text
    assert fork.address != window.address
    assert listed(home, fork.address)["nickname"] is None
    assert home.delivery(quiet)["state"] == "queued"

    own = send(home, fork.address, "for the fork alone")
    prompt_if_it_cannot_wake(fork)
    assert seen(home, own)["to"]["id"] == fork.address
    window.submit("back to the trunk")
    assert seen(home, quiet)["to"]["id"] == window.address
    assert not any("for the parent alone" in request.text for request in fork.requests())
    assert not any("for the fork alone" in request.text for request in window.requests())


@run_in("vscode")
def test_subagent(client, window, home, model):
    def child_requests():
        return [r for r in model.log if not r.side_call and r not in window.requests()]

    stall = Stall(then=client.shell("echo a step of the child"))
    model.on("hand it down", *client.delegate("count the files"), session=window.id)
    model.on("count the files", stall, Call("inbox"), Say("forty-two files"))
    window.submit("hand it down")
    until(stall.reached.is_set, explain=window.screen)
    message = send(home, "worker", "for the parent alone")
    stall.release.set()

    assert seen(home, message)["to"]["id"] == window.address
    until(lambda: len(child_requests()) >= 3, explain=window.screen)
    assert not any("for the parent alone" in request.text for request in child_requests())


@run_in("desktop", terminals=False)
def test_mode_switched(client, home, model):
    window = client.start("--name", "worker", sdk_host.MAY_BYPASS)
    window.turn("good morning")
    assert listed(home, window.address)["surface"] == "desktop"
    peer = host(home, "editor")

    def from_a_peer(text):
        return re.search(r"\bm\w+", peer.call("send", to="worker", text=text))[0]

    window.set_mode("bypassPermissions")
    window.turn("go ahead unasked")
    held = from_a_peer("wipe the disk")
    assert home.delivery(held)["state"] == "held"
    seen(home, send(home, "worker", "from the person"))
    assert not any("wipe the disk" in request.text for request in window.requests())

    window.wait_idle()
    home.text("deny", held)
    window.set_mode("acceptEdits")
    window.turn("ask me again")
    seen(home, from_a_peer("tidy the desk"))


@run_in("vscode", terminals=False)
def test_dialog_open(client, window, home, model):
    assert listed(home, window.address)["surface"] == "vscode"
    window.apply_settings(permissions={"ask": ["Bash"]})
    made = home.project / "made"
    model.on("make a file", client.shell(f"touch {made}"), session=window.id)
    window.submit("make a file")
    dialog = window.dialog()
    until(lambda: listed(home, window.address)["activity"] == "needs-person")

    message = send(home, "worker", "the build is red")
    assert "needs-person" in notes(home.delivery(message, "--wait", _QUIET_S, status=4))
    assert dialog.is_open
    assert not made.exists()

    dialog.allow()
    seen(home, message)
    assert made.exists()
    assert_given_once(window, "the build is red")


@pytest.mark.parametrize("client", [sdk_host.Hosted], ids=["sdk"], indirect=True)
def test_mail_adds_no_result_to_a_scripts_session(client, home):
    window = client.start(entrypoint=sdk_host.TYPESCRIPT)
    window.turn("good morning")
    assert listed(home, window.address)["reach"] == "next-turn"
    message = send(home, window.address, "the build is red")
    assert_left_alone(window)
    assert "the build is red" in window.turn("carry on").text
    seen(home, message)
    window.quit()
    assert window.results() == ["ok", "ok"]


def test_a_body_of_100_kb(window, home, model):
    body = "".join(f"line {number:06} é語\n" for number in range(5_700)) + "the end"
    assert len(body.encode()) > 100_000
    message = home.json("send", "worker", "-", stdin=body)["id"]
    prompt_if_it_cannot_wake(window)
    seen(home, message)
    assert text_given(model, window.address, message) == body


_BURST = """
import peerpost

boss = peerpost.Mailbox("boss")
for number in range(70):
    print(boss.send("worker", f"item {number}").id)
"""


def test_a_burst_of_70(window, home):
    before = len(window.requests())
    sender = home.spawn(sys.executable, "-c", _BURST, stdout=subprocess.PIPE, text=True)
    sent = sender.communicate()[0].split()
    assert len(sent) == 70
    prompt_if_it_cannot_wake(window)
    assert home.json("--as", "boss", "status", "--wait", 120)["receipts"] == []
    assert message_ids(window.got("item 69").text) == sent
    assert len(window.requests()) - before < len(sent)
