"""A copied state folder is noticed. A restored store, or a restored hub, is not taken for one."""

import shutil
from contextlib import closing

import apsw
import pytest

from peerpost.core.spaces import wire
from peerpost.spaces.hub_client import OutOfReach
from tests.rig.scripts import notes, query, seen
from tests.rig.spaces.hubs import Profile, refusal
from tests.rig.waiting import until

A, B, C, D = (letter * 32 for letter in "abcd")


def save_store(machine, path):
    with closing(apsw.Connection(str(machine.state / "store.db"))) as store:
        store.set_busy_timeout(10_000)
        store.execute("VACUUM INTO ?", (str(path),))


def clone(machines, original):
    copy = machines.new()
    shutil.copytree(original.state, copy.state, ignore=shutil.ignore_patterns("store.db*"))
    save_store(original, copy.state / "store.db")
    return copy


def stop_of(machine):
    why = machine.json("--as", "billing", "whoami")["remote_why"] or ""
    return why if "copied" in why else None


@pytest.mark.slow
def test_the_hub_serves_one_turn_at_a_time(hub, admin):
    def number(*turn, **facts):
        return admin.collect([], 0, wire.Turn(*turn, **facts)).turn_number

    assert [number(A), number(B, A, 1), number(B, A, 1)] == [1, 2, 2]  # an answer can be lost
    for behind in (wire.Turn(A, None, 1), wire.Turn(C, A, 1), wire.Turn(C), wire.Turn(C, D, 2)):
        assert refusal(admin.collect, [], 0, behind) == "profile-copied"
    assert number(C, takes_over=True) == 3
    assert number(D, None, 7) == 8  # as after a restore of the hub
    with pytest.raises(OutOfReach, match="another copy"):  # which 0.1.0 shows to its person
        admin.collect([])
    assert Profile(hub).collect([], 0, wire.Turn(A)).turn_number is None


@pytest.mark.slow
def test_of_two_copies_one_stops_aloud_and_a_person_chooses(hub, machines):
    laptop, desk = machines.colleagues(hub)
    laptop.open("ann")
    desk.run_link()
    desk.open("billing")
    copy = clone(machines, desk)
    copy.json("--as", "billing", "whoami")
    loser = until(lambda: next(filter(stop_of, (desk, copy)), None))
    winner, advice = desk if loser is copy else copy, stop_of(loser)
    assert "take-over" in loser.text("doctor", status=1)
    assert loser.refusal("send", "ann.laptop", "hi")["code"] == "profile-copied"
    assert loser.refusal("space", "leave")["code"] == "profile-copied"
    (notice,) = until(lambda: loser.json("--as", "billing", "inbox")["notices"])
    assert notice["code"] == "profile-copied"
    first = laptop.send("billing.desk", "first")["id"]
    assert winner.read("billing")[0]["id"] == first
    seen(laptop, first)

    # What the other copy has taken and nobody has read follows the profile.
    unread = laptop.send("billing.desk", "unread")["id"]
    winner.reaches(unread, "queued")
    loser.paste(advice)
    assert [each["id"] for each in loser.read("billing")] == [unread]
    until(lambda: stop_of(winner))

    assert winner.paste(advice, 1)["did"] != desk.did
    winner.join("vm", laptop.invite())
    winner.open("cron")
    for machine, address in ((winner, "cron.vm"), (loser, "billing.desk")):
        sent = laptop.send(address, "each its own")["id"]
        assert machine.read(address.partition(".")[0])[0]["id"] == sent
    assert "profile-copied" not in notes(loser.send("ann.laptop", "and back"))


@pytest.mark.slow
def test_a_clone_that_begins_as_a_new_profile_leaves_the_original_alone(boss, machines):
    desk = machines.new("desk", boss.new_invite())
    desk.run_link()
    copy = clone(machines, desk)
    assert copy.json("space", "new-profile")["did"] != desk.did
    assert copy.link_pid() == desk.link_pid()  # as it was copied: none has started there
    query(copy, "DELETE FROM link")  # or closing it would end the original's
    assert query(copy, "SELECT name FROM spaces UNION SELECT name FROM shares") == []
    boss.post([boss.parcel(desk.did, session=desk.open("billing")["id"])])
    assert desk.read("billing")[0]["body"] == "hello"


@pytest.mark.slow
def test_an_older_store_goes_on_as_the_same_profile_and_loses_no_new_letter(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    laptop.open("ann")
    desk.open("billing")

    def exchange(text):
        out = desk.send("ann.laptop", text, sender="billing")["id"]
        assert [each["id"] for each in laptop.read("ann")] == [out]
        seen(desk, out)

    exchange("before the backup")
    with laptop.offline():
        on_its_way = desk.send("ann.laptop", "during the backup", sender="billing")["id"]
        save_store(desk, backup := desk.base / "backup.db")
    laptop.read("ann")
    desk.kill_link()  # each new link renews the turn
    exchange("after the backup")
    unread = laptop.send("billing.desk", "only in the newer store")["id"]
    desk.reaches(unread, "queued")
    with desk.offline():
        for path in desk.state.glob("store.db*"):
            path.unlink()
        shutil.copy(backup, desk.state / "store.db")
    exchange("after the restore")
    seen(desk, on_its_way)
    assert [each["id"] for each in desk.read("billing")] == [unread]
    seen(laptop, unread)
    assert stop_of(desk) is None
