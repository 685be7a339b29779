"""Copies, broken couriers, stalls, containers and printed advice, with the real clients.

Claude Code has the same in tests/real/claude_code/.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import apsw
import psutil
import pytest

import peerpost
from peerpost.actions.calls import open_runtime
from tests.rig import fixtures
from tests.rig.clients.codex import CODE_MODE, Codex
from tests.rig.clients.goose import Goose
from tests.rig.clients.opencode import OpenCode
from tests.rig.clients.pi import Pi
from tests.rig.model import Say, Stall
from tests.rig.scripts import listed, notes, own_command, query, seen, send
from tests.rig.terminal import Terminal
from tests.rig.waiting import stays, until

_OTHER_ROOTS = {
    Codex: ".codex-work",
    Pi: ".pi-work/agent",
    Goose: "work/goose",
    OpenCode: "work/opencode",
}
_COPIES = {Codex: ".codex.bak", Pi: ".pi.bak/agent", Goose: "bak/goose", OpenCode: "bak/opencode"}
_ROOT_VARIABLES = {
    "codex": "CODEX_HOME",
    "pi": "PI_CODING_AGENT_DIR",
    "goose": "XDG_DATA_HOME",
    "opencode": "XDG_DATA_HOME",
}


def with_clients(*drivers):
    return pytest.mark.parametrize("client", drivers, ids=lambda each: each.name, indirect=True)


with_each = with_clients(Codex, Pi, Goose, OpenCode)


def agents(home, *flags):
    return [s for s in home.json("who", *flags)["sessions"] if s["client"] != "mailbox"]


def named(client, home, **options):
    """An idle session named `api`, with one turn behind it."""
    window = client.start(**options)
    window.turn("good morning")
    home.text("name", "api", "--session", window.address)
    return window


def deliver(window, home, text, address="api"):
    message_id = send(home, address, text)
    if not window.client.traits.wakes:
        window.submit("carry on")
    seen(home, message_id)
    window.wait_idle()


def copies(window, text):
    return max(request.text.count(text) for request in window.requests())


def courier_of(home, window):
    """The process that serves the session now."""

    def running():
        serving = "SELECT process FROM listeners WHERE role = 'courier' AND session = ?"
        pids = (int(key.split("/")[2]) for (key,) in query(home, serving, window.address))
        return next((psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)), None)

    return until(running)


@contextmanager
def stalled(window, process):
    """tmux would continue a window's process that stops, so its server is stopped too."""
    stopped = [psutil.Process(window.terminal.pid).parent(), process]
    for each in stopped:
        each.suspend()
    try:
        yield
    finally:
        for each in reversed(stopped):
            each.resume()


@with_each
def test_a_copy_of_the_config_root_changes_nothing(client, home):
    window = named(client, home)
    first, waiting = window.address, send(home, "api", "still here", "--quiet")
    copy = home.path / _COPIES[type(client)]
    shutil.copytree(client.root, copy, symlinks=True, copy_function=shutil.copy)
    (home.state / "config.toml").write_text(f'[roots]\n{client.name} = ["{copy}"]\n')
    (row,) = agents(home, "--all")
    assert (row["id"], row["state"], row["processes"]) == (first, "running", 1)

    window.kill()
    (row,) = until(lambda: [r for r in agents(home, "--all") if r["state"] == "stopped"])
    assert "bak" not in own_command(home, row["why"])

    # The copy takes the place of the original.
    client.close()
    shutil.rmtree(client.root)
    if client.name == "codex":  # its database names each transcript by its full path
        copy.rename(client.root)
    else:
        client.env[_ROOT_VARIABLES[client.name]] = str(copy if client.name == "pi" else copy.parent)
        (row,) = agents(home, "--all")
        assert (row["id"], "bak" in own_command(home, row["why"])) == (first, True)
    assert "good morning" in client.resume(window.id).turn("back again").text
    assert seen(home, waiting)["to"]["id"] == first
    assert [(r["id"], r["nickname"][:4]) for r in agents(home, "--all")] == [(first, "api.")]


def assert_all_say(home, window, cause, reach):
    row = until(lambda: cause in str(found := listed(home, window.address)) and found)
    assert row["reach"] == reach
    assert cause in home.text("doctor", status=1)
    message_id = send(home, "api", f"in spite of it: {cause}")
    if reach == "none":
        assert cause in notes(home.delivery(message_id))["unreachable"]
    return message_id


@with_each
def test_a_broken_courier_is_named_and_its_remedy_works(client, home):
    window = named(client, home)
    reach = "next-turn" if client.name == "goose" else "none"  # Goose's hooks need no courier
    (courier := courier_of(home, window)).suspend()
    message_id = assert_all_say(home, window, f"(process {courier.pid}) is suspended", reach)
    if client.name == "goose":
        window.submit("carry on")
    elif client.name == "pi":
        assert "/reload" in listed(home, window.address)["why"]
        window.restart_with("/reload")
    else:
        courier.resume()
    seen(home, message_id)
    window.wait_idle()

    courier.kill()
    if client.name not in ("pi", "opencode"):  # their plugins start another
        message_id = assert_all_say(home, window, "its courier has ended", reach)
        window.quit()
        window = client.resume(window.id)
        window.turn("back again")
        seen(home, message_id)
    deliver(window, home, "all is well")
    home.text("doctor")


@with_each
def test_a_courier_whose_environment_is_removed_is_named(client, home):
    folder = home.base / "environment"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(Path(peerpost.__file__).parent, packages / "peerpost")
    trust = ["--trust-hooks"] if client.name == "codex" else []
    install = [folder / "bin/python", "-m", "peerpost", "install", client.name, *trust]
    subprocess.run(install, env=home.env, check=True, capture_output=True)
    window = named(client, home)
    courier_of(home, window)

    shutil.rmtree(folder)
    message_id = assert_all_say(home, window, "its courier", "none")
    client.install()
    if client.name == "pi":
        window.restart_with("/reload")
    elif client.name == "codex":
        restart = re.search("`(.*)`", listed(home, window.address)["why"])[1]
        subprocess.run(restart, shell=True, env=home.env, check=True, capture_output=True)
        until(lambda: window.id in client.loaded())
    else:
        window.quit()
        client.resume(window.id).turn("back again")
    seen(home, message_id)


@with_each
def test_a_stall_between_an_offer_and_its_record_gives_one_copy(client, home, model):
    window = named(client, home)
    process = courier_of(home, window).parent()
    model.on("think", answer := Stall(then=Say("thought it over")))
    window.submit("think")
    until(answer.reached.is_set)
    message_id = send(home, "api", "just once")
    # The hook that ends the turn waits for the store, and answers once the client is stopped.
    locker = apsw.Connection(str(home.state / "store.db"))
    locker.set_busy_timeout(10_000)
    locker.execute("BEGIN IMMEDIATE")
    answer.release.set()
    window.terminal.wait_for("thought it over")
    stays(lambda: copies(window, "just once") == 0, 0.5)
    with stalled(window, process):
        locker.close()
        assert "suspended" in listed(home, window.address)["why"]
        stays(lambda: len(home.delivery(message_id)["events"]) <= 2, 6)
    window.wait_idle()
    deliver(window, home, "and another")
    assert [event["state"] for event in seen(home, message_id)["events"]].count("offered") == 1
    assert copies(window, "just once") == 1


@with_each
def test_a_session_outlives_the_removal_of_the_state_folder(client, home):
    window = named(client, home)
    address, reach = window.address, listed(home, window.address)["reach"]
    courier_of(home, window)
    subprocess.run(["rm", "-rf", home.state], check=False)
    until(lambda: [(r["id"], r["reach"]) for r in agents(home)] == [(address, reach)])
    deliver(window, home, "to the new store", address)
    later = client.start()
    if client.name == "opencode":  # a session begins with its first prompt
        later.turn("good morning")
    until(lambda: [row["reach"] for row in agents(home)] == [reach, reach])
    deliver(later, home, "and to a new session", later.address)


@with_each
def test_a_session_in_another_pid_namespace_runs_until_it_is_killed(client, home, model):
    container = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    arguments = {
        "codex": ["--no-daemon", "hello"],
        "pi": ["hello"],
        "goose": ["session"],
        "opencode": ["--prompt", "hello"],
    }
    shell = ["bash", "-c", '"$@"; exit', "bash", client.binary, *arguments[client.name]]
    terminal = Terminal(home, [*container, "--kill-child", *shell], env=home.env, cwd=home.project)
    reach = "wake" if client.traits.wakes else "next-turn"
    until(lambda: client.name == "goose" or model.log, explain=terminal.screen)
    (row,) = until(
        lambda: [r for r in agents(home) if r["reach"] == reach], explain=terminal.screen
    )
    assert row["state"] == "running"
    home.text("name", "inside", "--session", row["id"])
    message_id = send(home, "inside", "hello in there")
    if not client.traits.wakes:
        terminal.wait_for("Enter to send")
        terminal.type("carry on\r")
    seen(home, message_id)
    assert [(r["id"], r["processes"]) for r in agents(home, "--all")] == [(row["id"], 1)]

    os.kill(terminal.pid, signal.SIGKILL)
    until(lambda: listed(home, row["id"], "--all")["reach"] == "on-resume")
    terminal.close()


@pytest.fixture(params=_OTHER_ROOTS, ids=lambda each: each.name)
def in_other_root(request, home, model):
    client = request.param(home, model, _OTHER_ROOTS[request.param])
    trust = ["--trust-hooks"] if client.name == "codex" else []
    home.text("install", client.name, *trust, env=client.env)
    yield client
    client.close()


def test_the_printed_resume_command_restores_all_and_goes_with_the_record(in_other_root, home):
    client, side = in_other_root, home.base / "it's a $side"
    fixtures.repository(home, home.project)
    fixtures.git(home, home.project, "worktree", "add", "-b", "side", side)
    mode = {"env": {"GOOSE_MODE": "approve"}} if client.name == "goose" else {}
    window = named(client, home, cwd=side, **mode)
    address = window.address
    window.quit()  # Codex's daemon keeps the thread, and the advice comes from another place
    why = until(lambda: listed(home, address, "--all")["why"])
    message_id = send(home, "api", "welcome back")

    command = ["bash", "-c", own_command(home, why)]
    window.terminal.close()
    window.terminal = Terminal(home, command, env=home.env, cwd=home.path)
    if client.name == "goose":
        window.submit("carry on")
    seen(home, message_id)
    assert [(r["id"], r["cwd"]) for r in agents(home)] == [(address, str(side))]
    assert courier_of(home, window).cwd() == str(side)
    if client.name == "goose":
        assert client.sql("SELECT goose_mode FROM sessions") == [("approve",)]
    window.kill()
    window.terminal.close()

    waiting = send(home, "api", "never read")
    if client.name == "codex":
        client.run("delete", "--force", window.id)
    elif client.name == "pi":
        client.transcript(window.id).unlink()  # as Ctrl-D does in its list of sessions
    elif client.name == "opencode":
        client.run("session", "delete", window.id)
    else:
        client.sql("DELETE FROM messages; DELETE FROM sessions")  # its command needs a terminal
    assert "left nothing to resume" in notes(home.delivery(waiting))["unreachable"]
    assert "left nothing to resume" in listed(home, address, "--all")["why"]


@with_clients(Codex, Pi)
def test_the_brief_tells_how_things_stand_when_it_is_read(client, home):
    window, other = client.start(), client.start()
    until(lambda: [row["reach"] for row in agents(home)] == ["wake", "wake"])
    home.text("name", "web", "--session", other.address)
    send(home, window.address, "hello")
    text = window.got("hello").text
    assert "shared with 1 other session (web." in text
    assert "No other session" not in text


@with_clients(Codex, Pi)
def test_mail_during_the_last_answer_of_a_script_waits(client, home, model):
    sent = []

    def last_answer(request):
        sent.append(send(home, request.session_id, "too late"))
        return Say("the result")

    model.on("compute", last_answer)
    flags = {"codex": ["exec", "--skip-git-repo-check", "--json"], "pi": ["--mode", "json"]}
    printed = client.run(*flags[client.name], "compute")
    assert [json.loads(line) for line in printed.splitlines() if "the result" in line]
    assert "too late" not in printed
    assert (len(model.log), home.delivery(sent[0])["state"]) == (1, "queued")


@with_clients(Codex, Goose)
def test_the_longest_wait_lies_within_the_limit_that_the_client_states(client, model):
    if client.name == "codex":
        client.run("exec", "--skip-git-repo-check", "--model", CODE_MODE, "hello")
        stated = r"if the script is still running\. Defaults to (\d+) ms"
        limit_s = int(re.search(stated, json.dumps(model.log[-1].body))[1]) / 1000
    else:
        client.run("run", "-t", "hello")
        ((extensions,),) = client.sql("SELECT extension_data FROM sessions")
        limit_s = int(re.search(r'"peerpost:mail".*?"timeout":(\d+)', extensions)[1])
    assert limit_s / 2 < open_runtime().client(client.name).traits.longest_wait_s <= limit_s - 5
