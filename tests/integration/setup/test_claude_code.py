"""Only our entries change."""

import json
import stat

import pytest

from peerpost.mcp import catalog
from tests.rig.terminal import Terminal

THEIRS = {
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify é"}]}]},
    "enabledPlugins": {"other@market": True},
    "permissions": {"allow": ["Read"]},
}


@pytest.fixture
def settings(home):
    return home.folder("home/.claude") / "settings.json"


def test_install_and_uninstall_keep_a_link_and_its_files_mode(home, settings):
    target = home.folder("dotfiles") / "claude.json"
    target.write_bytes(before := (json.dumps(THEIRS, indent="\t") + "\n").encode())
    target.chmod(0o600)
    settings.symlink_to(target)

    assert str(settings) in home.text("install", "claude-code")
    installed = target.read_bytes()
    assert json.loads(installed)["permissions"]["allow"] == [
        "Read",
        *(f"mcp__plugin_peerpost_peerpost__{name}" for name in catalog.TOOLS if name != "worker"),
    ]
    assert installed.decode() == json.dumps(json.loads(installed), indent="\t") + "\n"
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


@pytest.mark.parametrize("protected", ["file", "folder"])
def test_read_only_settings_get_their_entries_by_hand(home, settings, protected):
    target = home.folder("nix-store") / "settings.json"
    target.write_text("{}")
    settings.symlink_to(target)
    locked = target if protected == "file" else target.parent
    locked.chmod(0o555)
    for flags in (["--dry-run"], []):
        error = home.json("install", "claude-code", *flags, status=1)["error"]
        assert (error["code"], target.read_text()) == ("read-only", "{}")

    locked.chmod(0o755)
    target.write_text(by_hand := error["message"].partition("again:")[2])
    locked.chmod(0o555)
    assert "already set up" in home.text("install", "claude-code")
    assert home.json("doctor")["ok"]
    said = home.text("uninstall", "claude-code", status=1)
    assert f"left: {settings}" in said
    assert '"peerpost@peerpost": true' in said
    assert (target.read_text(), home.json("doctor")["ok"]) == (by_hand, True)
    locked.chmod(0o755)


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


@pytest.mark.slow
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
