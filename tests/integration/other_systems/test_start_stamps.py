"""Each form of start stamp in Claude Code's records, read as on the system that writes it."""

import json
import os
import sys
import time

import pytest

from peerpost.clients.claude_code import liveness, registry
from peerpost.host import processes
from peerpost.host.life import Life
from peerpost.host.processes import Process

PID = 4242
STARTED_AT = 1_772_701_749.75  # 2026-03-05 09:09:09.75 UTC
LSTART = "Thu Mar  5 09:09:09 2026"
FILETIME = "134171753497500000"


def state_of(home, *, began_at=STARTED_AT + 1, **fields):
    record = {"pid": PID, "sessionId": "0123-4567-89ab", "startedAt": began_at * 1000, **fields}
    (home.folder("root/sessions") / f"{PID}.json").write_text(json.dumps(record))
    return liveness.of(registry.read(str(home.base / "root"), PID), Life(str(home.state)))[0]


def have_process(monkeypatch, started_at, stamp="", arguments=("claude",)):
    monkeypatch.setattr(processes, "find", lambda pid: Process(pid, 1, stamp, started_at, False))
    monkeypatch.setattr(processes, "arguments", lambda pid: arguments and list(arguments))


@pytest.mark.parametrize(
    ("fields", "later_s", "state"),
    [
        ({"procStart": LSTART}, 0, "running"),
        ({"procStart": f" {LSTART}    \n", "pidDomain": "darwin"}, 0, "running"),
        ({"procStart": LSTART}, 5, "stopped"),
        ({"procStart": LSTART}, -3600, "stopped"),
        ({}, 0, "running"),
        ({}, 5, "stopped"),
        ({"procStart": "Do 5 Mär 09:09:09 2026"}, 0, "unknown"),
        ({"procStart": "8675309"}, 0, "unknown"),
        ({"procStart": "8675309", "pidDomain": "linux:ab12:pid:[4026531836]"}, 0, "unknown"),
    ],
)
def test_on_macos(home, mac, fields, later_s, state):
    mac.start(PID, STARTED_AT + later_s)
    assert state_of(home, **fields) == state


@pytest.mark.parametrize("zone", ["JST-9", "PST8PDT"])
def test_the_date_is_utc_in_every_time_zone(home, mac, zone):
    mac.start(PID, STARTED_AT)
    os.environ["TZ"] = zone
    time.tzset()
    try:
        assert state_of(home, procStart=LSTART) == "running"
    finally:
        del os.environ["TZ"]
        time.tzset()


@pytest.mark.parametrize(
    ("fields", "later_s", "state"),
    [
        ({"procStartFt": FILETIME, "pidDomain": "win32:DESK-PC"}, 0, "running"),
        ({"procStartFt": int(FILETIME)}, 0, "running"),
        ({"procStart": FILETIME}, 0, "running"),
        ({"procStartFt": FILETIME, "procStart": "639082985497500000"}, 0, "running"),
        ({"procStartFt": FILETIME}, 5, "stopped"),
        ({"procStart": "639082985497500000"}, 0, "running"),
        ({"procStart": str(639082985497500000 + 19_800 * 10**7)}, 0, "running"),
        ({"procStart": "639082985497500000"}, 5, "stopped"),
        ({"procStart": "639082985497500000"}, 3600, "stopped"),
        ({"procStartFt": FILETIME[:-1] + "x"}, 0, "unknown"),
        ({}, 0, "running"),
        ({}, 5, "stopped"),
        ({"procStart": "8675309", "pidDomain": "linux:ab12:pid:[4026531836]"}, 0, "unknown"),
    ],
)
def test_on_windows(home, fields, later_s, state):
    processes.own_key()  # or the facts of this machine would be remembered as those of Windows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(processes, "HAS_PROC", False)
        have_process(patch, STARTED_AT + later_s)
        assert state_of(home, **fields) == state


@pytest.mark.parametrize(
    ("stamp", "later_s", "program", "state"),
    [
        ("8675309", 0, "claude", "running"),
        ("8675310", 0, "claude", "stopped"),
        (LSTART, 0, "claude", "running"),
        (None, 0, "claude", "running"),
        # The dates disagree: either the clock was set, or the pid is another's.
        ("8675309", 3600, "claude", "running"),
        ("8675309", 3600, "vim", "stopped"),
        (LSTART, 3600, "claude", "unknown"),
        (LSTART, 3600, "vim", "stopped"),
        (None, 3600, "claude", "unknown"),
        (None, 3600, "vim", "stopped"),
        (None, 3600, None, "unknown"),
    ],
)
def test_on_linux(home, monkeypatch, stamp, later_s, program, state):
    have_process(monkeypatch, STARTED_AT + later_s, "8675309", program and [program])
    assert state_of(home, procStart=stamp) == state
