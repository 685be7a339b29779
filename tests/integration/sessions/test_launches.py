"""What a launch refuses, and what `resume --interrupted` leaves alone."""

import json

import pytest

import peerpost
from tests.rig import fixtures, rpc
from tests.rig.scripts import query
from tests.rig.workers import by_name, shown


def program(home, name, script="exit 1"):
    (home.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (home.bin / name).chmod(0o755)


def test_what_is_missing_is_named_with_its_remedy(home):
    def fault(*flags, **options):
        error = home.json("start", "api", *flags, status=1, **options)["error"]
        assert error["code"] == "cannot-launch"
        return error["message"]

    assert "Run `peerpost install`" in fault()
    assert "`claude` is not on the PATH: install Claude Code" in fault("--client", "claude-code")
    program(home, "claude")
    assert "`peerpost install claude-code`" in fault("--client", "claude-code")
    sandbox = {"CODEX_SANDBOX_NETWORK_DISABLED": "1"}
    assert "use peerpost's worker tool" in fault("--client", "claude-code", env=sandbox)
    for client in ("pi", "goose"):
        assert "apt install tmux" in fault("--client", client, env={"PATH": home.bin})
    assert query(home, "SELECT count(*) FROM launches") == [(0,)]


def test_a_bad_order_starts_nothing(home):
    program(home, "claude")
    home.folder("home/.claude")
    home.text("install", "claude-code")
    fixtures.running(home, "taken", cwd=home.folder("elsewhere"))
    home.text("--as", "box", "whoami")
    fixtures.git(home, empty := home.folder("empty"), "init")
    for code, name, options in [
        ("bad-name", "日本語", {}),
        ("bad-name", "x" * 64, {}),
        ("bad-name", "terminal", {}),
        ("name-held", "taken", {"task": "not for a namesake"}),
        ("name-held", "box", {}),
        ("bad-path", "api", {"folder": "gone"}),
        ("bad-path", "api", {"folder": "a\0b"}),
        ("bad-path", "api", {"folder": home.project, "worktree": True}),
        ("bad-path", "api", {"folder": empty, "worktree": True}),
        ("bad-body", "api", {"task": " "}),
        ("usage", "api", {"client": "emacs"}),
        ("usage", "api", {"mode": "yolo"}),
        ("usage", "api", {"model": "--dangerously-skip-permissions"}),
        ("usage", "api", {"model": "a\nb"}),
        ("usage", "api", {"wait": -1}),
        ("usage", None, {}),
    ]:
        with pytest.raises(peerpost.PeerpostError) as raised:
            peerpost.start(name, **options)
        assert raised.value.code == code, (name, options)
    for call in (peerpost.resume, lambda: peerpost.attach("taken")):
        with pytest.raises(peerpost.UsageError):
            call()
    assert query(home, "SELECT count(*) FROM launches UNION SELECT count(*) FROM messages") == [
        (0,)
    ]


def test_scripts_and_apps_keep_their_own_sessions(home):
    program(home, "claude")
    surfaces = {"own": "cli", "script": "sdk-cli", "app": "claude-desktop", "ide": "claude-vscode"}
    for name, entrypoint in surfaces.items():
        courier = rpc.courier(home, name, entrypoint=entrypoint)
        facts = {"session_id": courier.session.id, "cwd": str(home.project)}
        courier.call("hook", hook_event_name="UserPromptSubmit", prompt="go", **facts)
        if name != "own":
            assert "End it there" in home.refusal("stop", name)["message"]
        courier.session.kill()
        assert shown(home, name)["state"] == "stopped"
    assert query(home, "SELECT DISTINCT ending FROM sessions WHERE client != 'mailbox'") == [
        ("open",)
    ]
    assert [*by_name(home.json("resume", "--interrupted", "--print")["sessions"])] == ["own"]
    assert "its app's to start again" in home.refusal("resume", "app")["message"]
    assert "`peerpost resume own." in shown(home, "own")["why"]
    assert "peerpost resume" not in shown(home, "app")["why"]


def test_a_resume_that_comes_back_under_another_id_is_stopped_again(home):
    fixtures.stopped(home, "api")
    job = home.folder("home/.claude/jobs/c0c0c0c0") / "state.json"
    job.write_text(json.dumps({"sessionId": "c0c0c0c0-0000-4000-8000-000000000000"}))
    program(home, "claude", f'echo "$@" >> {home.base}/runs; echo claude attach c0c0c0c0')
    (outcome,) = home.json("resume", "api", status=1)["sessions"]
    assert (outcome["launch"], outcome["session"]["state"]) == ("failed", "stopped")
    assert "its client made a copy, c0c0c0c0-" in outcome["why"]
    assert (home.base / "runs").read_text().splitlines()[-1] == "stop c0c0c0c0"
