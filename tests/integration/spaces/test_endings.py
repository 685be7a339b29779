"""Holds, refusals, cancelling and expiry between machines, and the link's own life."""

import sys

import pytest

from peerpost.core import limits
from peerpost.core.spaces import bounds
from tests.rig.home import PEERPOST
from tests.rig.scripts import notes, query, seen
from tests.rig.spaces.hubs import Hub
from tests.rig.waiting import stays, until


@pytest.mark.slow
def test_the_recipients_policy_holds_and_refuses_and_the_sender_sees_it(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    desk.open("billing")
    laptop.json("policy", "refuse")  # what it takes in is no matter for what it sends
    desk.json("policy", "hold", "--from", laptop.did)
    held = laptop.send("billing.desk", "first")["id"]
    assert f"peerpost approve {held}" in notes(laptop.reaches(held, "held"))["held"]
    assert desk.json("--as", "billing", "inbox")["messages"] == []
    desk.json("approve", held)
    assert desk.read("billing")[0]["body"] == "first"
    seen(laptop, held)

    desk.json("policy", "refuse", "--from", "ann.laptop")
    refused = laptop.send("billing.desk", "second")["id"]
    assert "policy" in notes(laptop.reaches(refused, "refused"))["refused"]
    assert refused in laptop.json("--as", "ann", "inbox")["notices"][0]["text"]
    assert query(desk, "SELECT body FROM messages") == [("first",)]


@pytest.mark.slow
def test_cancelled_and_expired_mail_leaves_no_gap(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    desk.open("billing")
    taken = laptop.send("billing.desk", "taken, then cancelled")["id"]
    desk.reaches(taken, "queued")
    with desk.offline():
        laptop.send("billing.desk", "first")
        cancelled = laptop.send("billing.desk", "cancelled on the hub")["id"]
        expired = laptop.send("billing.desk", "expired on the hub", "--expires", "1s")["id"]
        last = laptop.send("billing.desk", "last")["id"]
        for each in (taken, cancelled):
            (delivery,) = laptop.json("--as", "ann", "cancel", each)["deliveries"]
            assert "withdrawing" in notes(delivery)
        laptop.reaches(expired, "expired")
        until(laptop.has_posted_all)
    desk.reaches(taken, "cancelled")
    assert [m["body"] for m in desk.read("billing", 2)] == ["first", "last"]
    seen(laptop, last)
    until(lambda: query(laptop, "SELECT DISTINCT phase FROM outbox") == [("done",)])
    assert laptop.delivery(cancelled)["state"] == "cancelled"


@pytest.mark.slow
def test_one_message_reaches_sessions_here_and_there_whole(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    for machine, name in ((desk, "one"), (desk, "two"), (laptop, "three")):
        machine.open(name)
    body = "\0語\x1b" * (limits.BODY_BYTES // 5)
    arguments = ("send", "one.desk,two.desk,three", "-", "--key", "k")
    sent = laptop.json(*arguments, stdin=body)["id"]
    assert laptop.json(*arguments, stdin=body)["id"] == sent
    for machine, name in ((desk, "one"), (desk, "two"), (laptop, "three")):
        assert [(m["id"], m["body"]) for m in machine.read(name)] == [(sent, body)]
    deliveries = laptop.json("status", sent, "--wait", 60)["deliveries"]
    assert [each["state"] for each in deliveries] == ["seen"] * 3


@pytest.mark.slow
def test_with_the_hub_away_a_known_session_is_queued_and_an_unknown_one_refused(own_hub, machines):
    laptop = machines.new("laptop", own_hub.invite)
    desk = machines.new("desk", laptop.invite())
    for machine, name in ((desk, "billing"), (desk, "later"), (laptop, "near")):
        machine.open(name)
    laptop.json("show", "billing.desk")
    own_hub.kill()
    queued = laptop.send("billing.desk", "kept")
    assert (queued["state"], own_hub.address in notes(queued)["hub-unreachable"]) == (
        "queued",
        True,
    )
    assert "out of reach" in laptop.refusal("send", "later.desk", "hi")["message"]
    assert laptop.json("who", "--space", "platform", status=1)["error"]["code"] == "hub-unreachable"
    assert "out of reach" in laptop.json("--as", "new", "whoami")["remote_why"]
    assert own_hub.address in laptop.run("doctor").stdout
    laptop.send("near", "local")
    assert laptop.read("near")[0]["body"] == "local"
    own_hub.start()
    assert desk.read("billing")[0]["body"] == "kept"
    seen(laptop, queued["id"])
    assert laptop.open("new")["remote_address"] == "new.laptop@platform.northwind"


@pytest.mark.slow
def test_a_changed_certificate_keeps_mail_until_a_person_takes_the_new_link(home, machines):
    hub = Hub(home, None)
    laptop = machines.new("laptop", hub.invite)
    desk = machines.new("desk", laptop.invite())
    laptop.json("show", desk.open("billing")["did"])
    hub.restart("--new-certificate")
    link = hub.output().split()[-1]
    assert "wrong certificate" in notes(laptop.send("billing.desk", "kept"))["hub-unreachable"]
    assert laptop.refusal("space", "add", link)["code"] == "hub-changed"
    for machine in (laptop, desk):
        machine.json("space", "add", link, "--replace")
    assert desk.read("billing")[0]["body"] == "kept"


@pytest.mark.slow
def test_a_changed_key_stops_the_send_until_a_person_accepts_it(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    desk.open("billing")
    laptop.send("billing.desk", "to the first key")
    desk.json("space", "leave")
    newcomer = machines.new("desk", laptop.invite())
    newcomer.open("billing")
    refusal = laptop.refusal("send", "billing.desk", "secret")
    assert (refusal["code"], desk.did in refusal["message"]) == ("key-changed", True)
    laptop.open("ann")
    newcomer.send("ann.laptop", "it is me", sender="billing")
    sender = laptop.read("ann")[0]["from"]
    assert (sender["nickname"], sender["handle"]) == (None, sender["id"])
    laptop.text(*refusal["message"].split("`")[-2].split()[1:])
    assert "moved" in notes(laptop.send("billing.desk", "to the second"))
    assert [m["body"] for m in newcomer.read("billing")] == ["to the second"]


@pytest.mark.slow
def test_the_link_ends_when_idle_stays_for_a_reader_and_comes_back(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    desk.open("billing")
    laptop.spawn(PEERPOST, "--as", "ann", "inbox", "--wait", 300)
    until(lambda: query(laptop, "SELECT 1 FROM listeners"))
    first = until(laptop.link_pid)
    until(lambda: desk.link_pid() is None)
    stays(lambda: laptop.link_pid() == first and not desk.link_pid(), 2 * bounds.SURVEY_S)
    laptop.kill_link()
    until(lambda: laptop.link_pid() not in (None, first))
    sent = laptop.send("billing.desk", "while it was away", sender="bob")["id"]
    assert desk.read("billing")[0]["id"] == sent
    seen(laptop, sent)
    desk.run_link()
    assert "running already" in desk.text("link", status=1)


def test_one_machine_alone_loads_none_of_it(home):
    script = (
        "import sys; from peerpost.__main__ import main\n"
        "for sys.argv[1:] in (['--as', 'a', 'whoami'], ['send', 'a', 'hi'], ['who', '--all'],\n"
        "        ['--as', 'a', 'inbox'], ['status'], ['profile'], ['send', 'a.b', 'hi']): main()\n"
        "print(*sys.modules, file=open('loaded', 'w'))"
    )
    assert home.spawn(sys.executable, "-c", script).wait(60) == 0
    loaded = (home.project / "loaded").read_text().split()
    assert "peerpost.mail.sending" in loaded
    unwanted = ("httpx", "nacl", "fastapi", "sqlalchemy", "ssl", "peerpost.spaces", "peerpost.hub")
    assert [name for name in loaded if name.startswith(unwanted)] == []
    assert not {"profile.key", "link.lock", "link.log"} & {p.name for p in home.state.iterdir()}
    for command in (
        ["link"],
        ["space", "members"],
        ["who", "--space", "x"],
        ["send", "a.b@c", "x"],
    ):
        assert "space join" in home.text(*command, status=3)


def test_the_help_and_showing_remote_mail_load_no_wire_format_and_no_http(home):
    script = (
        "import sys, peerpost.spaces.gateway; from peerpost.__main__ import main\n"
        "sys.argv[1:] = ['--help']; main(); print(*sys.modules, file=open('loaded', 'w'))"
    )
    assert home.spawn(sys.executable, "-c", script).wait(60) == 0
    loaded = set((home.project / "loaded").read_text().split())
    assert "peerpost.cli.spaces" in loaded
    assert not loaded & {"msgspec", "pydantic", "base58", "nacl", "httpx", "textual", "fastapi"}
