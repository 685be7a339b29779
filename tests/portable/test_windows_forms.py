"""The desktop app's stores and Windows' paths, in the shapes that public reports give them."""

import json
import os
import sys

import pytest

from peerpost.clients.claude_code import registry
from peerpost.host import files, git, shell

SESSION = "0a1b2c3d-0000-4000-8000-000000000000"
STORES = [
    "AppData/Roaming/Claude",
    "AppData/Roaming/Claude-3p",
    "AppData/Local/Claude-3p",
    "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude",
    "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude-3p",
    "AppData/Local/Claude-Data/claude_default",
    "Library/Application Support/Claude-3p",
]


def write_record(home, store, **fields):
    path = home.folder(f"home/{store}/claude-code-sessions/account/organization") / "local_7.json"
    path.write_text(json.dumps({"sessionId": "local_7", "cliSessionId": SESSION, **fields}))
    return path


@pytest.mark.parametrize("store", STORES)
def test_the_apps_store_is_read_wherever_it_lies_and_an_old_copy_is_not(home, store):
    os.utime(write_record(home, ".config/Claude", title="Old"), (1e9, 1e9))
    write_record(home, store, title="Refunds", titleSource="user", isArchived=True)
    found = home.json("show", "local_7")
    assert (found["id"], found["title"], found["state"]) == (SESSION, "Refunds", "archived")


def test_the_entrypoint_for_other_providers_is_the_desktop_app_too():
    assert registry.surface_of("claude-desktop-3p") == "desktop"


def test_a_long_path_is_the_same_folder(home):
    (home.folder("shop/.git") / "HEAD").write_text("ref: refs/heads/main")
    (home.project / ".git/config").touch()
    write_record(home, STORES[0], cwd=(long := f"\\\\?\\{home.project}"))
    found = home.json("show", SESSION)
    assert (found["cwd"], found["repo"]) == (
        str(home.project),
        git.checkout(str(home.project)).repo,
    )
    assert files.is_inside(long, str(home.base))
    assert files.plain(r"\\?\UNC\server\share") == r"\\server\share"


def test_a_command_for_powershell_keeps_its_words_whole(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    line = shell.line(["claude", "--resume", "a-1"], r"C:\Zoë O'Neil\$x", {"ROOT": r"C:\r"})
    assert line == (
        r"cd -LiteralPath 'C:\Zoë O''Neil\$x' -ErrorAction Stop; $env:ROOT = 'C:\r'; "
        "claude --resume a-1"
    )
