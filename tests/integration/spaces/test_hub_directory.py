"""The directory and the mailboxes, as the hub's own callers see them."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, wire
from tests.rig.spaces.hubs import Hub, Profile, card, refusal
from tests.rig.waiting import until


def ids(found):
    return [listing.card.id for listing in found.matches]


def waiting_links(hub):
    with hub.http() as http:
        return "\npeerpost_waiting_links 1.0" in http.get("/metrics").text


def test_outsiders_see_nicknames_and_states_and_members_see_more(hub, admin):
    admin.show(card("s1", "billing"))
    (inside,) = admin.recruit("bob").directory(admin.space)
    assert (inside.card.details.cwd, inside.card.details.handle) == ("/secret", "shop-s1")
    assert ids(admin.look_up("shop-s1", admin)) == ["s1"]
    for outsider, may_send in ((admin.outsider(), False), (admin.recruit("g", "guest"), True)):
        (outside,) = outsider.directory(admin.space)
        assert outside.card == wire.Card("s1", "running", "billing")
        assert outsider.look_up("billing", admin).may_send is may_send
        by_handle = outsider.look_up("shop-s1", admin)
        assert (by_handle.matches, [each.card.details for each in by_handle.others]) == ([], [None])


def test_only_the_present_contact_link_lets_an_outsider_list(hub, admin):
    admin.show(card("s1", "billing"))

    def sees(profile):
        by_id = profile.find(wire.IdLookup(admin.did, "s1"))
        if not (standing := profile.standing(admin.space)).may_list:
            assert standing.contact in (None, profile.state.read().contacts)
            assert (by_id.profile_name, by_id.matches) == (None, [])
            assert refusal(profile.directory, admin.space) == "not-allowed"
            # Nor can it tell a name that is there from one that is not.
            assert refusal(profile.look_up, "billing", admin) == "not-allowed"
            assert refusal(profile.look_up, "billing", admin, "nobody") == "not-allowed"
            return False
        return ids(by_id) == ids(profile.look_up("billing", admin)) == ["s1"]

    neighbour = Profile(hub, hub.new_organization(), "eve")
    assert not any(map(sees, (Profile(hub), neighbour, neighbour.outsider())))
    holder, revoked = admin.outsider(), admin.outsider()
    admin.revoke(admin.space, revoked.did)
    admin.create_space(ops := f"ops.{admin.space.partition('.')[2]}")
    colleague = Profile(hub, admin.invite(ops, wire.NewInvite()), "pager")
    assert [*map(sees, (holder, revoked, colleague))] == [True, False, True]
    admin.replace_link(admin.space)
    assert [*map(sees, (holder, admin.outsider()))] == [False, True]


def test_an_unlisted_space_shows_nothing_without_a_role(hub, admin):
    admin.show(card("s1", "billing"))
    admin.set_listed(admin.space, False)
    outsider = admin.outsider()
    for look in (lambda: outsider.directory(admin.space), lambda: outsider.look_up("x", admin)):
        with pytest.raises(Refused, match=f"unlisted.*space grant {outsider.did} guest"):
            look()
    assert outsider.find(wire.IdLookup(admin.did, "s1")).matches == []
    admin.grant(admin.space, outsider.did, "guest")
    assert len(outsider.directory(admin.space)) == 1


def test_silence_reads_unknown_by_the_hubs_clock(hub, admin):
    admin.show(card("s1", "api"), card("s2", "old", "stopped"))
    hub.sql(f"UPDATE residents SET heard_at = heard_at - 100 WHERE did = '{admin.did}'")
    listings = admin.directory(admin.space, stopped=True)
    assert [(each.card.state, each.age_s >= 100) for each in listings] == [
        ("unknown", True),
        ("stopped", True),
    ]
    admin.show(base="first")
    assert [each.card.state for each in admin.directory(admin.space)] == ["running"]


def test_an_old_name_works_for_its_grace_whatever_the_profiles_clock_says(admin):
    clock = time.time() - 400 * limits.DAY_S
    former = [wire.FormerName("api", clock + 600), wire.FormerName("gone", clock - 1)]
    cards = [card("s1", "billing", former_names=former)]
    admin.publish(wire.Presence(admin.space, "boss", clock, None, "first", cards, []))
    found = admin.look_up("api", admin)
    assert ids(found) == ["s1"]
    assert 500 < found.renamed_for_s <= 600
    assert ids(admin.look_up("gone", admin)) == []
    admin.show(card("s2", "api"), base="first")
    assert ids(admin.look_up("api", admin)) == ["s2"]


def test_a_profile_name_has_one_holder_and_a_grace(hub, admin):
    invite = admin.invite(admin.space, wire.NewInvite())
    with pytest.raises(Refused, match="Another profile is called boss"):
        Profile(hub, invite, "boss")
    bob = Profile(hub, invite, "bob")
    assert bob.show(card("s1", "api"), name="boss").name == "bob"
    assert bob.show(name="robert", base="first").name == "robert"
    assert admin.look_up("api", bob).renamed_for_s > limits.DAY_S - 600
    admin.recruit("bob")
    assert ids(admin.look_up("api", bob)) == []


def test_changes_to_cards_that_the_hub_lacks_are_refused(admin):
    admin.show(card("s1"), card("s2"))
    with pytest.raises(Refused, match="Publish them all"):
        admin.show(card("s3"), base="other")
    admin.show(card("s3"), base="first", removed=["s1"])
    assert [each.card.id for each in admin.directory(admin.space)] == ["s2", "s3"]


@pytest.mark.slow
def test_long_lists_come_in_pages_that_omit_nobody(hub, admin):
    names = [f"s{n}{'-_.'[n % 3]}x" for n in range(250)]
    for profile in (admin, admin.recruit("boss-2")):
        for start in range(0, 250, 50):
            cards = [wire.Card(name, "running") for name in names[start : start + 50]]
            profile.show(*cards, base="first" if start else None)
    listed = [(each.profile_name, each.card.id) for each in admin.directory(admin.space)]
    assert sorted(listed) == sorted((owner, name) for owner in ("boss", "boss-2") for name in names)
    guests = [Profile(hub).did for _ in range(bounds.PAGE_ROWS)]
    for did in guests:
        admin.grant(admin.space, did, "guest")
    assert len({member.did for member in admin.members(admin.space)}) == len(guests) + 2
    assert [row.subject for row in admin.audit(admin.space) if row.action == "grant"] == guests


def test_a_parcel_posted_again_waits_once_at_the_end_of_the_line(admin):
    bob = admin.recruit("bob")
    for name in ("a", "b", "c", "a"):
        admin.write(bob, name, id=name)
    assert bob.bodies() == ["b", "c", "a"]


def test_large_parcels_come_a_few_at_a_time(admin):
    bob = admin.recruit("bob")
    for name in "abc":
        admin.write(bob, name * limits.BODY_BYTES, id=name)
    first = bob.collect([])
    assert ([each.id for each in first.arrivals], first.more) == (["a", "b"], True)
    second = bob.collect([each.ticket for each in first.arrivals])
    assert ([each.id for each in second.arrivals], second.more) == (["c"], False)


def test_mail_posted_at_one_process_ends_a_wait_at_another(home, postgres):
    first = Hub(home, postgres.new_database())
    second = Hub(home, first.database)
    assert second.invite is None
    second.pin = first.pin
    ann = Profile(first, first.invite, "ann")
    bob = Profile(second, ann.invite(ann.space, wire.NewInvite()), "bob")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bob.collect, [], bounds.LONG_POLL_S)
        until(lambda: waiting_links(second))
        ann.write(bob)
        assert len(waiting.result().arrivals) == 1  # a wait that runs out brings nothing
    second.kill()
    assert bob.bodies() == ["hello"]
