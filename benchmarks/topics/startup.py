"""What every session pays: the courier's start and memory, a hook, a send from the shell."""

import json
import time
from contextlib import closing

import psutil

from benchmarks.commands import bare_python, command, courier_pid, step_hook
from benchmarks.figures import Figure, medians, ratio, shares_of_a_core
from benchmarks.team import MIXED, Team
from peerpost.host.processes import pid_of
from tests.rig import fixtures, rpc, scripts
from tests.rig.model import Call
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
    pids = [*map(courier_pid, couriers)]
    time.sleep(15)  # a courier polls eagerly for its first seconds
    (share,) = shares_of_a_core([pids], 30)
    yield Figure("50 idle couriers, share of one core", share, "%", at_most=1)
    yield from _memory("an idle courier", pids[1:])
    tools = server.request("tools/list")["result"]["tools"]
    # Clients keep a tool's annotations and `_meta` from the model.
    sent = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    text = json.dumps(sent, separators=(",", ":")) + server.greeting["instructions"]
    yield Figure("tools and instructions", len(text.encode()), "bytes", at_most=3800)
    for each in couriers:
        each.process.stdin.close()
    with closing(Team(MIXED, 20)) as team:
        yield from _memory("a courier that has worked", _after_an_exchange(team))


def _after_an_exchange(team):
    """Have each real session take mail and write to all the others. Gives their couriers' pids."""
    pids = []
    for name, window in team.windows.items():
        others = ",".join(each for each in team.windows if each != name)
        step = Call("send", to=others, text=BODY, wake=False)
        team.model.on("greet the others", step, session=window.id)
        message_id = scripts.send(team.home, name, "for your next turn", "--quiet")
        window.turn("greet the others")
        scripts.seen(team.home, message_id)
        assert scripts.query(team.home, "SELECT 1 FROM messages WHERE sender = ?", window.address)
        serving = "SELECT process FROM listeners WHERE role = 'courier' AND session = ?"
        pids += [pid_of(key) for (key,) in scripts.query(team.home, serving, window.address)]
    return pids


def _memory(whose, pids):
    memory = [psutil.Process(pid).memory_full_info() for pid in pids]
    resident, own = max(each.rss for each in memory), max(each.uss for each in memory)
    detail = f"(the largest of {len(pids)}; {own / 1e6:.1f} MB is not shared)"
    yield Figure(f"resident memory of {whose}", resident / 1e6, "MB", at_most=20, detail=detail)
