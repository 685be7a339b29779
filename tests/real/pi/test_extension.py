"""Whatever becomes of peerpost, pi starts and works; and the extension follows pi's changes."""

import json
import re
import signal
import sys

import psutil
import pytest

from tests.rig.model import Call
from tests.rig.scripts import listed, notes, seen, send
from tests.rig.waiting import stays, until


def couriers(window):
    children = psutil.Process(window.terminal.pid).children()
    return [child for child in children if child.status() != psutil.STATUS_ZOMBIE]


def point_at(pi, *command):
    path = pi.root / "extensions" / "peerpost.js"
    line = f"const COMMAND = {json.dumps(command)};"
    text, replaced = re.subn("const COMMAND = .*", lambda _: line, path.read_text())
    assert replaced == 1
    path.write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        ["/no/such/python"],
        [sys.executable, "-c", "raise SystemExit(1)"],
        [sys.executable, "-c", "print('noise\\nnull\\n{\"id\": 1}')"],
        ["nul\0byte"],
    ],
    ids=["missing", "failing", "babbling", "unspawnable"],
)
def test_pi_works_when_peerpost_does_not(pi, command):
    point_at(pi, *command)
    assert pi.run("-p", "hello") == "ok\n"


def test_the_person_is_told_when_peerpost_is_missing(pi):
    point_at(pi, "/no/such/python")
    window = pi.start()
    window.terminal.wait_for("peerpost doctor")
    assert not [tool for tool in window.turn("hello").tools if "peerpost" in tool]
    window.quit()


def test_pi_works_when_the_store_cannot_be_opened(pi, home):
    (home.state / "store.db").write_text("not a database" * 100)
    assert pi.run("-p", "hello") == "ok\n"
    (home.state / "store.db").unlink()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_courier_is_replaced(window, home, model, blow):
    (courier,) = couriers(window)
    courier.send_signal(blow)
    message = send(home, "worker", "while the courier was down")
    if blow == signal.SIGSTOP:
        window.turn("a prompt shows that it hangs")
    seen(home, message)
    assert [each.pid != courier.pid for each in couriers(window)] == [True]
    model.on("who are you", Call("whoami"))
    window.turn("who are you")
    assert window.got("session id").text.count("peerpost: you are") == 1


def test_the_courier_ends_with_a_killed_pi(window, home):
    (courier,) = couriers(window)
    window.kill()
    until(lambda: not courier.is_running())
    assert listed(home, window.id, "--all")["state"] == "stopped"
    assert not list((home.state / "pi").iterdir())


def test_after_new_no_mail_crosses_over(pi, window, home):
    first = window.id
    window.restart_with("/new")
    until(lambda: listed(home, first, "--all")["state"] == "stopped")
    for_first = send(home, "worker", "for the first")
    until(lambda: listed(home, window.id))
    assert seen(home, send(home, window.id, "for the second"))["to"]["nickname"] is None
    assert home.delivery(for_first)["state"] == "queued"
    until(lambda: len(couriers(window)) == 1)

    pi.resume(first)
    assert seen(home, for_first)["to"]["id"] == first
    assert not any("for the first" in request.text for request in window.requests())


def test_reload_keeps_the_session_running_and_reachable(window, home):
    (before,) = couriers(window)
    session_id = window.id
    window.restart_with("/reload")
    assert window.id == session_id
    assert listed(home, window.id)["state"] == "running"
    seen(home, send(home, "worker", "after the reload"))
    until(lambda: not before.is_running())
    assert len(couriers(window)) == 1


def test_reload_brings_in_a_session_that_began_before_the_install(bare_pi, home):
    window = bare_pi.start("--name", "early")
    window.turn("good morning")
    bare_pi.install()
    message = send(home, "early", "waited for the reload")
    assert "/reload" in notes(home.delivery(message))["unreachable"]
    window.restart_with("/reload")
    seen(home, message)


def test_uninstalling_under_a_running_session_harms_nothing(window, home):
    home.text("uninstall", "pi")
    window.restart_with("/reload")
    until(lambda: not couriers(window))
    assert listed(home, window.id)["reach"] != "wake"
    assert not [tool for tool in window.turn("still there").tools if "peerpost" in tool]


def test_a_tool_refusal_reaches_the_model_and_escape_ends_a_wait(window, home, model):
    model.on("try it", Call("send", to="nobody", text="hi"), Call("inbox", wait=600))
    window.submit("try it")
    assert "Mail arrives by itself" in window.got("unknown-address").text
    stays(lambda: not window.probe()["idle"], 1)
    window.escape()
    window.wait_idle()
    message = send(home, "worker", "not for the cancelled wait")
    window.submit("back again")
    seen(home, message)
    assert window.requests()[-1].text.count("not for the cancelled wait") == 1


def test_a_peers_escapes_and_markup_are_shown_as_text(window, home):
    seen(home, send(home, "worker", "**bold** \x1b]0;title\x07 \x1b[31mred"))
    window.terminal.wait_for("**bold** \ufffd]0;title\ufffd \ufffd[31mred")


def test_a_dialog_shows_as_needs_person(pi, home):
    (pi.root / "extensions" / "gate.js").write_text(
        'export default (pi) => pi.on("tool_call", async (_, ctx) => {'
        ' await ctx.ui.confirm("Allow it?", "A command"); });'
    )
    window = pi.start()
    pi.model.on("run it", pi.shell("true"))
    window.submit("run it")
    window.terminal.wait_for("Allow it?")
    until(lambda: listed(home, window.id)["activity"] == "needs-person")
    window.terminal.press("Enter")
    until(lambda: listed(home, window.id)["activity"] == "idle")
