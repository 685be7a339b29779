"""The store under many writers, and when the machine is in the way."""

import json
import stat
import subprocess

import apsw
import pytest

from tests.rig.rpc import host
from tests.rig.scripts import query


@pytest.mark.slow
def test_dozens_of_processes_share_a_store_from_its_first_start(home):
    script = 'peerpost --as sink whoami >/dev/null && peerpost --as "w$0" send sink "from $0"'
    writers = [home.spawn("sh", "-c", script, n, stdout=subprocess.DEVNULL) for n in range(36)]
    assert [writer.wait() for writer in writers] == [0] * 36
    messages = home.json("--as", "sink", "inbox")["messages"]
    assert sorted(m["body"] for m in messages) == sorted(f"from {n}" for n in range(36))


def test_the_state_is_private(home):
    home.text("whoami")
    assert stat.S_IMODE(home.state.stat().st_mode) == 0o700
    assert stat.S_IMODE((home.state / "store.db").stat().st_mode) == 0o600


@pytest.mark.parametrize("has_store", [False, True])
def test_a_read_only_folder_is_named_and_no_second_store_is_made(home, has_store):
    home.state.mkdir()
    if has_store:
        home.text("whoami")
    for path in (*home.state.iterdir(), home.state):
        path.chmod(0o500)
    error = home.json("send", "terminal", "hi", status=1)["error"]
    home.state.chmod(0o700)
    assert error["code"] == "store-unwritable"
    assert str(home.state) in error["message"]
    assert len(list(home.base.rglob("store.db"))) == has_store


def test_a_full_disk_refuses_the_send_and_loses_nothing(home):
    script = """
        mount -t tmpfs -o size=2m tmpfs "$PEERPOST_HOME" || exit
        peerpost send terminal before >/dev/null
        cat /dev/zero > "$PEERPOST_HOME/filler" 2>/dev/null
        head -c 200000 /dev/zero | tr '\\0' x | peerpost send terminal --json
        rm "$PEERPOST_HOME/filler"
        peerpost inbox --json
    """
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
    small = {"PEERPOST_HOME": str(home.folder("small"))}
    failed, inbox = map(json.loads, home.spawn(*command, env=small, stdout=subprocess.PIPE).stdout)
    assert failed["error"]["code"] == "disk-full"
    assert [message["body"] for message in inbox["messages"]] == ["before"]


def test_a_damaged_store_is_left_as_it_is(home):
    home.state.mkdir()
    (home.state / "store.db").write_bytes(b"not a database" * 500)
    assert home.json("who", status=1)["error"]["code"] == "store-damaged"
    assert (home.state / "store.db").read_bytes() == b"not a database" * 500


def test_an_old_courier_says_to_restart_and_leaves_a_newer_store_alone(home):
    server = host(home, "old")
    server.call("send", to="old", text="before the upgrade")
    query(home, "PRAGMA user_version = 999")
    assert "restart the session" in server.call("send", to="old", text="after", fails=True)
    assert home.json("who", status=1)["error"]["code"] == "store-too-new"
    assert query(home, "SELECT body FROM messages") == [("before the upgrade",)]


def test_a_hook_never_fails_whatever_is_wrong(home):
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "0123456789"})
    assert "you are" in home.text("hook", "claude-code", stdin=start)
    for payload in ("", "[]", "{", '{"hook_event_name": 3}'):
        assert home.run("hook", "claude-code", stdin=payload).returncode == 0
    locker = apsw.Connection(str(home.state / "store.db"))
    locker.execute("BEGIN IMMEDIATE")
    done = home.run("hook", "claude-code", stdin=start.replace("01", "ab"))
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_faulty_setting_is_named_with_its_line_and_stops_no_mail(home, encoding):
    home.state.mkdir()
    lines = [
        "# mine",
        "histroy_days = 3",
        'bypass_mail = "yes"',
        "wakes_per_minute = 0",
        "history_days = 7",
    ]
    (home.state / "config.toml").write_bytes("\r\n".join(lines).encode(encoding))
    done = home.run("send", "terminal", "hi")
    assert (done.returncode, done.stdout.split()[0]) == (0, "queued")
    assert "line 2: unknown key 'histroy_days'" in done.stderr
    assert 'line 3: bypass_mail must be "hold" or "accept"' in done.stderr
    assert "line 4: wakes_per_minute must be" in done.stderr
    assert home.json("config")["settings"]["history_days"] == 7
    assert len(home.json("who")["problems"]) == 3
