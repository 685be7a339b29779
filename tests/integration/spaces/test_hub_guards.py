"""What the hub must not let a caller do, tried on a hub of the tests' own."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPSConnection

import pytest

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, invites, signing, wire
from peerpost.hub import tables
from peerpost.spaces import tls
from peerpost.spaces.hub_client import HubClient, OutOfReach
from tests.rig.spaces.hubs import Hub, Profile, card, new_key, refusal
from tests.rig.waiting import until


def login(http, key, identity, did=None):
    challenge = http.post("/v1/challenges").json()["challenge"]
    signature = key.sign(signing.login_text(identity, challenge))
    return {"did": did or key.did, "hub": identity, "challenge": challenge, "signature": signature}


def test_a_member_cannot_read_or_acknowledge_anothers_mail(admin):
    bob, eve = admin.recruit("bob"), admin.recruit("eve")
    admin.write(bob, "for bob")
    (arrival,) = bob.collect([]).arrivals
    assert eve.collect([arrival.ticket]).arrivals == []
    admin.collect([arrival.ticket])
    assert bob.bodies() == ["for bob"]
    assert bob.collect([arrival.ticket]).arrivals == []


def test_a_member_cannot_send_as_another_or_replace_anothers_parcel(admin):
    bob, eve = admin.recruit("bob"), admin.recruit("eve")
    parcel = admin.parcel(bob.did)
    admin.post([parcel])
    eve.post([parcel])
    arrivals = bob.collect([]).arrivals
    assert [(each.sender, each.sender_name) for each in arrivals] == [
        (admin.did, "boss"),
        (eve.did, "eve"),
    ]


def test_a_token_cannot_be_made_or_bent(hub, admin):
    eve = admin.recruit("eve")
    genuine = eve.headers()["authorization"]
    with hub.http() as http:
        challenge = http.post("/v1/challenges").json()["challenge"]
        for token in ("", "Bearer é".encode(), genuine.replace(eve.did, admin.did), challenge):
            answer = http.get(f"/v1/spaces/{admin.space}", headers={"authorization": token})
            assert answer.json()["error"]["code"] == "not-logged-in"
        assert http.get(f"/v1/spaces/{admin.space}", headers={"authorization": genuine}).is_success


def test_a_login_works_once_on_one_hub_for_one_key(hub, admin):
    key = new_key()
    with hub.http() as http:
        good = login(http, key, hub.pin)
        assert http.post("/v1/logins", json=good).status_code == 200
        for_another_hub = login(http, key, "ab" * 32)
        for bad in (
            good,
            for_another_hub,
            for_another_hub | {"hub": hub.pin},
            login(http, key, hub.pin, did=admin.did),
        ):
            assert http.post("/v1/logins", json=bad).json()["error"]["code"] == "bad-login"


def test_of_many_who_race_for_an_invite_one_gets_in(hub, admin):
    secret = invites.parse(admin.invite(admin.space, wire.NewInvite())).secret

    def attempt(number):
        try:
            return Profile(hub).join(secret, f"racer{number}").role
        except Refused as error:
            return error.code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(attempt, range(6))) == [*["bad-invite"] * 5, "member"]


def test_an_invite_expires_and_does_not_undo_a_revocation(hub, admin):
    stale = admin.invite(admin.space, wire.NewInvite(expires_in_s=0))
    assert refusal(Profile, hub, stale, "late") == "bad-invite"
    invite = admin.invite(admin.space, wire.NewInvite())
    bob, secret = Profile(hub, invite, "bob"), invites.parse(invite).secret
    assert bob.join(secret, "bob").role == "member"  # as after an answer that was lost
    admin.revoke(admin.space, bob.did)
    assert refusal(bob.join, secret, "bob") == "bad-invite"


def test_a_removed_admin_cannot_come_back_by_its_own_invite(admin):
    second = admin.recruit("second", "admin")
    kept = invites.parse(second.invite(admin.space, wire.NewInvite("admin"))).secret
    admin.revoke(admin.space, second.did)
    assert refusal(second.join, kept, "second") == "bad-invite"


@pytest.mark.parametrize("role", ["member", "guest", "admin elsewhere"])
def test_nobody_but_an_admin_changes_a_space(hub, admin, role):
    space, elsewhere = admin.space, role == "admin elsewhere"
    eve = Profile(hub, hub.new_organization(), "eve") if elsewhere else admin.recruit("eve", role)
    assert refusal(eve.grant, space, eve.did, "admin") == "not-allowed"
    assert refusal(eve.revoke, space, admin.did) == "not-allowed"
    assert refusal(eve.invite, space, wire.NewInvite("admin")) == "not-allowed"
    assert refusal(eve.set_listed, space, False) == "not-allowed"
    assert refusal(eve.create_space, f"x{space}") == "not-allowed"
    assert refusal(eve.replace_link, space) == "not-allowed"
    assert refusal(eve.audit, space) == "not-allowed"
    assert eve.standing(space).role == (None if elsewhere else role)


def test_a_guest_cannot_publish_or_list_members(admin):
    guest = admin.recruit("guest", "guest")
    assert refusal(guest.show, card("s1")) == "not-allowed"
    assert refusal(guest.members, admin.space) == "not-allowed"


def test_a_space_keeps_an_admin(admin):
    admin.recruit("bob")
    assert refusal(admin.revoke, admin.space, admin.did) == "last-admin"
    assert refusal(admin.grant, admin.space, admin.did, "member") == "last-admin"
    assert refusal(admin.leave, admin.space) == "last-admin"


def test_an_outsider_may_only_answer_and_only_with_the_writers_pass(hub, admin):
    outsider, other = Profile(hub), admin.recruit("other")
    genuine = admin.key.pass_for(outsider.did)
    assert outsider.write(admin, shown_pass=genuine) == "not-allowed"
    for shown in (None, other.key.pass_for(outsider.did), admin.key.pass_for(other.did)):
        assert outsider.write(admin, kind="reply", shown_pass=shown) == "not-allowed"
    assert outsider.write(admin, kind="reply", shown_pass=genuine) == "stored"


def test_strangers_cannot_use_the_hub_between_them(hub):
    one, two = Profile(hub), Profile(hub)
    assert one.write(two, kind="reply", shown_pass=two.key.pass_for(one.did)) == "unknown-address"


def test_a_revocation_holds_on_an_open_connection_and_for_mail_that_waits(hub, admin):
    guest = admin.recruit("guest", "guest")
    assert guest.write(admin) == "stored"
    admin.revoke(admin.space, guest.did)
    assert guest.write(admin) == "not-allowed"
    shown = admin.key.pass_for(guest.did)
    assert guest.write(admin, kind="reply", shown_pass=shown) == "not-allowed"
    assert admin.bodies() == []


def test_no_body_or_invite_is_stored_in_the_clear(hub, admin):
    bob = admin.recruit("bob")
    secret = invites.parse(admin.invite(admin.space, wire.NewInvite())).secret
    parcel = admin.parcel(bob.did, "A" * 300)
    admin.post([parcel])
    stored = repr([hub.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables])
    assert parcel.sealed in stored
    for clear in ("A" * 30, "QUFB" * 8, "41" * 30, secret):
        assert clear not in stored


@pytest.mark.parametrize("pin", ["ab" * 32, None])
def test_a_wrong_certificate_stops_the_connection_before_any_request(hub, pin):
    def challenges():
        with hub.http() as http:
            return [line for line in http.get("/metrics").text.split("\n") if "challenge" in line]

    before = challenges()
    with HubClient(new_key(), [hub.address], pin) as client, pytest.raises(OutOfReach) as caught:
        client.collect([])
    assert caught.value.code == "wrong-certificate"
    assert challenges() == before


def test_an_oversized_request_is_refused_unread(hub, admin):
    with hub.http(headers=admin.headers()) as http:
        chunked = http.post("/v1/parcels", content=iter([b" " * 65536] * 17))
        assert (chunked.status_code, chunked.json()["error"]["code"]) == (413, "too-large")
    connection = HTTPSConnection(hub.address, context=tls.context(hub.pin), timeout=20)
    connection.putrequest("POST", "/v1/parcels")
    connection.putheader("content-length", 10**10)
    connection.endheaders()  # and no body follows
    assert b"1,048,576 bytes" in connection.getresponse().read()
    connection.close()
    too_long = replace(admin.parcel(admin.did), sealed="A" * (bounds.SEALED_CHARS + 1))
    assert refusal(admin.post, [too_long]) == "bad-request"


def test_too_many_requests_are_refused_for_that_profile_then_for_that_address(home, new_database):
    hub = Hub(home, new_database(), "--profile-rate", 1, "--address-rate", 100)
    greedy = Profile(hub, hub.invite, "greedy")
    modest = greedy.recruit("modest")

    def first_refusal(request):
        answers = (request() for _ in range(2000))
        return next(answer for answer in answers if answer.status_code != 200)

    with hub.http(headers=greedy.headers()) as http:
        answer = first_refusal(lambda: http.get(f"/v1/spaces/{greedy.space}"))
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "1")
        assert "from one profile" in answer.json()["error"]["message"]
        assert modest.standing(greedy.space).role == "member"
        answer = first_refusal(lambda: http.post("/v1/challenges"))
        assert "from one address" in answer.json()["error"]["message"]
        until(lambda: http.get(f"/v1/spaces/{greedy.space}").is_success)
