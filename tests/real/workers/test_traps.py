"""What each client does, when it is started or resumed, that nobody asked for."""

import json
import os
import signal

from peerpost.host import processes
from tests.rig import fixtures
from tests.rig.model import Call
from tests.rig.scripts import listed, notes, query, reply_with, seen, send
from tests.rig.waiting import until
from tests.rig.workers import attached, shown, slowed, started


def test_claude_code(home, model, clients):
    (claude,) = clients("claude-code")
    fixtures.repository(home, home.project)
    refused = home.json("start", "api", "--task", "never given", status=1)
    assert (refused["session"], refused["launch"], refused["task"]) == (None, "failed", None)
    assert f"`cd {home.project} && claude`" in refused["why"]
    claude.trust(home.project)

    # A new .mcp.json blocks it, though `--bg` succeeds.
    (home.project / ".mcp.json").write_text('{"mcpServers": {"new": {"command": "true"}}}')
    model.on("\nwrite it", Call("Write", file_path=str(home.project / "note"), content="done"))
    hidden = {"CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1", "CLAUDE_CODE_CHILD_SESSION": "1"}
    order = ["start", "api", "--mode", "acceptEdits", "--task", "write it"]
    blocked = home.json(*order, status=4, env=hidden)
    assert (blocked["launch"], blocked["session"]["activity"]) == ("needs-person", "needs-person")
    worker = listed(home, blocked["session"]["id"])
    assert worker["nickname"].startswith("api.")
    careful = {"env": {"CLAUDE_CODE_SESSION_ID": fixtures.running(home).id}}
    window = attached(home, "api")
    window.wait_for("MCP server")
    until(
        lambda: "MCP server" not in window.screen() or window.press("Enter"), explain=window.screen
    )
    seen(home, blocked["task"]["id"])
    window.close()
    until((home.project / "note").exists)  # in the primary checkout, with no worktree of its own

    # Bypass mode counts from before the first turn, and a resume would repeat it.
    started(home, "bold", "claude-code", "--mode", "bypassPermissions")
    early = home.json("send", "bold", "from one that must ask", **careful)["id"]
    assert home.delivery(early)["state"] == "held"
    home.text("stop", "bold")
    assert "wider than" in home.refusal("resume", "bold", **careful)["message"]

    # Resuming what runs, or what has only just stopped, or from elsewhere, makes no copy.
    home.text("resume", "api")
    home.text("stop", "api")
    home.text("resume", "api", cwd=home.path)
    (record,) = [r for r in claude.records() if r.get("kind") == "bg" and not r.get("spare")]
    assert (record["sessionId"], record["cwd"]) == (worker["id"], str(home.project))

    # Killed, it is the supervisor's to restart too. Stopped by the client's own command, it stays.
    os.kill(record["pid"], signal.SIGKILL)
    until(lambda: not os.path.exists(f"/proc/{record['pid']}"))
    seen(home, send(home, "api", "after a kill"))
    assert shown(home, "api")["id"] == worker["id"]
    assert len([*claude.root.glob("jobs/*/state.json")]) == 2
    claude.run("stop", record["jobId"])
    until(lambda: "on purpose" in (shown(home, "api")["why"] or ""))

    # The supervisor's own line for an idle session, which takes an hour to come by.
    path = claude.root / "daemon.log"
    until(lambda: "(killed)" in path.read_text().rpartition(record["jobId"])[2])  # its last line
    with path.open("a") as log:
        log.write(f"[bg] bg settled {record['jobId']} (x)\n")
        log.write(f"[bg] bg retire {record['jobId']}: idle-prompt, idle 2h\n")
        log.write(f"[bg] bg settled {record['jobId']} (done)\n")
    assert shown(home, "api")["reach"] == "wake"
    assert home.json("resume", "--interrupted") == {"sessions": []}
    seen(home, send(home, "api", "after an idle hour"))
    assert "write it" in model.requests(worker["id"])[-1].text


def test_a_terminals_claude_code_keeps_its_folder_account_and_mode(home, model, clients):
    (usual,) = clients("claude-code")
    claude = type(usual)(home, model, ".claude-work")
    home.text("install", "claude-code", env=claude.env)
    window = claude.start("--name", "api", "--permission-mode", "manual")
    window.turn("hello")
    window.quit()
    settings = json.loads((claude.root / "settings.json").read_text())
    claude.configure(permissions=settings["permissions"] | {"defaultMode": "bypassPermissions"})
    try:
        (back,) = home.json("resume", "api", cwd=home.folder("other"))["sessions"]
        assert (back["session"]["id"], back["session"]["cwd"]) == (window.id, str(home.project))
        assert back["session"]["started_by"] is None
        seen(home, send(home, "api", "welcome back"))
        assert query(home, "SELECT root, mode FROM sessions WHERE id = ?", window.id) == [
            (str(claude.root), "asks")
        ]
    finally:
        claude.close()


def test_codex(home, model, clients):
    (codex,) = clients("codex")
    config, untrusted = codex.root / "config.toml", home.folder("untrusted")
    fixtures.repository(home, untrusted)
    before = config.read_text()
    order = ["start", "api", "--in", untrusted, "--mode", "workspace-write"]
    assert "does not trust" in home.json(*order, status=1)["why"]
    assert config.read_text() == before

    # The daemon would keep this environment for the person's later sessions.
    without_key = home.env.pop("SCRIPTED_KEY")
    assert "SCRIPTED_KEY" in home.json("start", "api", status=1)["why"]
    home.env["SCRIPTED_KEY"] = without_key
    stale = {"CLAUDECODE": "1", "CLAUDE_CODE_MESSAGING_TOKEN": "stale"}
    worker = started(home, "api", "codex", "--mode", "danger-full-access/untrusted", env=stale)
    window = codex.start("--yolo")
    model.on("show it", codex.shell("echo [$CLAUDECODE$CLAUDE_CODE_MESSAGING_TOKEN]"))
    window.submit("show it")
    window.got("[]\n")
    assert (listed(home, window.id)["surface"], worker["surface"]) == ("cli", "background")

    # The tool asks, though the install lets the others through.
    careful = codex.start()
    model.on("get help", Call("who"), Call("worker", action="start", name="more"))
    careful.submit("get help")
    until(lambda: listed(home, careful.id)["activity"] == "needs-person", explain=careful.screen)
    assert "worker" in careful.screen()
    assert home.run("show", "more").returncode == 3
    until(lambda: "Allow" not in careful.screen() or careful.terminal.press("Enter"))
    careful.got("ready more.")

    # An approval waits for a person, and mail still wakes it once their window has closed.
    model.on("\nrun it", codex.shell("touch made"), reply_with("made it"))
    home.text("start", "api", "--task", "run it")
    until(lambda: home.run("resume", "api").stdout.startswith("needs-person"))
    terminal = attached(home, "api")
    terminal.wait_for("touch made")
    until(lambda: (home.project / "made").exists() or terminal.press("y"), explain=terminal.screen)
    home.text("inbox", "--wait", 60)
    terminal.close()
    seen(home, send(home, "api", "with no window"))

    # A courier that was killed counts only until the daemon has loaded the thread anew.
    ((process,),) = query(home, "SELECT process FROM listeners WHERE session = ?", worker["id"])
    os.kill(processes.pid_of(process), signal.SIGKILL)
    until(lambda: "its courier has ended" in (shown(home, "api")["why"] or ""))
    home.text("stop", "api")
    assert (started(home, "api", "codex")["id"], shown(home, "api")["remarks"]) == (
        worker["id"],
        [],
    )
    seen(home, send(home, "api", "with a new courier"))


def test_a_codex_daemon_from_before_the_upgrade_gets_no_worker_unasked(home, model, clients):
    (codex,) = clients("codex")
    for path in home.path.glob(".*/plugins/**/.mcp.json"):  # as 0.1.0 wrote them
        servers = json.loads(path.read_text())
        del servers["mcpServers"]["peerpost"]["tools"], servers["mcpServers"]["peerpost"]["env"]
        path.write_text(json.dumps(servers))
    codex.reviews_hooks = True
    window = codex.start()
    window.turn("hello")
    codex.install()
    model.on("get help", Call("worker", action="start", name="more"))
    window.submit("get help")
    assert "`codex app-server daemon restart`" in window.got("your user was not asked").text
    assert query(home, "SELECT count(*) FROM launches") == [(0,)]


def test_pi(home, model, clients, machine):
    (pi,) = clients("pi")
    failed = home.json("start", "api", "--model", "no/such", "--task", "never given", status=1)
    assert "no/such" in failed["why"]
    assert not [task for task in home.json("tasks")["tasks"] if task["state"] == "open"]
    # A starter that has not waited for the failure is told of it.
    go = slowed(home, "pi")
    assert home.json("start", "late", "--model", "no/such", "--wait", 0)["launch"] == "starting"
    go.touch()
    until(lambda: "late did not start" in home.text("inbox"))

    (home.folder("shop/.pi") / "settings.json").write_text("{}")
    blocked = home.json("start", "api", "--task", "say hello", status=4)
    worker = listed(home, blocked["session"]["id"])
    assert (blocked["launch"], worker["activity"]) == ("needs-person", "needs-person")
    assert not (pi.root / "trust.json").exists()
    window = attached(home, "api")
    window.wait_for("Trust project folder?")
    window.press("Enter")
    seen(home, blocked["task"]["id"])
    window.close()

    home.text("resume", "api")
    assert shown(home, "api")["processes"] == 1
    machine.crash()
    # Without the key that it was started with, a sender's resume would be another account's.
    query(home, """UPDATE launches SET account_variables = '["OPENAI_API_KEY"]'""")
    waiting = send(home, "api", "welcome back")
    assert "OPENAI_API_KEY" in notes(home.delivery(waiting))["stopped"]
    home.text("resume", "api", cwd=home.folder("other"))
    seen(home, waiting)
    assert "say hello" in model.requests(worker["id"])[-1].text
    assert len([*pi.root.glob("sessions/*/*.jsonl")]) == 1


def test_goose(home, model, clients, machine):
    (goose,) = clients("goose")
    worker = started(home, "api", "goose", "--mode", "approve", "--model", "gpt-4.1")
    machine.crash()
    model.on("\nrun it", goose.shell("touch made"))
    task = home.json("send", "api", "run it", cwd=home.folder("other"))["id"]
    until(
        lambda: shown(home, "api")["activity"] == "needs-person", explain=lambda: home.text("who")
    )
    assert goose.sql("SELECT goose_mode, working_dir FROM sessions") == [
        ("approve", str(home.project))
    ]
    assert home.json("resume", "api", status=4)["sessions"][0]["launch"] == "needs-person"
    assert (shown(home, worker["id"])["processes"], (home.project / "made").exists()) == (1, False)

    window = attached(home, "api")
    window.wait_for("Type a number")
    number = window.screen().rpartition(" allow_once")[0][-1]
    window.type(f"{number}\r")
    until((home.project / "made").exists, explain=window.screen)
    seen(home, task)
    window.type("typed by its person\r")
    own_id = worker["id"].partition("-")[0]
    assert model.wait_for(own_id, "typed by its person").body["model"] == "gpt-4.1"
    said = [turn["text"] for turn in home.json("show", "api")["turns"] if turn["role"] == "user"]
    assert said == ["typed by its person"]
