"""OpenCode without the plugin, without a window, as a worker, and with a broken peerpost."""

import json
import re
import shutil
import socket

import psutil
import pytest

from peerpost.clients.opencode import database
from tests.real.opencode.test_window import PLAN_MODE, assert_waits, row_when
from tests.rig import fixtures
from tests.rig.clients.opencode import OpenCode
from tests.rig.model import Say, Stall
from tests.rig.scripts import listed, query, reply_with, seen, send
from tests.rig.terminal import Terminal
from tests.rig.waiting import until


def courier_in(home):
    ((key,),) = query(home, "SELECT process FROM listeners WHERE role = 'courier'")
    return psutil.Process(int(key.split("/")[2]))


def never_give_up_on_a_courier(client):
    """So that a prompt which waited for a hung courier would never reach the model."""
    text = client.plugin.read_text()
    assert "const ANSWER_MS = 10_000" in text
    client.plugin.write_text(text.replace("const ANSWER_MS = 10_000", "const ANSWER_MS = 1e9"))


def test_from_before_the_install_to_after_the_uninstall(home, model, request):
    client = OpenCode(home, model, "work/opencode")
    request.addfinalizer(client.close)
    home.state.mkdir(mode=0o700)
    (home.state / "config.toml").write_text(f'[roots]\nopencode = ["{client.root}"]\n')
    side = home.folder("it's a $side")
    window = client.start("--agent", "plan", cwd=side)
    model.on("good morning", client.shell("peerpost whoami; peerpost approve --session x"))
    window.turn("good morning")
    address = window.address
    assert address in window.got("is for people").fresh
    assert "peerpost install" in row_when(home, address, state="running", reach="none")["why"]
    waiting = send(home, address, "welcome back")
    assert_waits(home, window, waiting)
    window.quit()
    row_when(home, address, state="stopped")

    # As on a machine that has never been online, where npm would try for 70 s at every start.
    shutil.rmtree(client.config / "node_modules")
    (client.config / "package-lock.json").unlink()
    assert "peerpost install" in home.text("doctor", status=1)
    client.install()
    (resumed,) = home.json("resume", address, "--print")["sessions"]
    window.terminal.close()
    command = ["bash", "-c", resumed["command"]]
    window.terminal = Terminal(home, command, env=home.env, cwd=home.path)
    assert PLAN_MODE in window.got("welcome back").fresh
    assert seen(home, waiting)["to"]["cwd"] == str(side)
    window.wait_idle()

    assert "OpenCode 1.19.5;" in home.text("doctor")
    turns = [(each["role"], each["text"]) for each in home.json("show", address)["turns"]]
    assert (turns[-2][0], turns[-1]) == ("peer", ("assistant", "ok"))
    assert "welcome back" in turns[-2][1]
    assert listed(home, address)["context_tokens"] == model.tokens

    # A courier that hangs is replaced.
    courier_in(home).suspend()
    window.turn("still there?")
    seen(home, send(home, address, "all is well"))
    window.kill()
    window.terminal.close()

    tables = {name for (name,) in client.sql("SELECT name FROM sqlite_schema WHERE type = 'table'")}
    assert {"account", "credential"} < tables
    for table in tables - {"session", "message", "part"}:
        with (
            pytest.raises(OSError, match="prohibited"),
            database.opened(str(client.root / "opencode.db")) as db,
        ):
            db.execute(f"SELECT * FROM {table}")

    home.text("uninstall")
    client.run("run", "--title", "after", "anything")
    assert [name for name in model.log[-1].tools if "peerpost" in name] == []
    assert not [path for path in client.config.rglob("*") if "peerpost" in path.name]


def test_a_script_gets_mail_at_its_steps_and_none_after_its_last(opencode, home, model):
    sent = []

    def step(then):
        def send_first(request):
            sent.append(send(home, "job", f"note {len(sent)}"))
            assert listed(home, request.session_id.lower())["surface"] == "headless"
            return then

        return send_first

    model.on("compute", step(opencode.shell("true")), step(Say("the result")))
    assert opencode.run("run", "--title", "job", "compute").strip() == "the result"
    assert [home.delivery(each)["state"] for each in sent] == ["seen", "queued"]


def test_a_peerpost_that_is_gone_hangs_or_talks_nonsense_fails_no_prompt(opencode):
    never_give_up_on_a_courier(opencode)
    nonsense = (
        """n=0; while read -r _; do echo junk; echo '{"id":'$((n += 1))',"result":7}'; done"""
    )
    for command in (["/nowhere"], ["sh", "-c", "cat >/dev/null"], ["sh", "-c", nonsense]):
        line = f"COMMAND = {json.dumps(command)};"
        before, _, after = re.split("(COMMAND = .*)", opencode.plugin.read_text())
        opencode.plugin.write_text(before + line + after)
        assert opencode.run("run", "--title", "job", "anything").strip() == "ok"


def test_a_server_wakes_only_what_an_attached_window_shows(opencode, home, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = home.base / "server.log"
    never_give_up_on_a_courier(opencode)
    with log.open("w") as file:
        home.serve(opencode.binary, "serve", "--port", port, log=file)
    until(lambda: "listening" in log.read_text(), explain=log.read_text)
    window = opencode.start("attach", f"http://127.0.0.1:{port}")
    window.turn("good morning")
    assert row_when(home, window.address, reach="wake")["surface"] == "server"
    seen(home, send(home, window.address, "while it is shown"))
    window.wait_idle()
    (courier := courier_in(home)).suspend()
    window.turn("a prompt does not wait for it")
    courier.resume()
    window.kill()
    assert_waits(home, window, send(home, window.address, "while it is not"))


def test_a_worker_is_started_resumed_and_stopped(opencode, careful, home, model):
    fixtures.repository(home, home.project)
    model.on("port the parser", dying := Stall())
    flags = ["--client", "opencode", "--mode", "plan-ask", "--model", "rig/other", "--worktree"]
    started = home.json("start", "api", *flags, "--task", "port the parser", "--wait", 90)
    assert started["launch"] == "ready", started
    address, folder = started["session"]["id"], started["session"]["cwd"]
    until(dying.reached.is_set)
    assert (PLAN_MODE in model.log[-1].text, model.log[-1].body["model"]) == (True, "other")

    def process():
        ((key,),) = query(home, "SELECT process FROM sessions WHERE id = ?", address)
        return psutil.Process(int(key.split("/")[2]))

    process().kill()
    row_when(home, address, state="stopped")
    model.on("was cut short", reply_with("parser is ported"))
    (resumed,) = home.json("resume", "--interrupted")["sessions"]
    assert (resumed["session"]["id"], resumed["session"]["cwd"]) == (address, folder)
    (reply,) = home.json("inbox", "--wait", 90)["messages"]
    assert reply["body"] == "parser is ported"
    assert model.log[-1].body["model"] == "other"

    model.on("make a file", opencode.shell("touch made"))
    seen(home, careful("api", "make a file"))
    row_when(home, address, activity="needs-person")
    assert PLAN_MODE in model.log[-1].fresh
    running = [process(), *process().children(recursive=True)]
    assert home.json("stop", "api")["sessions"][0]["state"] == "stopped"
    until(lambda: not any(each.is_running() for each in running))
