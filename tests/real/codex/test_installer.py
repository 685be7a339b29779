"""`install`, `uninstall` and `doctor`, with the real Codex as the judge of hook trust."""

import json
import re
import stat
import tomllib

import pytest

from tests.rig.clients.codex import VERSION, Codex
from tests.rig.home import PEERPOST
from tests.rig.managed import Managed, policy_faults
from tests.rig.terminal import Terminal

THEIRS = """\
# my settings
model = "mine"  # the best

[plugins."other@market"]
enabled = false

[hooks.state."other:stop:0:0"]
trusted_hash = "sha256:abc"

[tui]
animations = false
"""


@pytest.fixture
def config(home):
    """With no `codex` program on the machine."""
    path = home.folder("home/.codex") / "config.toml"
    path.write_text(THEIRS)
    return path


def changes(home, *arguments, **options):
    return home.json(*arguments, "codex", **options)["clients"][0]["changes"]


def checks(home):
    found = json.loads(home.run("doctor", "--json").stdout)["checks"]
    return {c["subject"][6:]: c for c in found if c["subject"].startswith("codex ")}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_hooks_are_trusted_only_on_consent(bare_codex, home):
    assert not checks(home)["plugin"]["ok"]
    assert "--trust-hooks" in home.text("install", "codex")
    assert "trusted_hash" not in (bare_codex.root / "config.toml").read_text()
    found = checks(home)
    assert (found["plugin"]["ok"], found["hooks"]["ok"]) == (True, False)
    assert "--trust-hooks" in found["hooks"]["remedy"]
    assert f"Codex {VERSION};" in found["version"]["message"]

    (only,) = changes(home, "install", "--trust-hooks")
    assert only.startswith("trust peerpost's hooks")
    assert home.json("doctor")["ok"]
    assert changes(home, "install", "--trust-hooks") == []
    assert "installed, enabled" in bare_codex.run("plugin", "list")


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_person_at_a_terminal_is_asked(bare_codex, home, answer):
    terminal = Terminal(home, [PEERPOST, "install", "codex"], env=home.env, cwd=home.project)
    terminal.wait_for("Trust them in")
    terminal.press(answer, "Enter")
    terminal.wait_for("without approval?")
    terminal.close()
    assert checks(home)["hooks"]["ok"] == (answer == "y")


def test_read_only_settings_get_their_entries_and_trust_by_hand(bare_codex, home):
    config = bare_codex.root / "config.toml"
    before = config.read_text()
    config.chmod(0o444)
    error = home.json("install", "codex", "--trust-hooks", status=1)["error"]
    assert (error["code"], config.read_text()) == ("read-only", before)

    config.unlink()
    config.write_text(by_hand := f"{before}\n{error['message'].partition('again:')[2]}\n")
    config.chmod(0o444)
    assert changes(home, "install", "--trust-hooks") == []
    assert checks(home)["hooks"]["ok"]

    (outcome,) = home.json("uninstall", "codex", status=1)["clients"]
    assert '[plugins."peerpost@peerpost"]' in outcome["failure"]["text"]
    assert str(config) in [left["path"] for left in outcome["left"]]
    assert (config.read_text(), checks(home)["hooks"]["ok"]) == (by_hand, True)


@pytest.mark.parametrize(
    ("requirements", "named", "has_tools", "granted"),
    [
        ("allow_managed_hooks_only = true", "allow_managed_hooks_only", True, None),
        ("features.plugins = false", "features.plugins", False, None),
        ("[mcp_servers]", "/etc/codex/requirements.toml", False, r"\[mcp_servers.\w+\]"),
        (
            '[plugins."a@b".mcp_servers.a]\nidentity.command = "a"',
            "allowed MCP servers",
            False,
            r"\[plugins\S+\]",
        ),
        (
            "[marketplaces]\nrestrict_to_allowed_sources = true",
            "restrict_to_allowed_sources",
            False,
            r"\[marketplaces\S+\]",
        ),
    ],
    ids=["hooks", "plugins", "no-servers", "other-servers", "marketplaces"],
)
def test_a_requirement_is_named_and_what_an_administrator_is_asked_lifts_it(
    bare_codex, home, model, requirements, named, has_tools, granted
):
    def first_request():
        before = len(model.log)
        bare_codex.run("exec", "--skip-git-repo-check", "hello")
        return model.log[before]

    managed = Managed(home)
    bare_codex.binary = managed.program(bare_codex.binary)
    (home.bin / "codex").unlink()
    (home.bin / "codex").symlink_to(bare_codex.binary)
    managed.write("codex/requirements.toml", requirements)
    said = home.json("install", "codex", "--trust-hooks", status=1)["error"]["message"]
    assert named in said
    assert policy_faults(home.json("doctor", status=1)) == [said]
    request = first_request()
    assert ("peerpost" in json.dumps(request.body["tools"])) == has_tools
    assert "(session " not in request.text

    if granted:
        rule = re.search('`(identity.*?)`|with (source.*")', said)
        lines = [requirements, re.search(granted, said)[0], *(rule[1] or rule[2]).split(" and ")]
        managed.write("codex/requirements.toml", "\n".join(lines))
        bare_codex.install()
        assert changes(home, "install") == []
        assert checks(home)["hooks"]["ok"]
        assert "(session " in first_request().text


def test_a_changed_plugin_needs_trust_anew(codex, home):
    moved = ["--home", home.base / "a b" / "state"]
    assert "--trust-hooks" in home.text(*moved, "install", "codex")
    assert not checks(home)["plugin"]["ok"]


def test_doctor_names_hooks_that_are_switched_off(codex, home):
    codex.configure(features={"hooks": False})
    assert "`hooks` and `plugins` must be on" in checks(home)["hooks"]["message"]


def test_trust_leaves_a_linked_file_and_others_entries_as_they_were(bare_codex, home):
    real, link = home.base / "dotfiles.toml", bare_codex.root / "config.toml"
    real.write_text(THEIRS)
    real.chmod(0o600)
    link.unlink()
    link.symlink_to(real)
    bare_codex.install()
    assert len(tomllib.loads(real.read_text())["hooks"]["state"]) == 6
    home.text("uninstall", "codex")
    assert real.read_text() == THEIRS
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert not list(bare_codex.root.glob("plugins/cache/peerpost*"))
    assert changes(home, "uninstall") == []


def test_every_root_that_codex_has_used_is_set_up(bare_codex, home, model):
    work, stranger = Codex(home, model, ".codex-work"), home.folder("home/.codex-notes")
    work.run("exec", "--skip-git-repo-check", "hello")
    bare_codex.install()
    assert "installed, enabled" in work.run("plugin", "list")
    assert list(stranger.iterdir()) == []

    work.daemon = False
    window = work.start()
    assert f"(session {window.id})" in window.turn("good morning").text
    home.text("send", window.id, "hi", "--quiet")
    assert "begin] message" in window.turn("carry on").fresh
    work.close()


def test_a_dry_run_names_every_change_and_makes_none(bare_codex, home):
    before = snapshot(home.path)
    planned = changes(home, "install", "--dry-run", "--trust-hooks")
    assert snapshot(home.path) == before
    assert changes(home, "install", "--trust-hooks") == planned
    assert changes(home, "install", "--dry-run", "--trust-hooks") == []
    before = snapshot(bare_codex.root)
    planned = changes(home, "uninstall", "--dry-run")
    assert snapshot(bare_codex.root) == before
    assert changes(home, "uninstall") == planned


def test_with_no_codex_to_ask_the_plugin_is_still_enabled(home, config):
    assert "under /hooks" in home.text("install", "codex", "--trust-hooks")
    assert checks(home)["plugin"]["ok"]
    assert changes(home, "install") == []


@pytest.mark.parametrize(
    "saved",
    [
        b"model = ",
        b"plugins = 5\n",
        b"a = 1\na = 2\n",
        b"\xff\x00\xfe",
    ],
)
def test_a_file_that_cannot_be_edited_is_refused_untouched(home, config, saved):
    config.write_bytes(saved)
    assert f"{config} was left untouched" in home.text("install", "codex", status=1)
    assert snapshot(config.parent) == {config: saved}
    assert not checks(home)["plugin"]["ok"]


@pytest.mark.parametrize(("version", "ok"), [("0.98.0", False), ("1.2.0", True)])
def test_doctor_names_another_version_beside_the_tested_one(home, config, version, ok):
    (home.bin / "codex").write_text(f"#!/bin/sh\necho codex-cli {version}\n")
    (home.bin / "codex").chmod(0o755)
    assert "ended with no answer" in home.text("install", "codex", "--trust-hooks")
    found = checks(home)["version"]
    assert found["ok"] == ok
    assert found["message"] == f"Codex {version}; peerpost is tested with {VERSION}"
