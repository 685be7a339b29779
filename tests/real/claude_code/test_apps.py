"""Claude Code as the desktop app, VS Code and other programs host it."""

import json
import re
import shlex

from tests.rig import fixtures, sdk_host
from tests.rig.model import Call
from tests.rig.scripts import listed, notes, reply_with, seen, send
from tests.rig.sdk_host import DESKTOP, TYPESCRIPT, VSCODE
from tests.rig.waiting import stays, until


def result_of(window, model, step):
    """What the session's model is told when it takes that step."""
    prompt, turns = f"step {len(window.requests())}.", len(window.results())
    model.on(prompt, step, session=window.id)
    window.submit(prompt)
    until(lambda: len(window.results()) > turns, explain=window.screen)
    asked = next(n for n, request in enumerate(window.requests()) if prompt in request.fresh)
    return window.requests()[asked + 1].fresh


def test_a_team_in_the_apps(claude, model, home):
    fixtures.repository(home, home.project)
    for name in ("one", "two"):
        fixtures.git(home, home.project, "worktree", "add", f"../{name}")
    places = {"lead": home.project, "api": home.base / "one", "web": home.base / "two"}
    team = {name: sdk_host.host(claude, DESKTOP, cwd=place) for name, place in places.items()}
    lead, api, web = team.values()

    def entitle(name, title, **more):
        own_id, fields = f"local_{name}0000", {"title": title, "titleSource": "user", **more}
        fixtures.desktop_record(home, team[name].id, own_id, **fields)

    assert "doctor --report" in home.json("who")["problems"][0]["message"]
    for name in team:
        entitle(name, name)
    editor = sdk_host.host(claude, VSCODE, "--name", "editor")
    everyone = result_of(editor, model, Call("who", repo=str(home.project)))
    assert set(re.findall(r"^(\w+)\.\S+(?: \(you\))?: claude", everyone, re.M)) == {*team, "editor"}
    assert "peerpost's who tool" in result_of(lead, model, Call("ListAgents"))
    for name, window in (("api", api), ("web", web), ("editor", editor)):
        model.on(f"Hello {name}", reply_with(f"{name} is here"), session=window.id)
        asked = Call("send", to=name, text=f"Hello {name}", ask=True, wait=60)
        assert f"{name} is here" in result_of(lead, model, asked)

    entitle("api", "billing")
    assert "api is now billing." in result_of(editor, model, Call("send", to="api", text="renamed"))
    api.got("renamed")

    web.wait_idle()
    web.quit()
    row = until(lambda: (row := listed(home, web.id, "--all"))["state"] == "stopped" and row)
    assert row["why"] == "the desktop app has paused it: opening it in the app starts it again"
    to_paused = Call("send", to="web", text="when you are back")
    told, told_in_app = (result_of(each, model, to_paused) for each in (editor, lead))
    assert ("has paused it" in told, "send_message" in told) == (True, False)
    tool, given = re.search(r"call (\w+) with (\{.*?\})", told_in_app).groups()
    assert (json.loads(given)["session_id"], "back" in given) == ("local_web0000", False)
    ring = {"hook_event_name": "PreToolUse", "session_id": lead.id, "tool_name": tool}
    assert home.text("hook", "claude-code", stdin=json.dumps(ring | {"tool_input": given})) == "{}"
    sdk_host.host(claude, DESKTOP, "--resume", web.id, cwd=places["web"]).got("when you are back")

    api.wait_idle()
    api.quit()
    entitle("api", "billing", isArchived=True)
    assert "archived: " in result_of(lead, model, Call("send", to="billing", text="anyone?"))
    until(
        lambda: (
            not [e for e in home.json("log")["events"] if home.delivery(e["id"])["state"] != "seen"]
        )
    )


def test_a_person_can_let_mail_wake_a_session_that_a_program_keeps_open(claude, model, home):
    window = sdk_host.host(claude, TYPESCRIPT)
    window.turn("hello")
    message_id = send(home, window.id, "are you there")
    stays(lambda: window.results() == ["ok"], 1)
    command = re.search("`peerpost (.*)`", notes(home.delivery(message_id))["next-turn"])[1].split()
    inside = {"CLAUDE_CODE_SESSION_ID": window.id}
    assert home.refusal(*command, env=inside)["code"] == "not-allowed"
    home.text(*command)
    seen(home, message_id)
    home.text(*command, "--off")
    assert listed(home, window.id)["reach"] == "next-turn"

    assert home.json("wakeable", "--folder", ".")["folders"] == [str(home.project)]
    assert listed(home, window.id)["reach"] == "wake"
    model.on("script", claude.shell("peerpost whoami --json > me.json"))
    claude.run("-p", "script")
    assert json.loads((home.project / "me.json").read_text())["reach"] == "next-turn"


def test_a_strict_mcp_configuration_is_named_with_a_remedy_that_works(claude, home):
    window = claude.start("--name", "strict", "--strict-mcp-config")
    window.terminal.wait_for("--strict-mcp-config keeps peerpost")
    (finding,) = [c for c in home.json("doctor", status=1)["checks"] if not c["ok"]]
    assert "--strict-mcp-config" in finding["message"]
    window.kill()

    option = shlex.split(re.search("`(.*)`", finding["remedy"])[1])
    window = claude.start(*option, "--strict-mcp-config", "--name", "mended")
    assert "peerpost notice" in window.turn("hello").text
    assert ("keeps peerpost" in window.screen(), "hook failed" in window.screen()) == (False, False)
    assert home.json("doctor")["ok"]
