"""Beside hcom, in a mixed team. Each is used as its agents use it: by MCP, and by commands."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from pathlib import Path

from benchmarks.commands import command, runner, step_hook
from benchmarks.figures import Figure, medians, ratio, timings
from benchmarks.team import MIXED, SETTLING_S, Team
from tests.rig import fixtures, rpc
from tests.rig.simulation.conversation import Conversation

BODY = "x" * 200
_STINT_S = 0.5  # all stints together must not fill the recipient's mailbox
_ARMING_S = 0.15  # for a receiver to begin waiting


def measure(_home):
    with closing(Team(MIXED, 20)) as team:
        yield from compare(team)


def compare(team):
    home, hcom = team.home, Hcom(team.home)
    senders = [rpc.courier(home) for _ in range(8)]
    receiver = rpc.courier(home)
    transcript = fixtures.transcript_path(home, receiver.session.id)
    conversation = Conversation(receiver.session.id, transcript)
    for each in (*senders, receiver):
        each.call("whoami")
        step_hook(each)()
    home.text("name", "bob", "--session", receiver.session.id)
    time.sleep(SETTLING_S)

    def send(server=senders[0]):
        """Quietly, or the real session's turns would take both cores."""
        assert server.call("send", to="claude-code", text=BODY, wake=False).startswith("queued")

    def trip():
        receiver.begin("tools/call", name="inbox", arguments={"wait": 20})
        time.sleep(_ARMING_S)
        began = time.perf_counter()
        senders[0].begin("tools/call", name="send", arguments={"to": "bob", "text": BODY})
        text = receiver.read()["result"]["content"][0]["text"]
        taken = time.perf_counter() - began
        assert text.count(BODY) == 1
        senders[0].read()
        conversation.add_result(text)
        conversation.add_response()
        conversation.flush()
        return taken

    ours, theirs = map(
        statistics.median, zip(*((trip(), hcom.trip()) for _ in range(40)), strict=True)
    )
    yield ratio("send until a waiting session has it / hcom", ours, theirs, at_most=0.5)

    rates = [(_rate(send), _rate(hcom.send)) for _ in range(7)]
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    detail = f"({ours:.0f} a second against {theirs:.0f})"
    yield Figure(
        "rate of sends through the courier / hcom", ours / theirs, "x", at_least=10, detail=detail
    )
    team.forget_mail()

    for each in senders:
        send(each)  # a courier's first send loads code, and those eight would be the slowest 1%
    ours = _p99([lambda each=each: send(each) for each in senders])
    theirs = _p99([lambda number=number: hcom.send(f"s{number}") for number in range(8)])
    yield ratio("send p99 with 8 senders / hcom", ours, theirs, at_most=0.1)

    (ours,), (theirs,) = medians(step_hook(senders[0]), rounds=500), medians(hcom.hook, rounds=100)
    yield ratio("in-process hook with no mail / hcom", ours, theirs, at_most=0.1)
    ours, theirs = medians(command(home, "send", "goose", BODY), hcom.send, rounds=20)
    yield ratio("send from the command line / hcom", ours, theirs)


def _rate(send):
    sent, began = 0, time.perf_counter()
    while (taken_s := time.perf_counter() - began) < _STINT_S:
        send()
        sent += 1
    return sent / taken_s


def _p99(senders, each=100):
    with ThreadPoolExecutor(len(senders)) as pool:
        taken = pool.map(lambda send: timings(send, rounds=each)[0], senders)
    return statistics.quantiles(chain(*taken), n=100)[-1]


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
