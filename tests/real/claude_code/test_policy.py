"""Managed settings: what `install` and `doctor` say is set against what the real client does."""

import json
import re
import sys

import pytest

from peerpost.clients.claude_code import managed as claude_managed
from peerpost.clients.claude_code import policy
from tests.rig import sdk_host
from tests.rig.managed import Managed, policy_faults
from tests.rig.scripts import seen, send

FORCED = {"enabledPlugins": {"peerpost@peerpost": True}}
TOOLS = "mcp__plugin_peerpost_peerpost"


@pytest.fixture
def managed(bare_claude, home):
    made = Managed(home)
    bare_claude.binary = made.program(bare_claude.binary)
    return made


def asked_for(said):
    return json.loads(re.search(r"add (\{.*\}) to", said)[1])


def has_tools_and_brief(window):
    window.turn("good morning")  # the server may still be starting
    request = window.turn("carry on")
    return f"{TOOLS}__send" in request.tools, f"(session {window.id})" in request.text


@pytest.mark.parametrize(
    ("name", "before", "has_tools", "after"),
    [
        ("strictKnownMarketplaces", [], False, lambda said: [asked_for(said)]),
        ("allowedMcpServers", [], False, lambda said: [asked_for(said)]),
        ("mcpServers", {}, False, asked_for),
        ("allowManagedHooksOnly", True, True, None),
    ],
    ids=["marketplaces", "servers", "exclusive-servers", "hooks"],
)
def test_a_policy_is_named_and_what_an_administrator_is_asked_lifts_it(
    bare_claude, managed, home, name, before, has_tools, after
):
    file = f"claude-code/managed-{'mcp' if name == 'mcpServers' else 'settings'}.json"
    managed.write(file, {name: before})
    error = managed.json("install", "claude-code", status=1)["error"]
    said = error["message"]
    assert (error["code"], name in said, f"/etc/{file}" in said) == ("blocked", True, True)
    assert policy_faults(managed.json("doctor", status=1)) == [said]

    window = bare_claude.start("--name", "worker")
    assert has_tools_and_brief(window)[0] == has_tools
    assert re.search("still wakes|waking still work", said)
    seen(home, send(home, "worker", "in spite of it"))
    assert "hook error" not in window.screen()
    window.kill()

    managed.write(file, {name: after(said)} if after else {name: before} | FORCED)
    managed.json("install", "claude-code")
    assert has_tools_and_brief(sdk_host.host(bare_claude, sdk_host.DESKTOP)) == (True, True)


def test_each_other_policy_is_judged_as_the_client_judges_it(claude, managed, home, monkeypatch):
    monkeypatch.setattr(claude_managed, "FOLDER", str(home.base / "etc/claude-code"))
    folder = str(home.state / "plugins/claude-code")
    server = [sys.executable, "-E", "-P", "-m", "peerpost", "--home", str(home.state)]
    server += ["mcp", "--client", "claude-code"]
    ours = {"allowedMcpServers": [{"serverCommand": server}]}
    none = {"allowedMcpServers": []}
    short = {"source": "directory", "path": "~/.peerpost/plugins/claude-code"}
    pattern = {"source": "pathPattern", "pathPattern": r"/\.peerpost/"}
    cases = [
        ({"allowedMarketplaces": []}, {}),
        ({"strictKnownMarketplaces": [short]}, {}),
        ({"strictKnownMarketplaces": [pattern], "strictPluginOnlyCustomization": True}, {}),
        ({"blockedMarketplaces": [short]}, {}),
        ({"enabledPlugins": {"peerpost@peerpost": False}}, {}),
        ({"allowedMcpServers": [{"serverName": policy.SERVER}]}, {}),
        ({"deniedMcpServers": [{"serverName": policy.SERVER}]}, {}),
        (none, ours),
        (none | {"allowManagedMcpServersOnly": True}, ours),
        ({}, none),
        ({"disableAllHooks": True} | FORCED, {}),
        (FORCED, {"disableAllHooks": True}),
    ]
    settings = claude.root / "settings.json"
    installed = json.loads(settings.read_text())
    for theirs, own in cases:
        managed.write("claude-code/managed-settings.d/10-rules.json", theirs)
        settings.write_text(json.dumps(installed | own))
        blocks = policy.blocks(str(claude.root), claude_managed.read(str(settings)), folder, server)
        off = {block.part for block in blocks}
        window = sdk_host.host(claude, sdk_host.DESKTOP)
        expected = (not off & {"plugin", "server"}, not off & {"plugin", "hooks"})
        assert has_tools_and_brief(window) == expected, (theirs, own)
        window.kill()


def test_the_servers_settings_outrank_the_files_and_a_policy_on_permissions_is_named(managed, home):
    managed.write("claude-code/managed-settings.json", {"allowManagedHooksOnly": True})
    remote = home.path / ".claude/remote-settings.json"
    rules = {"allowManagedHooksOnly": False, "allowManagedPermissionRulesOnly": True}
    remote.write_text(json.dumps(rules))
    (outcome,) = managed.json("install", "claude-code", status=1)["clients"]
    (obstacle,) = outcome["obstacles"]
    assert f"allowManagedPermissionRulesOnly in {remote}" in obstacle["text"]
    remote.write_text(json.dumps(rules | {"permissions": {"allow": [TOOLS]}}))
    managed.json("install", "claude-code")
