"""peerpost beside hcom, each used as its agents use it: MCP calls here, commands there."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apsw

from benchmarks.commands import command, runner, step_hook
from benchmarks.figures import Figure, medians, ratio
from tests.rig import rpc

BODY = "x" * 200
_ARMING_S = 0.15  # for a receiver to begin waiting


def measure(home):
    hcom = Hcom(home)
    senders = [rpc.courier(home, f"sender-{number}") for number in range(8)]
    receiver = rpc.host(home, "bob")
    receiver.call("whoami")
    for each in senders:
        each.call("whoami")
        step_hook(each)()

    def send(server=senders[0]):
        assert server.call("send", to="bob", text=BODY).startswith("queued")

    def trip():
        receiver.begin("tools/call", name="inbox", arguments={"wait": 20})
        time.sleep(_ARMING_S)
        began = time.perf_counter()
        senders[0].begin("tools/call", name="send", arguments={"to": "bob", "text": BODY})
        assert BODY in json.dumps(receiver.read())
        taken = time.perf_counter() - began
        senders[0].read()
        return taken

    ours, theirs = map(
        statistics.median, zip(*((trip(), hcom.trip()) for _ in range(40)), strict=True)
    )
    yield ratio("send until a waiting receiver has it / hcom", ours, theirs, at_most=0.5)

    (one, commit), (theirs,) = (
        medians(send, _bare_commit(home), rounds=600),
        medians(hcom.send, rounds=100),
    )
    yield ratio("one send through the courier / a bare synced commit", one, commit, at_most=4)
    detail = f"({1 / one:.0f} a second against {1 / theirs:.0f})"
    yield Figure(
        "rate of sends through the courier / hcom", theirs / one, "x", at_least=10, detail=detail
    )

    ours = _p99([lambda each=each: send(each) for each in senders])
    theirs = _p99([lambda number=number: hcom.send(f"s{number}") for number in range(8)])
    yield ratio("send p99 with 8 senders / hcom", ours, theirs, at_most=0.1)

    (ours,), (theirs,) = medians(step_hook(senders[0]), rounds=500), medians(hcom.hook, rounds=100)
    yield ratio("in-process hook with no mail / hcom", ours, theirs, at_most=0.1)
    ours, theirs = medians(command(home, "send", "bob", BODY), hcom.send, rounds=20)
    yield ratio("send from the command line / hcom", ours, theirs)


def _bare_commit(home):
    database = apsw.Connection(str(home.base / "bare.db"))
    database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").fetchall()
    database.execute("CREATE TABLE messages (body)")
    return lambda: database.execute("INSERT INTO messages VALUES (?)", (BODY,))


def _p99(senders, each=100):
    def timings(send):
        return [medians(send, rounds=1)[0] for _ in range(each)]

    with ThreadPoolExecutor(len(senders)) as pool:
        samples = [seconds for taken in pool.map(timings, senders) for seconds in taken]
    return statistics.quantiles(samples, n=100)[-1]


class Hcom:
    def __init__(self, home):
        self._home = home
        self._program = shutil.which("hcom", path=str(Path(sys.executable).parent))
        assert self._program, "hcom is not installed: run scripts/prepare-tests"
        (home.folder("home/.hcom/.tmp/flags") / "update_check").touch()
        for name in ("alice", "bob", *(f"s{number}" for number in range(8))):
            runner(home, self._program, "start", "--as", name)()

    def send(self, sender="alice"):
        runner(self._home, self._program, "send", "@bob", "--name", sender, "--", BODY)()

    def hook(self):
        payload = {"session_id": "none", "hook_event_name": "PostToolUse", "tool_name": "Bash"}
        subprocess.run(
            [self._program, "post"],
            env=self._home.env,
            input=json.dumps(payload).encode(),
            check=True,
        )

    def trip(self):
        pipe = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        listener = self._home.spawn(self._program, "listen", 20, "--name", "bob", "--json", **pipe)
        time.sleep(_ARMING_S)
        began = time.perf_counter()
        sender = self._home.spawn(
            self._program, "send", "@bob", "--name", "alice", "--", BODY, **pipe
        )
        assert BODY.encode() in listener.stdout.readline()
        taken = time.perf_counter() - began
        assert (sender.wait(), listener.wait()) == (0, 0)
        return taken
