"""The `worker` tool goes through the client's permission prompt, after an upgrade too."""

import json

import pytest

from tests.rig import rpc

ALL, WORKER = "mcp__plugin_peerpost_peerpost", "mcp__plugin_peerpost_peerpost__worker"


@pytest.fixture
def settings(home):
    return home.folder("home/.claude") / "settings.json"


def test_an_upgrade_narrows_the_rule_and_until_then_the_tool_refuses(home, settings):
    settings.write_text(before := '{"permissions": {"allow": ["Read"]}}')
    home.text("install", "claude-code")
    narrow = json.loads(settings.read_text())
    settings.write_text(json.dumps(narrow | {"permissions": {"allow": ["Read", ALL]}}))  # as 0.1.0

    session = rpc.courier(home, "boss")
    assert "`peerpost install`" in session.call("worker", fails=True, action="stop", name="x")
    assert "allows every tool" in home.text("doctor", status=1)
    home.text("install", "claude-code")
    assert json.loads(settings.read_text()) == narrow
    assert "unknown-address" in session.call("worker", fails=True, action="stop", name="x")
    home.text("uninstall", "claude-code")
    assert json.loads(settings.read_text()) == json.loads(before)


def test_the_persons_own_rule_for_all_tools_stays_and_gets_an_exception(home, settings):
    settings.write_text(before := json.dumps({"permissions": {"allow": [ALL]}}))
    for _ in range(2):
        home.text("install", "claude-code")
        assert json.loads(settings.read_text())["permissions"] == {"allow": [ALL], "ask": [WORKER]}
    home.text("uninstall", "claude-code")
    assert settings.read_text() == before
