"""What callers with no login, or no role, can hold on to. The hub is the tests' own."""

from contextlib import suppress

import psutil
import pytest

from peerpost.core import limits
from peerpost.core.spaces import bounds
from tests.rig.spaces.hubs import UNLIMITED, Hub, Profile, head
from tests.rig.waiting import until


@pytest.fixture
def target(home, new_database):
    hub = Hub(home, new_database(), *UNLIMITED)
    hub.admin = Profile(hub, hub.invite, "ann")
    with hub.sockets:
        yield hub
    assert "Traceback" not in hub.output()


def held_from(hub, source):
    connections = psutil.Process(hub.process.pid).net_connections()
    return sum(bool(each.raddr) and each.raddr.ip == source for each in connections)


def test_callers_with_no_login_are_refused_unread_and_have_few_places_for_a_short_time(target):
    for path, status in (("/v1/parcels", b"401"), ("/v1/joins", b"401"), ("/v1/logins", b"413")):
        assert status in target.connect(head(path, bounds.REQUEST_BYTES)).recv(20)

    bystander = target.connect(b"GET /healthz HTTP/1.1\r\n", source="127.0.0.3")
    for _ in range(bounds.ANONYMOUS_CONNECTIONS + 50):
        last = target.connect()
    for half in (b"POST /v1/parcels HTTP/1.1\r\nhost:", head("/v1/logins", 100) + b"{"):
        last = target.connect(half)
    assert held_from(target, "127.0.0.2") <= bounds.ANONYMOUS_CONNECTIONS
    bystander.sendall(b"host: hub\r\n\r\n")
    assert b"200" in bystander.recv(20)
    assert target.admin.recruit("bob").write(target.admin) == "stored"

    with suppress(OSError):
        assert last.recv(20) == b""
    until(lambda: held_from(target, "127.0.0.2") == 0, 2 * bounds.ANONYMOUS_S)


def test_a_login_with_no_role_buys_little_more(target):
    def stranger():
        return Profile(target).headers()["authorization"].removeprefix("Bearer ")

    room = bounds.UNDER_WAY_BYTES // bounds.REQUEST_BYTES
    for _ in range(room):  # under several keys
        target.connect(head("/v1/parcels", bounds.REQUEST_BYTES, stranger()))
    token = stranger()
    assert b"429" in target.connect(head("/v1/parcels", bounds.REQUEST_BYTES, token)).recv(20)

    for _ in range(bounds.STRANGER_CONNECTIONS + 20):
        target.connect(head("/v1/lookups/id", 2, token) + b"{}").recv(20)
    assert held_from(target, "127.0.0.2") <= bounds.STRANGER_CONNECTIONS
    bob = target.admin.recruit("bob")
    assert bob.write(target.admin, "x" * limits.BODY_BYTES) == "stored"
