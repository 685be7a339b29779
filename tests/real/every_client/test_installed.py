"""Installs that are shared or upgraded work in the real clients."""

import json
from contextlib import closing

import pytest

from peerpost.clients import PACKAGES
from tests.integration.setup.test_settings_files import CLAUDE, CODEX, TOOLS, settings_file, tree
from tests.rig.clients.codex import Codex
from tests.rig.driving import drivers
from tests.rig.home import Home
from tests.rig.model import Call

_SHARED = {
    "claude-code": CLAUDE,
    "codex": CODEX,
    "pi": ".pi/agent/extensions",
    "goose": ".agents/plugins",
    "opencode": ".config/opencode",
}


@pytest.mark.parametrize("name", PACKAGES)
def test_two_homes_share_one_set_up(home, model, name):
    with closing(drivers()[name](home, model)) as client, closing(Home()) as other:
        client.install()
        shared, link = home.path / _SHARED[name], other.path / _SHARED[name]
        link.parent.mkdir(parents=True)
        link.symlink_to(shared)
        if name == "codex":
            (other.bin / "codex").symlink_to(client.binary)
        before = tree(shared) or shared.read_bytes()
        other.text("install", name, "--trust-hooks")
        assert (tree(shared) or shared.read_bytes()) == before
        assert str(home.path) not in str(before.values() if shared.is_dir() else before)
        assert other.json("doctor")["ok"]

        window = client.start()
        window.turn("good morning")
        model.on("who are you", Call("whoami"))
        window.submit("who are you")
        window.got(f"session id {window.address}")


def test_an_install_made_by_the_first_release_is_upgraded_and_removed(home, model):
    """Its entries named the state folder in full, and it kept no record of what it had found."""
    with closing(Codex(home, model)) as codex:
        home.folder("home/.peerpost")
        claude, config = settings_file(home, CLAUDE), home.path / CODEX
        theirs, old = config.read_text(), home.folder("home/.peerpost/plugins/codex")
        source = {"source": "directory", "path": str(home.state / "plugins/claude-code")}
        entries = {
            "extraKnownMarketplaces": {"peerpost": {"source": source}},
            "enabledPlugins": {"peerpost@peerpost": True},
            "permissions": {"allow": [TOOLS]},
        }
        claude.write_text(json.dumps({"model": "m"} | entries, indent=2) + "\n")
        config.write_text(
            f'{theirs}\n[marketplaces.peerpost]\nsource_type = "local"\nsource = "{old}"\n\n'
            '[plugins."peerpost@peerpost"]\nenabled = true\n\n[hooks.state]\n\n'
            '[hooks.state."peerpost@peerpost:hooks/hooks.json:stop:0:0"]\ntrusted_hash = "old"\n'
        )
        home.text("install", "--trust-hooks")
        assert str(home.path) not in claude.read_text() + config.read_text()
        assert f'"{TOOLS}"' not in claude.read_text()  # it would allow the worker tool too
        assert f'"{TOOLS}__send"' in claude.read_text()
        assert "installed, enabled" in codex.run("plugin", "list")
        assert home.json("doctor")["ok"]
        home.text("uninstall")
        assert (claude.read_text(), config.read_text()) == ('{\n  "model": "m"\n}\n', theirs)
        assert not old.exists()
