"""Only our entries change."""

import json
import stat

import pytest

from tests.rig.terminal import Terminal
from tests.rig.waiting import until

THEIRS = {
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify é"}]}]},
    "enabledPlugins": {"other@market": True},
    "permissions": {"allow": ["Read"]},
}


@pytest.fixture
def settings(home):
    return home.folder("home/.claude") / "settings.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_install_and_uninstall_give_the_file_back_as_it_was(home, settings, encoding, newline):
    target = home.folder("dotfiles") / "claude.json"
    text = json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n"
    target.write_bytes(before := text.replace("\n", newline).encode(encoding))
    target.chmod(0o600)
    settings.symlink_to(target)

    assert str(settings) in home.text("install", "claude-code")
    installed = target.read_bytes()
    assert json.loads(installed.decode(encoding))["permissions"]["allow"] == [
        "Read",
        "mcp__plugin_peerpost_peerpost",
    ]
    assert "already set up" in home.text("install", "claude-code")
    assert target.read_bytes() == installed

    home.text("uninstall", "claude-code")
    assert target.read_bytes() == before
    assert (settings.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o600)
    assert not (home.state / "plugins/claude-code").exists()


@pytest.mark.parametrize("damaged", ['{"a": 1,}', "[]", '{"permissions": []}', "\udcff"])
def test_a_damaged_settings_file_is_refused_untouched(home, settings, damaged):
    settings.write_bytes(before := damaged.encode(errors="surrogateescape"))
    error = home.json("install", "claude-code", status=1)["error"]
    assert f"{settings} was left untouched" in error["message"]
    assert settings.read_bytes() == before


def test_a_dry_run_writes_nothing(home, settings):
    assert "would change" in home.text("install", "--dry-run")
    assert [path.name for path in home.path.rglob("*")] == [".claude"]


def test_every_root_is_set_up_but_no_other_tools_folder(home, settings):
    home.folder("home/.claude-work/projects")
    foreign = home.folder("home/.claude-notes")
    assert "Self-check passed" in home.text("install", "--self-check")
    assert "peerpost@peerpost" in (home.path / ".claude-work/settings.json").read_text()
    assert not list(foreign.iterdir())
    assert home.json("doctor")["ok"]
    assert home.json("who")["sessions"] == []
    settings.write_text("{}")
    assert "does not enable peerpost" in home.text("doctor", status=1)


def test_a_person_is_asked_about_the_bypass_hold_once(home, settings):
    home.text("install")
    assert home.json("config")["settings"]["bypass_mail"] == "hold"
    script = "peerpost install; peerpost install; echo finished; sleep 60"
    terminal = Terminal(home, ["sh", "-c", script], env=home.env, cwd=home.project)
    try:
        terminal.wait_for("without approval?")
        terminal.type("y\n")
        terminal.wait_for("finished")
    finally:
        terminal.close()
    assert home.json("config")["settings"]["bypass_mail"] == "accept"


def test_the_state_folder_is_written_into_the_commands(bare_claude, home):
    elsewhere = {"PEERPOST_HOME": str(home.base / "state with spaces")}
    home.text("install", "claude-code", env=elsewhere)
    window = bare_claude.start("--name", "bob")
    until(lambda: home.run("doctor", env=elsewhere).returncode == 0)
    assert home.text("send", "bob", "hello there", "--wait", 60, env=elsewhere).startswith("seen")
    window.got("hello there")
    assert not home.state.exists()
