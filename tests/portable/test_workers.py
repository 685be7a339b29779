"""Claude Code's route, which is the only one on Windows."""

import json
from pathlib import Path

import pytest

from tests.portable.sessions import BARE_PYTHON
from tests.rig.home import WINDOWS
from tests.rig.waiting import until


@pytest.fixture
def claude(home):
    """On Windows a batch file, as npm installs it."""
    command = f'"{BARE_PYTHON}" "{Path(__file__).with_name("stand_in_jobs.py")}"'
    if WINDOWS:
        (home.bin / "claude.cmd").write_text(f"@{command} %*\n", encoding="oem")
    else:
        (home.bin / "claude").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (home.bin / "claude").chmod(0o755)
    home.folder("home/.claude")
    home.text("install", "claude-code")
    yield
    home.run("stop", "api")


@pytest.mark.slow
def test_a_worker_starts_stops_and_resumes(home, claude):
    folder = home.folder("R&D (old)")
    started = home.json("start", "api", "--in", folder, "--model", "opus[1m]", "--task", "hello")
    assert (started["launch"], started["session"]["cwd"]) == ("ready", str(folder))
    until(lambda: home.delivery(started["task"]["id"])["state"] == "seen")
    (state,) = home.path.glob(".claude/jobs/*/state.json")
    *flags, settings = json.loads(state.read_text())["respawnFlags"]
    assert ("opus[1m]" in flags, [*json.loads(settings)]) == (True, ["worktree"])

    assert [each["state"] for each in home.json("stop", "api")["sessions"]] == ["stopped"]
    (back,) = home.json("resume", "api")["sessions"]
    assert (back["launch"], back["session"]["id"]) == ("ready", started["session"]["id"])
    if WINDOWS:
        check_windows_limits(home)


def check_windows_limits(home):
    """It says what it lacks, and gives no argument to its shell."""
    for client in ("codex", "pi", "goose"):
        error = home.json("start", "web", "--client", client, status=1)["error"]
        assert (error["code"], "WSL" in error["message"]) == ("cannot-launch", True)
    failed = home.json("start", "web", "--model", "x&mkdir,made", status=1)
    assert "is a batch file" in failed["why"]
    assert not (home.project / "made").exists()
