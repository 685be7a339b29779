"""What one sender may have waiting on a hub, and that a full quota never blocks its own cure."""

from dataclasses import replace

import pytest

from peerpost.core.spaces import bounds
from tests.rig.scripts import notes, seen
from tests.rig.waiting import until


def enlarge(hub, sender, chars):
    """Have the hub count each of the sender's waiting letters as that large."""
    hub.sql(f"UPDATE parcels SET chars = {chars} WHERE sender = '{sender.did}' AND kind = 'letter'")


def waiting(hub, sender):
    return sorted(
        name for (name,) in hub.sql(f"SELECT id FROM parcels WHERE sender = '{sender.did}'")
    )


def test_a_sender_fills_only_its_own_quota(admin):
    bob, carol = admin.recruit("bob"), admin.recruit("carol")
    parcel = admin.parcel(bob.did)
    for start in range(0, bounds.PAIR_PARCELS, 100):
        batch = [replace(parcel, id=f"n{n}") for n in range(start, start + 100)]
        assert set(admin.post(batch)) == {"stored"}
    assert admin.write(bob) == "quota"
    assert (admin.write(carol), carol.write(bob)) == ("stored", "stored")
    assert admin.write(bob, "", id="n0", withdrawn="cancelled") == "stored"
    assert (admin.write(bob, id="fits"), admin.write(bob)) == ("stored", "quota")
    bob.collect([each.ticket for each in bob.collect([]).arrivals])
    assert admin.write(bob) == "stored"


def test_a_full_quota_lets_through_all_that_takes_no_room(hub, admin):
    absent = [admin.recruit(f"absent{n}") for n in range(4)]
    bob = admin.recruit("bob")
    for profile in absent:
        admin.write(profile)
    enlarge(hub, admin, bounds.PAIR_CHARS)
    assert admin.write(bob) == "quota"
    assert admin.write(bob, kind="report", id="receipts") == "stored"
    # Version 0.1.0 does not say that a parcel is a marker.
    marker = replace(admin.parcel(absent[0].did, "", withdrawn="cancelled"), is_marker=False)
    assert admin.post([marker]) == ["stored"]
    assert admin.write(bob) == "stored"

    enlarge(hub, admin, bounds.PAIR_CHARS)
    for profile in absent[:2]:
        profile.leave(admin.space)
    assert admin.write(admin.recruit("carol")) == "stored"


def test_replacing_and_upkeep_are_no_way_around_the_quota(hub, admin):
    bob = admin.recruit("bob")
    admin.write(bob, id="large")
    enlarge(hub, admin, bounds.PAIR_CHARS // 2)
    admin.write(bob, id="small")
    hub.sql(f"UPDATE parcels SET chars = {2 * bounds.PAIR_CHARS} WHERE id = 'large'")
    assert admin.write(bob, "x" * 1000, id="small") == "quota"

    for name in ("r1", "r2"):
        admin.write(bob, kind="report", id=name)
    hub.sql(f"UPDATE parcels SET chars = {bounds.UPKEEP_CHARS} WHERE id = 'r1'")
    assert admin.write(bob, kind="report", id="r3") == "stored"
    assert waiting(hub, admin) == ["large", "r2", "r3", "small"]


@pytest.mark.slow
def test_a_sender_at_its_quota_gives_receipts_and_frees_the_room_by_cancelling(hub, machines):
    laptop, desk = machines.colleagues(hub)
    away = machines.new("away", laptop.invite())
    for machine, name in ((laptop, "ann"), (desk, "billing"), (away, "nobody")):
        machine.open(name)
    with away.offline():
        large = [laptop.send("nobody.away", f"number {n}")["id"] for n in range(4)]
        until(laptop.has_posted_all)
        enlarge(hub, laptop, bounds.PAIR_CHARS)
        behind = laptop.send("billing.desk", "behind the quota")["id"]
        until(lambda: "quota" in notes(laptop.delivery(behind)))
        inward = desk.send("ann.laptop", "to the full one")["id"]
        laptop.read("ann")
        seen(desk, inward)
        laptop.json("--as", "ann", "cancel", large[-1])
        assert desk.read("billing")[0]["id"] == behind
