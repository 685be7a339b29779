"""SQLite's locks and log, under real processes."""

import json
import subprocess
import sys

import apsw
import psutil
import pytest

from peerpost.core.errors import EnvironmentFault
from peerpost.host import state_folder
from peerpost.store.database import Store
from tests.rig.home import PEERPOST

_HOLD_THE_LOCK = """
import apsw, os, sys
store = apsw.Connection(sys.argv[1])
store.execute("BEGIN IMMEDIATE; UPDATE messages SET body = 'never committed'")
print(os.getpid(), flush=True)
sys.stdin.read()
"""


def bodies(home):
    return [each["body"] for each in home.json("--as", "bob", "inbox")["messages"]]


@pytest.mark.slow
def test_twelve_processes_share_the_store_from_its_very_first_start(home):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    senders = [
        home.spawn(PEERPOST, "--as", "bob", "send", "bob", number, "--json", **pipes)
        for number in range(12)
    ]
    receipts = [json.loads(sender.stdout.read()) for sender in senders]
    assert all("id" in receipt for receipt in receipts), receipts
    assert sorted(map(int, bodies(home))) == list(range(12))
    store = apsw.Connection(str(home.state / "store.db"))
    assert (store.pragma("journal_mode"), store.pragma("integrity_check")) == ("wal", "ok")
    store.close()


def test_a_lock_binds_other_processes_and_dies_with_its_holder(home):
    home.text("--as", "bob", "send", "bob", "before")
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    holder = home.spawn(sys.executable, "-c", _HOLD_THE_LOCK, home.state / "store.db", **pipes)
    pid = int(holder.stdout.readline())
    store = Store(str(home.state))
    store.lock_wait_s = 0.1
    with pytest.raises(EnvironmentFault, match="locked"), store.transaction():
        pass
    store.close()

    psutil.Process(pid).kill()
    home.text("--as", "bob", "send", "bob", "after")
    assert bodies(home) == ["before", "after"]


def test_the_state_folder_may_have_any_name(home):
    folder = home.base / "état 表 #1 %41 & co"
    home.text("--home", folder, "--as", "bob", "send", "bob", "here")
    home.env["PEERPOST_HOME"] = str(folder)
    assert bodies(home) == ["here"]
    assert (folder / "store.db").exists()
    assert not home.state.exists()


@pytest.mark.parametrize(
    ("path", "is_shared"),
    [
        (r"C:\Users\me\.peerpost", False),
        (r"\\?\C:\Users\me\.peerpost", False),
        (r"\\?\Volume{0b1e5c3a-0000-0000-0000-100000000000}\peerpost", False),
        (r"\\server\homes\me\.peerpost", True),
        (r"\\?\UNC\server\homes\me\.peerpost", True),
        (r"\\wsl.localhost\Debian\home\me\.peerpost", True),
    ],
)
def test_a_windows_share_is_told_from_a_local_disk(path, is_shared):
    assert bool(state_folder.network_file_system(path, [])) == is_shared
