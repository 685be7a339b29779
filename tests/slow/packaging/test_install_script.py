"""The README's first command, in a scratch home."""

import json
import shutil

from tests.rig.waiting import until


def registered_command(home):
    plugin = home.state / "plugins" / "claude-code" / "peerpost" / ".mcp.json"
    server = json.loads(plugin.read_text())["mcpServers"]["peerpost"]
    return [server["command"], *server["args"]]


def test_a_second_run_upgrades_under_a_running_session_and_keeps_the_mail(clone, home, bare_claude):
    script, peerpost = clone.path / "scripts" / "install", home.path / ".local/bin/peerpost"
    in_a_snap = {"XDG_DATA_HOME": str(home.path / "snap/code/7/.local/share")}
    first = clone.run(script, env=in_a_snap)
    assert not (home.path / "snap").exists()
    assert "claude-code: changed" in first
    assert "Self-check passed" in first
    (advice,) = [line for line in first.splitlines() if "export PATH" in line]
    assert clone.run("bash", "-c", f"{advice}; command -v peerpost") == f"{peerpost}\n"
    assert f"`'{script}' --hub`" in clone.run(peerpost, "hub", "serve", status=1)
    registered = registered_command(home)
    window = bare_claude.start("--name", "api")
    window.turn("hello")
    clone.run(peerpost, "--as", "bob", "send", "bob", "from before")

    (clone.path / "src/peerpost/core/version.py").write_text('VERSION = "99.0.0"\n')
    second = clone.run(script, env={"PATH": f"{peerpost.parent}:{home.env['PATH']}"})
    assert "claude-code: already set up" in second
    assert "export PATH" not in second
    shutil.rmtree(clone.path)

    assert clone.run(peerpost, "--version") == "peerpost 99.0.0\n"
    assert registered_command(home) == registered
    greeting = clone.run(*registered, stdin='{"jsonrpc":"2.0","id":1,"method":"initialize"}\n')
    assert json.loads(greeting)["result"]["serverInfo"]["version"] == "99.0.0"
    assert "from before" in clone.run(peerpost, "--as", "bob", "inbox")
    clone.run(peerpost, "send", "api", "through the old courier", "--wait", 45)
    window.got("through the old courier")
    window.kill()
    until(lambda: clone.json(peerpost, "show", "api")["state"] == "stopped")
    clone.run(peerpost, "send", "api", "through the new courier")
    bare_claude.resume(window.id).got("through the new courier")


def test_a_failed_run_says_so_and_the_next_mends_a_broken_environment(clone, home):
    script = clone.path / "scripts" / "install"
    theirs = home.folder("home/.local/bin") / "peerpost"
    theirs.write_text("another install")
    failed = clone.run(script, env={"PIP_FIND_LINKS": str(home.folder("empty"))}, status=1)
    assert "peerpost was not installed: pip failed" in failed
    assert not home.state.exists()

    programs = home.path / ".local/share/peerpost/venv/bin"
    (programs / "python3").unlink()
    (programs / "python3").symlink_to("/a/python/that/was/removed")
    mended = clone.run(script)
    assert "Self-check passed" in mended
    assert f"was left alone. This one is {programs / 'peerpost'}" in mended
    assert theirs.read_text() == "another install"
    clone.assert_passes_a_message(programs / "peerpost")
    left = [each["path"] for each in clone.json(programs / "peerpost", "uninstall")["left"]]
    assert left == [str(home.state), str(programs.parent)]
