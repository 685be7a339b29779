"""What every session pays: the courier's start and memory, a hook, a send from the shell."""

import json
import time
from pathlib import Path

import psutil

from benchmarks.commands import bare_python, command, step_hook
from benchmarks.figures import Figure, medians, ratio
from tests.rig import fixtures, rpc
from tests.rig.waiting import until

BODY = "x" * 200


def measure(home):
    home.text("--as", "bob", "whoami")
    send = command(home, "send", "bob", BODY)
    fixtures.running(home, process=psutil.Process())

    def start(then):
        def run():
            server = rpc.Server(home, "mcp", "--client", "claude-code")
            server.request("tools/list")
            then(server)
            server.process.kill()

        return run

    first_call = start(lambda server: server.call("whoami"))
    bare, ready, called = medians(bare_python(home), start(lambda _: None), first_call, rounds=30)
    yield ratio("courier start until tools are listed / bare Python", ready, bare, at_most=7)
    yield ratio("courier start until a first call is answered / bare Python", called, bare)
    for path in home.path.glob(".claude/sessions/*"):
        path.unlink()

    server = rpc.courier(home, "alice")
    server.call("send", to="bob", text=BODY)
    server.call("who")
    bare, sent = medians(bare_python(home), send, rounds=30)
    yield ratio("send from the command line / bare Python", sent, bare, at_most=10)
    (hook,) = medians(step_hook(server), rounds=500)
    yield ratio("in-process hook with no mail / bare Python", hook, bare, at_most=0.1)

    couriers = [server, *(rpc.courier(home) for _ in range(49))]
    until(lambda: home.run("doctor").stdout.count("none without peerpost"), timeout=120)
    processes = [psutil.Process(each.process.pid).children()[0] for each in couriers]
    time.sleep(15)  # a courier polls eagerly for its first seconds
    began, before = time.monotonic(), _cpu_s(processes)
    time.sleep(30)
    share = (_cpu_s(processes) - before) / (time.monotonic() - began)
    yield Figure("50 idle couriers, share of one core", share * 100, "%", at_most=1)
    memory = [process.memory_full_info() for process in processes]
    yield Figure(
        "courier memory, resident, the largest", max(m.rss for m in memory) / 1e6, "MB", at_most=20
    )
    yield Figure("courier memory, not shared, the largest", max(m.uss for m in memory) / 1e6, "MB")
    listing = json.dumps(server.request("tools/list")["result"]["tools"])
    size = len((listing + server.greeting["instructions"]).encode())
    yield Figure("tools and instructions", size, "bytes", at_most=3800)


def _cpu_s(processes):
    """From the scheduler, in nanoseconds: clock ticks are too coarse for this."""
    threads = (path for each in processes for path in Path(f"/proc/{each.pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
