"""A hub with 1,000 connected profiles, on each engine, and two real links among them."""

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import repeat
from pathlib import Path

import httpx
import psutil

from benchmarks.figures import Figure, medians, ratio
from peerpost.actions.calls import Call, open_runtime
from peerpost.core.records import Draft
from peerpost.core.spaces import bounds, wire
from peerpost.host.doorbell import Doorbell
from peerpost.hub import certificates
from peerpost.mail import sending
from peerpost.runtime import listening
from peerpost.sessions import presence
from peerpost.spaces import tls
from tests.rig import rpc
from tests.rig.postgres import Postgres, free_port
from tests.rig.spaces.hubs import UNLIMITED, Hub, Profile, card, head
from tests.rig.spaces.machines import Machines
from tests.rig.waiting import until

_FEW, _MANY = 100, 1000
_ROUNDS = 200
_BURST = 1000
_FLOOD = 900
_BODY = "Which port does the gateway use? " * 6


def measure(home):
    yield from _under_flood(home)
    with closing(Postgres()) as postgres:
        for engine, database in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            with ExitStack() as stack:
                for figure in _on_engine(home, database, stack):
                    figure.name = f"{engine}: {figure.name}"
                    yield figure


def _under_flood(home):
    """Each caller declares the largest request, sends all but its last byte, and stays."""
    for who, has_login in (("no login", False), ("a login and no role", True)):
        hub = Hub(home, None, *UNLIMITED)
        token = Profile(hub).headers()["authorization"].split()[1] if has_login else None
        size, process = bounds.REQUEST_BYTES, psutil.Process(hub.process.pid)
        idle = peak = process.memory_info().rss
        with hub.sockets:
            for _ in range(_FLOOD):
                hub.connect(head("/v1/parcels", size, token) + bytes(size - 1))
                peak = max(peak, process.memory_info().rss)
        hub.kill()
        yield Figure(
            f"hub memory under {_FLOOD:,} unfinished posts with {who}, against idle",
            peak / idle,
            "x",
            at_most=2,
            detail=f"({peak / 2**20:.0f} MiB and {idle / 2**20:.0f} MiB)",
        )


def _on_engine(home, database, stack):
    hub = Hub(home, database, *UNLIMITED)
    stack.callback(hub.kill)
    admin = Profile(hub, hub.invite, "admin")
    bare, grow_to = _bare_request(home, database, stack), _crowd(home, hub, admin, stack)
    send = _send_at_hub(admin)
    costs, memory = [], []
    for size in (_FEW, _MANY):
        grow_to(size)
        memory.append(psutil.Process(hub.process.pid).memory_info().rss)
        costs.append(medians(send, bare, rounds=_ROUNDS))
    (few_s, few_bare_s), (many_s, many_bare_s) = costs
    yield Figure(
        "a send among 1,000 profiles against 100",
        (many_s / many_bare_s) / (few_s / few_bare_s),
        "x",
        at_most=1.25,
        detail=f"({many_s * 1e3:.3g} ms and {few_s * 1e3:.3g} ms, each over the bare request then)",
    )
    yield Figure(
        "hub memory per connection", (memory[1] - memory[0]) / (_MANY - _FEW) / 1024, "KiB"
    )

    pair = _Pair(admin, stack)
    samples = [(pair.trip(1), *medians(bare, rounds=1)) for _ in range(_ROUNDS)]
    trip_s, bare_s = map(statistics.median, zip(*samples, strict=True))
    yield ratio("link to link against a bare HTTPS commit", trip_s, bare_s, at_most=5)
    sender = rpc.host(pair.laptop, "ann")
    sends = (partial(sender.call, "send", to=to, text=_BODY) for to in ("billing.desk", "billing"))
    samples = [[_after_a_rest(pair, send) for send in sends] for sends in repeat([*sends], _ROUNDS)]
    remote_s, local_s = map(statistics.median, zip(*samples, strict=True))
    yield ratio("a send to a Space against a local one", remote_s, local_s, at_most=3)
    yield Figure("a burst from link to link", _BURST / pair.trip(_BURST), "msg/s")


def _after_a_rest(pair, send):
    """The links and the hub share this machine's cores, so the last send's trip must be over."""
    pair.settle()
    return medians(send, rounds=1)[0]


def _helper(home, stack, *arguments, **options):
    command = (sys.executable, "-m", "benchmarks.hub_load", *arguments)
    process = home.spawn(*command, cwd=Path(__file__).parents[2], **options)
    stack.callback(process.kill)
    return process


def _bare_request(home, database, stack):
    port, pem, path = free_port(), certificates.self_signed(), home.base / "bare.pem"
    path.write_text(pem)
    _helper(home, stack, "bare", port, path, database or home.base / "bare.db")
    http = httpx.Client(verify=tls.context(certificates.pin_of(pem)))

    def request():
        return http.post(f"https://127.0.0.1:{port}", content=_BODY).raise_for_status()

    def answers():
        with suppress(httpx.ConnectError):
            return request()

    until(answers)
    return request


def _crowd(home, hub, admin, stack):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    crowd, joined = _helper(home, stack, "crowd", **pipes), 0

    def grow_to(size):
        nonlocal joined
        while joined < size:
            print(admin.invite(admin.space, wire.NewInvite()), file=crowd.stdin, flush=True)
            joined = int(crowd.stdout.readline())
        assert len(psutil.Process(hub.process.pid).net_connections()) >= size

    return grow_to


def _send_at_hub(admin):
    """All that one message asks of the hub: the look-up, the post and the collection."""
    bob, taken = admin.recruit("bob"), []
    bob.show(card("s1", "billing"))
    parcel = admin.parcel(bob.did, _BODY)

    def send():
        admin.look_up("billing", bob)
        admin.post([parcel])
        (arrival,) = bob.collect(taken).arrivals
        taken[:] = [arrival.ticket]

    return send


class _Pair:
    def __init__(self, admin, stack):
        machines, runtimes = stack.enter_context(closing(Machines())), []
        for name in ("laptop", "desk"):
            machine = machines.new(name, admin.invite(admin.space, wire.NewInvite()))
            machine.run_link()
            machine.open("billing")
            setattr(self, name, machine)
            runtimes.append(stack.enter_context(closing(open_runtime(str(machine.state)))))
        self._ours, self._theirs = runtimes
        self._caller = Call(self._ours, "billing").caller
        self._bell = Doorbell()
        reader = Call(self._theirs, "billing").caller
        listening.arm(self._theirs, reader.id, "reader", self._bell.port)

    def settle(self):
        """Wait until each receipt is back."""
        until(lambda: not self._ours.store.spaces.link_has_work())

    def trip(self, number):
        """From the commit that rings the sender's link to the commit by the recipient's."""
        store, began = self._ours.store, []
        with store.transaction():
            store.after_commit(lambda: began.append(time.perf_counter()))
            for _ in range(number):
                last = sending.accept(
                    self._ours,
                    presence.scan(self._ours),
                    self._caller,
                    Draft("billing.desk", _BODY),
                )
        while True:
            assert self._bell.wait(60), "the mail did not arrive"
            ended = time.perf_counter()
            if self._theirs.store.mail.sender_of(last):
                break
        self.settle()
        return ended - began[0]
