"""`peerpost hub serve`, as its operator meets it."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, invites, wire
from peerpost.hub import certificates
from peerpost.spaces import tls
from peerpost.spaces.hub_client import HubClient, OutOfReach
from tests.rig.home import PEERPOST
from tests.rig.postgres import free_port
from tests.rig.spaces.hubs import Hub, Profile, new_key
from tests.rig.spaces.relay import Relay
from tests.rig.waiting import until


def lines_for_joining(hub):
    return [invites.parse(line) for line in re.findall(r"peerpost://\S+", hub.output())]


@pytest.fixture
def trusted_certificate(home, monkeypatch):
    path = home.base / "localhost.pem"
    path.write_text(certificates.self_signed("localhost"))
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    return path


def join_without_a_pin(invite):
    address, _, pin, secret = invites.parse(invite)
    assert pin is None
    with HubClient(new_key(), [address], None) as client:
        return client.join(secret, "ann").role


@pytest.mark.slow
def test_a_plain_start_is_private_and_prints_a_working_admin_invite(home):
    process = home.spawn(PEERPOST, "hub", "serve", "--listen", ":0", stdout=subprocess.PIPE)
    line = next(line for line in process.stdout if line.startswith(b"peerpost://"))
    invite = invites.parse(line.decode())
    assert invite.address.startswith("127.0.0.1:")
    with HubClient(new_key(), [invite.address], invite.pin) as client:
        assert client.join(invite.secret, "ann") == wire.Standing("main.home", "admin")
    assert (home.state / "hub/hub.db").stat().st_mode & 0o777 == 0o600
    assert "Another hub is serving" in home.text("hub", "serve", "--listen", ":0", status=1)


@pytest.mark.slow
def test_only_a_new_space_or_the_flag_prints_an_invite(own_hub):
    assert len(lines_for_joining(own_hub)) == 1
    own_hub.flags = ()
    own_hub.restart()
    assert lines_for_joining(own_hub) == []
    for flags, space in (
        (["--admin-invite"], "platform.northwind"),
        (["--org=acme"], "main.acme"),
    ):
        own_hub.restart(*flags)
        (invite,) = lines_for_joining(own_hub)
        assert Profile(own_hub, str(invite), "ann").standing(space).role == "admin"


def test_processes_that_start_together_make_one_hub(home, postgres):
    database = postgres.new_database()
    with ThreadPoolExecutor() as pool:
        hubs = list(pool.map(lambda _: Hub(home, database), range(3)))
    (first,) = [hub for hub in hubs if hub.invite]
    for hub in hubs:
        hub.pin = first.pin
        with hub.http() as http:
            assert http.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--listen", "8470"], 2, "HOST:PORT"),
        (["--org", "North Wind"], 2, "is no name"),
        (["--url", "http://hub.example"], 2, "https://HOST"),
        (["--database", "mysql://x"], 2, "PostgreSQL URL"),
        (["--database", "postgresql://u:hunter2@127.0.0.1:1/x"], 1, "Check that it runs"),
        (["--tls-cert", "missing.pem", "--url", "localhost"], 1, "PEM chain"),
    ],
)
def test_a_bad_flag_is_explained_and_no_invite_is_spent(home, flags, status, words):
    said = home.text("hub", "serve", "--listen", ":0", *flags, status=status)
    assert words in said
    assert "peerpost://" not in said
    assert "hunter2" not in said


def test_a_taken_port_is_explained_before_any_data_is_made(home, hub):
    assert "another --listen" in home.text("hub", "serve", "--listen", hub.address, status=1)
    assert not (home.state / "hub").exists()


def test_an_ordinary_certificate_needs_no_pin(home, trusted_certificate):
    port = free_port()
    hub = Hub(home, None, "--tls-cert", trusted_certificate, f"--url=localhost:{port}", port=port)
    assert join_without_a_pin(hub.invite) == "admin"


def test_behind_a_proxy_the_login_names_the_proxy_and_rates_follow_the_caller(
    home, trusted_certificate
):
    port, outer_tls = free_port(), certificates.context_from_files(trusted_certificate, None)
    inner_tls = tls.context("")
    with Relay(port, outer_tls, inner_tls) as proxy:
        url = f"https://localhost:{proxy.port}"
        hub = Hub(home, None, "--proxy=127.0.0.1", "--url", url, "--address-rate=1", port=port)
        ((pem,),) = hub.sql("SELECT value FROM secrets WHERE name = 'certificate'")
        hub.pin = inner_tls.pin = certificates.pin_of(pem)
        assert join_without_a_pin(hub.invite) == "admin"
    with hub.http() as http:
        statuses = [
            http.post("/v1/challenges", headers={"x-forwarded-for": caller}).status_code
            for caller in [*["192.0.2.1"] * 5, "192.0.2.2"]
        ]
    assert statuses[-2:] == [429, 200]


@pytest.mark.slow
def test_a_new_certificate_shuts_out_the_old_pin_and_keeps_the_roles(own_hub):
    ann = Profile(own_hub, own_hub.invite, "ann")
    own_hub.restart("--new-certificate")
    with pytest.raises(OutOfReach, match=r"wrong certificate.*--replace"):
        ann.standing(ann.space)
    (link,) = lines_for_joining(own_hub)
    own_hub.pin = link.pin
    assert Profile(own_hub, contact=link.secret).standing(ann.space).may_list
    assert Profile(own_hub, key=ann.key).standing(ann.space).role == "admin"


@pytest.mark.slow
def test_suspending_stops_all_but_admins_until_they_are_granted_again(own_hub):
    ann = Profile(own_hub, own_hub.invite, "ann")
    bob, unused = ann.recruit("bob"), ann.invite(ann.space, wire.NewInvite())
    own_hub.restart("--suspend-roles")
    assert (bob.write(ann), ann.write(bob)) == ("suspended", "suspended")
    assert {each.name: each.suspended for each in ann.members(ann.space)} == {
        "ann": False,
        "bob": True,
    }
    with pytest.raises(Refused, match="invite is used"):
        Profile(own_hub, unused, "carol")
    ann.grant(ann.space, bob.did, "member")
    assert bob.write(ann) == "stored"


def test_health_follows_the_database(home, postgres):
    hub = Hub(home, postgres.new_database())
    with hub.http() as http:
        postgres.kill()
        try:
            answer = http.get("/healthz")
        finally:
            postgres.start()
        assert (answer.status_code, "postgres" in answer.text) == (503, False)
        assert http.get("/healthz").status_code == 200
        assert 'peerpost_requests_total{route="health",status="503"} 1' in http.get("/metrics").text


def test_a_stop_answers_the_requests_that_wait(own_hub):
    ann = Profile(own_hub, own_hub.invite, "ann")
    with ThreadPoolExecutor() as pool, own_hub.http() as http:
        waiting = pool.submit(ann.collect, [], bounds.LONG_POLL_S)
        until(lambda: "peerpost_waiting_links 1.0" in http.get("/metrics").text)
        own_hub.process.send_signal(signal.SIGTERM)
        assert waiting.result().arrivals == []
    own_hub.process.wait(30)
    assert "Traceback" not in own_hub.output()
