"""`install`, from a folder whose name a shell would trip on."""

import codecs
import json
import os
import plistlib
import shlex
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from peerpost.clients import PACKAGES
from peerpost.clients.claude_code import launch, policy, registry
from peerpost.clients.claude_code import managed as claude_managed
from peerpost.host import files, programs
from tests.portable.sessions import BARE_PYTHON, BASH, TEXT, Session, registered
from tests.rig.home import WINDOWS


@pytest.fixture
def awkward_python(home):
    """A virtual environment of its own, which borrows this one's packages."""
    folder = home.base / "Program Files (x86)" / "it's $HOME & 表" / "new\\tools"
    subprocess.run([BARE_PYTHON, "-m", "venv", "--without-pip", folder], check=True)
    borrowed = [path for path in sys.path if os.path.basename(path) in ("site-packages", "src")]
    packages = next(folder.rglob("site-packages"))
    (packages / "borrowed.pth").write_text(f"import sys; sys.path += {borrowed!a}\n")
    return folder / ("Scripts/python.exe" if WINDOWS else "bin/python")


def install(python, *clients):
    command = [python, "-m", "peerpost", "install", *clients, "--self-check", "--json"]
    return json.loads(subprocess.check_output(command, stdin=subprocess.PIPE))


@pytest.mark.slow
@pytest.mark.parametrize("through_bash", [False, True])
def test_the_registered_courier_carries_mail(home, awkward_python, through_bash):
    assert install(awkward_python, "claude-code")["self_check"]
    command = registered(home, ".mcp.json", "mcpServers", "peerpost")
    assert command[0] == str(awkward_python)
    session = Session(home).start_courier(
        [BASH, "-c", shlex.join(command)] if through_bash else command
    )
    home.text("send", "api", TEXT, "--wait", 45)
    session.got(TEXT)
    assert session.id in session.call("whoami")


@pytest.mark.slow
def test_every_client_is_set_up_and_the_hook_that_is_a_shell_line_runs(
    home, awkward_python, monkeypatch
):
    monkeypatch.setenv("PATH", os.pathsep.join([home.env["PATH"], os.path.dirname(BASH)]))
    report = install(awkward_python, *PACKAGES)
    assert [each["client"] for each in report["clients"] if each["changes"]] == list(PACKAGES)
    assert not any(each["changes"] for each in install(awkward_python, *PACKAGES)["clients"])

    hooks = json.loads((home.path / ".agents/plugins/peerpost/hooks/hooks.json").read_bytes())
    line = hooks["hooks"]["Stop"][0]["hooks"][0]["command"]
    done = subprocess.run([BASH, "-c", line], input=b"no JSON", capture_output=True)
    assert (done.returncode, b"peerpost: JSONDecodeError" in done.stderr) == (0, True), done

    assert all(each["changes"] for each in home.json("uninstall", *PACKAGES)["clients"])


def test_settings_from_notepad_keep_their_form_and_uninstall_restores_them(home):
    settings = home.folder("home/.claude") / "settings.json"
    text = json.dumps({"language": "日本語", "model": "é"}, indent=4, ensure_ascii=False) + "\n"
    saved = codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()
    settings.write_bytes(saved)

    home.text("install", "claude-code")
    installed = settings.read_bytes()
    assert installed.startswith(saved[:-5])
    assert b"\n" not in installed.replace(b"\r\n", b"")
    place = json.loads(installed)["extraKnownMarketplaces"]["peerpost"]["source"]["path"]
    assert place == "~/.peerpost/plugins/claude-code"
    assert Path(place, ".claude-plugin", "marketplace.json").expanduser().is_file()
    assert "already set up" in home.text("install", "claude-code")
    home.text("uninstall", "claude-code")
    assert settings.read_bytes() == saved
    assert not Path(place).expanduser().exists()


def test_a_missing_sh_is_named_for_the_client_whose_hooks_need_it(home):
    without = {"PATH": str(home.bin)}
    said = home.json("install", "goose", status=1, env=without)["error"]["message"]
    assert "`sh`" in said
    assert ("Git for Windows" in said) == WINDOWS
    assert "`sh`" in home.text("doctor", status=1, env=without)


def test_a_read_only_file_is_left_untouched(home):
    settings = home.folder("home/.claude") / "settings.json"
    settings.write_bytes(b"{}")
    settings.chmod(stat.S_IREAD)
    assert '"peerpost@peerpost": true' in home.text("install", "claude-code", status=1)
    assert [each.read_bytes() for each in settings.parent.glob("settings*")] == [b"{}"]
    settings.chmod(stat.S_IREAD | stat.S_IWRITE)


def test_policy_is_read_where_this_system_keeps_it(home, monkeypatch, request):
    """In a scratch key or folder. Without a registry, the source is a profile as on macOS."""
    settings = {"allowedMcpServers": [], "crossSessionInbound": "refuse"}
    if WINDOWS:
        import winreg

        monkeypatch.setattr(claude_managed, "REGISTRY_KEY", name := rf"Software\{home.base.name}")
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, name) as key:
            request.addfinalizer(lambda: winreg.DeleteKey(winreg.HKEY_CURRENT_USER, name))
            winreg.SetValueEx(key, "Settings", 0, winreg.REG_SZ, json.dumps(settings))
    else:
        monkeypatch.setattr(
            claude_managed, "PROFILES_FOLDER", str(folder := home.folder("profiles"))
        )
        (folder / "com.anthropic.claudecode.plist").write_bytes(plistlib.dumps(settings))
    monkeypatch.setattr(claude_managed, "FOLDER", str(home.folder("managed")))
    (block,) = policy.blocks(str(home.path), claude_managed.Layer("", {}), "plugin", ["server"])
    assert (block.setting, home.base.name in block.place) == ("allowedMcpServers", True)
    record = registry.Record("", str(home.path), os.getpid(), 0, None, 0)
    assert launch.terms(record)[:2] == ("refuse", block.place)


def test_a_file_is_replaced_though_someone_is_reading_it_just_then(home):
    """Windows refuses that for as long as a client, or a virus scanner, has the file open."""
    path = home.project / "settings.json"
    path.write_bytes(b"old")
    closing = threading.Timer(0.3, path.open("rb").close)
    closing.start()
    files.replace(str(path), b"new\n")
    closing.join()
    assert [each.read_bytes() for each in home.project.iterdir()] == [b"new\n"]


def test_a_clients_version_is_asked_of_the_one_on_path_and_never_of_one_in_the_project(home):
    def script(folder, version):
        path = folder / ("client.cmd" if WINDOWS else "client")
        path.write_text(f"@echo {version}\n" if WINDOWS else f"#!/bin/sh\necho {version}\n")
        path.chmod(0o700)

    script(home.project, "6.6.6")
    assert programs.version_of("client", home.env) is None
    script(home.bin, "1.2.3")
    assert programs.version_of("client", home.env) == "1.2.3"
