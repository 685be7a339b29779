"""What an install leaves for the real Claude Code to use."""

import json

from tests.rig.waiting import until


def test_uninstall_takes_the_clients_note_out_and_lists_its_folder(claude, home):
    known = claude.root / "plugins/known_marketplaces.json"
    noted = json.loads(known.read_text())["peerpost"]["installLocation"]
    assert noted == str(home.state / "plugins/claude-code")
    claude.run("-p", "hello")
    assert "already set up" in home.text("install", "claude-code")
    assert f"left: {claude.root}/plugins/data/" in home.text("uninstall", "claude-code")
    assert not known.exists()


def test_the_state_folder_is_written_into_the_commands(bare_claude, home):
    elsewhere = {"PEERPOST_HOME": str(home.base / "state with spaces")}
    home.text("install", "claude-code", env=elsewhere)
    window = bare_claude.start("--name", "bob")
    until(lambda: home.run("doctor", env=elsewhere).returncode == 0)
    assert home.text("send", "bob", "hello there", "--wait", 60, env=elsewhere).startswith("seen")
    window.got("hello there")
    assert not home.state.exists()
