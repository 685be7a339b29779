"""What `install` and `uninstall` owe a person's set-up, whichever the client."""

import codecs
import json
import shutil
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerpost.actions import calls, setup
from peerpost.actions.calls import open_runtime
from peerpost.clients import PACKAGES
from peerpost.clients.claude_code.hooks import ALLOWED_TOOLS
from peerpost.core.errors import PeerpostError

CLAUDE, CODEX = ".claude/settings.json", ".codex/config.toml"
CLIENTS = {CLAUDE: "claude-code", CODEX: "codex"}
TOOLS = "mcp__plugin_peerpost_peerpost"
_JSON = '{\n  "model": "é\\u00e9\\/",\n  "n": 1.50,\n  "permissions": {"allow": ["Read"]}\n}\n'
_TOML = '# mine\nmodel = "é"  # best\n\n[plugins.a]\nenabled = true\n\n[tui]\n\n# the end\n'


def as_people_save(text):
    yield from (text.encode(each) for each in ("utf-8", "utf-8-sig", "utf-16"))
    yield codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    ends = (text.replace("\n", "\r\n", count) for count in (-1, 2, 4))
    yield from (each.encode() for each in (*ends, text.rstrip(), f"\n{text}\n\n", "", " \n"))


SAVED = {
    CLAUDE: [
        *as_people_save(_JSON),
        b"{}",
        b"{\r\n}\r\n",
        b'{"permissions":{"allow":[ ],"deny":[]},"enabledPlugins":{}}',
        b'{"permissions": {}, "a": 1, "permissions": {"deny": ["}"]}}',
        b'{"enabledPlugins": {"peerpost@peerpost": false, "b@c": true}}',
        json.dumps({"permissions": {"allow": [TOOLS, "Read"]}}).encode(),
    ],
    CODEX: [
        *as_people_save(_TOML),
        b"[plugins]\n[marketplaces]\n",
        b"plugins = { a = { enabled = true } }\nmarketplaces = {}\r\n",
        b"plugins.a.enabled = true\nb = 1\n",
        b"[plugins.a]\n[[z]]\n[tui]\n[[z]]\n[plugins.b]\n",
        b'a = """\n[plugins."peerpost@peerpost"]\n"""\n',
        b"[plugins.'peerpost@peerpost']\nenabled   = false  # not yet\n",
    ],
}


def tree(folder):
    """Every folder and file, but for peerpost's state."""
    paths = (path for path in folder.rglob("*") if ".peerpost" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def run(action, client, **options):
    """In this process, which is quicker by far."""
    with closing(open_runtime()) as runtime:
        (outcome,) = action(calls.Call(runtime), [client], dry_run=False, **options).clients
    assert not outcome.obstacles
    return outcome.changes


def install(client):
    return run(setup.install, client, confirm=lambda _: True)


def uninstall(client):
    return run(setup.uninstall, client)


def settings_file(home, name):
    (home.path / name).parent.mkdir(exist_ok=True)
    return home.path / name


@pytest.mark.parametrize("name", CLIENTS)
def test_a_hand_kept_file_comes_back_byte_for_byte(home, name):
    path, client = settings_file(home, name), CLIENTS[name]
    for saved in SAVED[name]:
        path.write_bytes(saved)
        before = tree(home.path)
        assert install(client)
        assert path.read_bytes() != saved
        assert install(client) == []
        uninstall(client)
        assert tree(home.path) == before, saved


@pytest.mark.slow
def test_json_in_any_layout_comes_back_and_keeps_its_meaning_meanwhile(home):
    path, space = settings_file(home, CLAUDE), st.text(" \t\r\n", max_size=3)
    optional = {
        "model": st.text(max_size=3),
        "enabledPlugins": st.dictionaries(st.text("a]}\\", max_size=2), st.booleans(), max_size=2),
        "permissions": st.fixed_dictionaries(
            {}, optional={"allow": st.lists(st.text('a",', max_size=2), max_size=2)}
        ),
    }

    @settings(max_examples=100)
    @given(st.fixed_dictionaries({}, optional=optional), st.none() | space, space, space)
    def comes_back(theirs, indent, near_comma, near_colon):
        separators = (f"{near_colon},{near_comma}", f"{near_comma}:{near_colon}")
        path.write_bytes(saved := json.dumps(theirs, indent=indent, separators=separators).encode())
        install("claude-code")
        allowed = json.loads(path.read_bytes())["permissions"]["allow"]
        assert allowed == [*theirs.get("permissions", {}).get("allow", []), *ALLOWED_TOOLS]
        uninstall("claude-code")
        assert path.read_bytes() == saved

    comes_back()


@pytest.mark.parametrize("state", ["kept", "deleted"])
def test_edits_made_meanwhile_stay(home, state):
    claude, codex = settings_file(home, CLAUDE), settings_file(home, CODEX)
    claude.write_text(_JSON)
    codex.write_text(_TOML)
    home.text("install", *CLIENTS.values())
    added = "\n# about the next table\n[profiles.x]\nmodel = 'y'\n"
    claude.write_text(
        claude.read_text()
        .replace(f'{TOOLS}__watch"', f'{TOOLS}__watch", "Edit"')
        .replace("50", "7")
    )
    codex.write_text(codex.read_text().replace("best", "worst") + added)
    if state == "deleted":
        shutil.rmtree(home.state)
    home.text("uninstall")
    assert claude.read_text() == _JSON.replace('"Read"', '"Read", "Edit"').replace("50", "7")
    assert codex.read_text() == _TOML.replace("best", "worst") + added
    assert home.state.exists() == (state == "kept")


def test_what_install_made_is_removed_and_what_stays_is_listed(home):
    assert home.text("install", *PACKAGES).splitlines()[-1].startswith("Next, start two sessions")
    assert f"left: {home.state} (your mail" in home.text("uninstall")
    assert tree(home.path) == {}

    home.text("install", *PACKAGES)
    with (home.path / CODEX).open("a") as config:
        config.write("# mine\n")
    (home.state / "installs/pi.json").write_text('{"roots": 5}')
    home.text("uninstall")
    assert [*filter(None, tree(home.path).values())] == [b"# mine\n"]


def test_a_damaged_file_keeps_no_other_from_being_done(home):
    home.folder("home/.claude-work/projects")
    home.text("install", *PACKAGES)
    (home.path / CLAUDE).write_text("{,")
    report = home.json("uninstall", status=1)
    left = [each["path"] for outcome in report["clients"] for each in outcome["left"]]
    assert left == [str(home.path / CLAUDE), str(home.state / "plugins/claude-code")]
    assert not (home.path / ".claude-work/settings.json").exists()
    assert not (home.path / CODEX).exists()
    assert (home.path / CLAUDE).read_text() == "{,"


def test_a_hard_link_stays_one(home):
    kept = home.base / "dotfile"
    kept.write_text(_JSON)
    settings_file(home, CLAUDE).hardlink_to(kept)
    install("claude-code")
    assert TOOLS in kept.read_text()
    uninstall("claude-code")
    assert kept.read_text() == _JSON


def test_an_interpreter_that_only_one_app_can_see_is_refused(home):
    """A link stands in for the way in which Windows redirects a packaged app's AppData."""
    private = home.folder("home/AppData/Local/Packages/Claude_x/LocalCache/Roaming/uv")
    (home.folder("home/AppData/Roaming") / "uv").symlink_to(private)
    before = tree(home.path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(home.path / "AppData/Roaming/uv/python.exe"))
        with pytest.raises(PeerpostError, match="terminal outside the app") as refusal:
            install("claude-code")
    assert (refusal.value.code, tree(home.path)) == ("private-to-app", before)


def test_uninstall_needs_no_sound_store(home):
    home.text("install", *PACKAGES)
    for path in home.state.glob("store.db*"):
        path.write_bytes(b"damaged" * 1000)
    home.text("uninstall")
    assert tree(home.path) == {}
