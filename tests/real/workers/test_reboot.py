"""Bringing a team back with `resume --interrupted`, and leaving alone what somebody ended."""

import json

import pytest

from tests.rig import fixtures
from tests.rig.driving import drivers
from tests.rig.model import Call, Stall
from tests.rig.scripts import query
from tests.rig.teams import REMINDER, answer
from tests.rig.waiting import until
from tests.rig.workers import by_name, shown, wait_stopped


def dialog(window):
    _, _, asked = window.screen().rpartition("Tool use")
    return asked if "1. Yes" in asked else ""


def allow(window, text):
    """A new dialog ignores keys for its first moments. The next one comes only after a start."""
    until(
        lambda: text not in dialog(window) or window.terminal.press("Enter"), explain=window.screen
    )


def test_a_team_of_three_clients_answers_its_supervisor_after_a_crash(
    home, model, clients, machine
):
    claude, codex, _ = clients("claude-code", "codex", "pi")
    fixtures.repository(home, home.project)
    claude.trust(home.project)
    home.text("config", "unasked_workers", "allow")
    orders = {
        "api": {"client": "claude-code", "worktree": True, "mode": "dontAsk", "model": "haiku"},
        "docs": {"client": "codex", "mode": "read-only", "model": "other"},
        "lint": {"client": "pi"},
    }
    stalls = {name: Stall() for name in orders}
    for name, stall in stalls.items():
        model.on(f"\njob for {name}", stall)
    calls = (
        Call("worker", action="start", name=n, task=f"job for {n}", **o) for n, o in orders.items()
    )
    model.on("get a team", *calls)
    boss = claude.start("--name", "boss", "--disallowedTools", "WebFetch")
    boss.submit("get a team")
    for name in orders:  # the client's own prompt, each time
        until(lambda name=name: f"job for {name}" in dialog(boss), explain=boss.screen)
        assert home.run("show", name).returncode == 3
        allow(boss, f"job for {name}")
        assert stalls[name].reached.wait(60)
    boss.got("ready lint")
    boss.wait_idle()
    before = {name: shown(home, name) for name in ("boss", *orders)}
    assert [before[name]["started_by"] for name in orders] == [before["boss"]["nickname"]] * 3
    assert (before["api"]["cwd"], before["api"]["branch"]) == (
        f"{home.project}/.worktrees/api",
        "api",
    )
    claude.run("-p", "a script's session")

    machine.crash()
    # Settings that would now give each a wider mode.
    settings = json.loads((claude.root / "settings.json").read_text())
    claude.configure(permissions=settings["permissions"] | {"defaultMode": "acceptEdits"})
    codex.configure(sandbox_mode="danger-full-access")
    for name in orders:
        # pi saves nothing before its first answer, so it is given the task again.
        trigger = "\njob for lint" if name == "lint" else REMINDER
        model.on(
            trigger, answer(f"job for {name}", f"result of {name}"), session=before[name]["id"]
        )
    asked = len(model.log)
    back = by_name(home.json("resume", "--interrupted")["sessions"])

    assert {name: each["launch"] for name, each in back.items()} == dict.fromkeys(before, "ready")
    for name, each in back.items():
        facts = ("id", "cwd", "started_by", "continued_as")
        assert [each["session"][fact] for fact in facts] == [before[name][fact] for fact in facts]
    for name in orders:
        model.wait_for(boss.id, f"result of {name}", explain=lambda: home.text("tasks"))
    last = model.requests(boss.id)[-1]
    assert [last.text.count(f"result of {name}") for name in orders] == [1, 1, 1]
    assert "is stalled" not in last.text
    assert "Your workers: " in last.text
    assert "WebFetch" not in json.dumps(last.body["tools"]) + last.fresh
    woken = next(r for r in model.log[asked:] if r.session_id == boss.id and not r.side_call)
    assert "result of" in woken.fresh  # it had nothing else to do
    modes = dict(query(home, "SELECT nickname, client_mode FROM named_sessions"))
    assert (modes["boss"], modes["api"]) == ("default", "dontAsk")
    assert "haiku" in model.requests(before["api"]["id"])[-1].body["model"]
    turn = codex.transcript(before["docs"]["id"]).read_text().rpartition('"turn_context"')[2]
    assert '"sandbox_policy":{"type":"read-only"}' in turn
    assert model.requests(before["docs"]["id"])[-1].body["model"] == "other"
    assert home.json("resume", "--interrupted") == {"sessions": []}


def prompted(client, home, name):
    window = client.start()
    window.turn("hello")
    home.text("name", name, "--session", window.address)
    return window


def test_a_prompt_that_esc_ended_is_no_unfinished_work(home, model, clients, machine):
    (claude,) = clients("claude-code")
    window = prompted(claude, home, "api")
    model.on("long job", stall := Stall())
    window.submit("long job")
    assert stall.reached.wait(60)
    at_work = "SELECT 1 FROM sessions WHERE prompted_at"
    assert query(home, at_work)
    window.terminal.press("Escape")
    until(lambda: not query(home, at_work))
    machine.crash()
    (back,) = home.json("resume", "--interrupted")["sessions"]
    assert back["launch"] == "ready"
    assert not query(home, "SELECT 1 FROM notices WHERE code = 'reminder'")


@pytest.mark.parametrize("name", drivers())
def test_a_shutdown_is_told_from_a_quit(name, home, model, clients, machine):
    (client,) = clients(name)
    if name == "codex":
        client.configure(thread_unload_delay_secs=6)
    prompted(client, home, "closed").terminal.close()
    prompted(client, home, "quit").quit()
    wait_stopped(home, "closed")
    wait_stopped(home, "quit")
    listed = by_name(home.json("resume", "--interrupted")["sessions"])
    assert {n: each["launch"] for n, each in listed.items()} == (
        {} if name == "codex" else {"closed": None}
    )
    assert all("`peerpost resume closed." in each["why"] for each in listed.values())
    home.text("stop", "closed")  # which takes it off that list

    window = prompted(client, home, "open")
    model.on("long job", stall := Stall())
    window.submit("long job")
    assert stall.reached.wait(60)
    machine.shut_down()
    found = by_name(home.json("resume", "--interrupted", "--print")["sessions"])
    assert found["open"]["why"] is None
    assert [*found] == ["open"]
    (back,) = home.json("resume", "--interrupted")["sessions"]
    assert (back["launch"], back["session"]["id"]) == ("ready", window.address)
    if name != "goose":  # there, Ctrl-C cannot be told from work
        window.got("cut your last turn short")
