"""Two hub processes on PostgreSQL, a steady stream of mail, and something breaking in its midst."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from peerpost.actions import reading
from peerpost.actions.calls import Call, open_runtime
from peerpost.core.records import Draft
from peerpost.mail import sending
from peerpost.runtime.listening import Timeout
from peerpost.sessions import presence
from tests.rig.home import Home
from tests.rig.postgres import free_port
from tests.rig.scripts import notes, query, seen
from tests.rig.spaces.hubs import UNLIMITED, Hub
from tests.rig.spaces.machines import Machines
from tests.rig.spaces.relay import Relay
from tests.rig.waiting import until

_PAUSE_S = 0.03
_numbers = itertools.count()


@pytest.fixture(scope="module")
def world(postgres):
    """Each machine joins at a different process, through a wire that can be cut."""
    with ExitStack() as stack:
        operator, machines = (stack.enter_context(closing(each)) for each in (Home(), Machines()))
        database, hubs, relays = postgres.new_database(), [], []
        for port in (free_port(), free_port()):
            relays.append(relay := stack.enter_context(Relay(port)))
            url = f"--url=127.0.0.1:{relay.port}"
            hubs.append(Hub(operator, database, url, *UNLIMITED, port=port))
        laptop = machines.new("laptop", hubs[0].invite)
        invite = laptop.invite().replace(f":{relays[0].port}/", f":{relays[1].port}/")
        desk = machines.new("desk", invite)
        laptop.json("show", desk.open("billing")["did"])
        yield SimpleNamespace(hubs=hubs, relays=relays, laptop=laptop, desk=desk, database=postgres)


class Stream:
    def __init__(self, world):
        self.sent, self.read = [], []
        self.has_ended, self.is_closed = threading.Event(), threading.Event()
        self._world = world

    def write(self):
        with closing(open_runtime(str(self._world.laptop.state))) as runtime:
            while not self.has_ended.wait(_PAUSE_S):
                draft = Draft("billing.desk", f"number {next(_numbers)}")
                message_id = sending.accept(
                    runtime, presence.scan(runtime), Call(runtime, "ann").caller, draft
                )
                self.sent.append((message_id, draft.text))

    def collect(self):
        with closing(open_runtime(str(self._world.desk.state))) as runtime:
            while not self.is_closed.is_set():
                with reading.read(Call(runtime, "billing"), Timeout(0.5), for_model=False) as found:
                    self.read += [(each.id, each.body) for each in found.inbox.messages]

    def writes(self, number=10):
        goal = len(self.sent) + number
        until(lambda: len(self.sent) >= goal)

    def flows(self, number=10):
        """Mail that is written from now on arrives."""
        goal = len(self.sent) + number
        until(lambda: len(self.read) >= goal, 90, explain=self._world.laptop.trouble)


def kill_either_hub(world, stream):
    for hub in world.hubs:
        hub.kill()
        stream.flows()  # by the other
        hub.start()


def kill_either_link(world, stream):
    for machine in (world.laptop, world.desk) * 2:
        until(machine.link_pid)
        machine.kill_link()
        stream.flows()


def kill_the_database(world, stream):
    world.database.kill()
    try:
        stream.writes()
    finally:
        world.database.start()


def cut_the_connections(world, stream):
    for relay in world.relays:
        relay.cut()
    stream.flows()
    for relay in world.relays:
        relay.is_up = False
        relay.cut()
    stream.writes()
    for relay in world.relays:
        relay.is_up = True


def lose_answers(world, stream):
    """The hub has done what was asked, and the link cannot know."""
    for _ in range(6):
        for relay in world.relays:
            relay.answers_to_lose = 2
        stream.flows(3)


def restore_an_older_backup(world, stream):
    first = world.hubs[0]
    with world.desk.offline():
        stream.writes()
        backup = first.back_up(world.database)  # with letters that will be read, and come back
    stream.flows()
    with world.desk.offline():
        stream.writes()
        until(lambda: len(first.sql("SELECT 1 FROM parcels WHERE kind = 'letter'")) >= 10)
        for hub in world.hubs:
            hub.kill()
        first.restore(world.database, backup)  # which has none of those
        for hub in world.hubs:
            hub.start()
        stream.writes()


@pytest.mark.parametrize(
    "fault",
    [
        kill_either_hub,
        kill_either_link,
        kill_the_database,
        cut_the_connections,
        lose_answers,
        restore_an_older_backup,
    ],
)
def test_nothing_is_lost_repeated_or_out_of_order(world, fault):
    stream = Stream(world)
    with ThreadPoolExecutor() as pool:
        writer, reader = pool.submit(stream.write), pool.submit(stream.collect)
        try:
            stream.flows()
            fault(world, stream)
            stream.flows()
            stream.has_ended.set()
            writer.result()
            unseen = "SELECT message_id FROM mail WHERE state != 'seen'"
            until(lambda: not query(world.laptop, unseen), 90, explain=world.laptop.trouble)
        finally:
            stream.has_ended.set()
            stream.is_closed.set()
            writer.result()
            reader.result()
    assert stream.read == stream.sent
    stored = "SELECT id, body FROM messages ORDER BY seq"
    assert query(world.desk, stored) == query(world.laptop, stored)


def test_a_restore_loses_no_receipt_marker_or_card_while_the_other_end_is_away(
    own_hub, postgres, machines
):
    laptop = machines.new("laptop", own_hub.invite)
    desk = machines.new("desk", laptop.invite())
    backup = own_hub.back_up(postgres)
    desk.open("billing")
    read, cancelled = (laptop.send("billing.desk", text)["id"] for text in ("read", "cancelled"))
    until(lambda: query(laptop, "SELECT DISTINCT phase FROM outbox") == [("taken",)])
    with ExitStack() as later:
        with desk.offline():
            laptop.json("--as", "ann", "cancel", cancelled)
            until(laptop.has_posted_all)
            later.enter_context(laptop.offline())
            own_hub.sql("DELETE FROM parcels")  # the marker
        desk.json("--as", "billing", "inbox", "--limit", 1)
        until(desk.has_posted_all)
        own_hub.kill()
        own_hub.restore(postgres, backup)
        own_hub.start()
    seen(laptop, read)
    desk.reaches(cancelled, "cancelled")
    until(lambda: "billing.desk" in laptop.text("who", "--space", "platform"))


def test_mail_waits_through_a_suspension_and_ends_with_a_revocation(own_hub, machines):
    laptop = machines.new("laptop", own_hub.invite)
    desk = machines.new("desk", laptop.invite())
    laptop.open("boss")
    with laptop.offline():
        kept = desk.send("boss.laptop", "kept")["id"]
        until(desk.has_posted_all)
        own_hub.restart("--suspend-roles")
        until(lambda: "suspended" in notes(desk.delivery(kept)))
    assert "suspended" in laptop.text("space", "members")
    laptop.json("space", "grant", desk.did, "member")
    assert laptop.read("boss")[0]["id"] == kept
    with laptop.offline():
        late = desk.send("boss.laptop", "too late")["id"]
        until(desk.has_posted_all)
        laptop.json("space", "revoke", desk.did)
    assert "space grant" in notes(desk.reaches(late, "refused"))["refused"]
    assert query(laptop, "SELECT id FROM messages") == [(kept,)]
    until(lambda: "not a member" in (desk.json("whoami")["remote_why"] or ""))
