"""Reaching a hub through a proxy, or saying why not."""

import socket

import pytest

from peerpost.core.spaces import invites
from peerpost.hub import certificates
from peerpost.spaces import routes
from peerpost.spaces.hub_client import HubClient, OutOfReach
from tests.rig.postgres import free_port
from tests.rig.scripts import notes, query, seen
from tests.rig.spaces.hubs import Hub, new_key
from tests.rig.spaces.proxies import HUB_NAME, Proxy
from tests.rig.waiting import until


def port_of(hub):
    return int(hub.address.partition(":")[2])


def collect(hub, pin=None):
    with HubClient(new_key(), [f"{HUB_NAME}:{port_of(hub)}"], pin or hub.pin) as client:
        return client.collect([])


def certificate(home, name):
    path = home.base / f"{name}.pem"
    path.write_text(certificates.self_signed(name))
    return path


@pytest.mark.parametrize(
    "setting",
    [
        "HTTPS_PROXY=http://me:secret@localhost:{}",
        "https_proxy=localhost:{}",
        "HTTPS_PROXY=https://localhost:{}",
        "ALL_PROXY=socks5://localhost:{}",
        "ALL_PROXY=socks5h://localhost:{}",
        "all_proxy=socks://localhost:{}/",
    ],
)
def test_each_kind_of_proxy_carries_a_call_and_the_pin_holds(home, any_hub, monkeypatch, setting):
    pem = certificate(home, "localhost")
    tls = certificates.context_from_files(pem, None) if "https://" in setting else None
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    monkeypatch.setenv("NO_PROXY", "localhost, [::1],::1,fd00::/8,*.corp,10.0.0.0/8,")
    with Proxy(port_of(any_hub), tls) as proxy:
        monkeypatch.setenv(*setting.format(proxy.port).split("="))
        assert collect(any_hub).arrivals == []
        assert proxy.asked_for == [HUB_NAME]
        with pytest.raises(OutOfReach, match="wrong certificate"):
            collect(any_hub, "ab" * 32)


@pytest.mark.parametrize(
    ("host", "exception"),
    [
        ("hub.corp", ".corp"),
        ("hub.corp", "a, hub.corp:8470"),
        ("hub.corp", "*"),
        ("10.1.2.3", "10.0.0.0/8"),
        ("[fd00::1]", "[fd00::1]"),
        ("[fd00::1]", "fd00::/8"),
        ("[::1]", "other"),
    ],
)
def test_an_exception_goes_around_the_proxy(monkeypatch, host, exception):
    monkeypatch.setenv("HTTPS_PROXY", "http://localhost:1")
    monkeypatch.setenv("NO_PROXY", exception)
    assert [route.proxy for route in routes.to_try(f"{host}:8470", None)] == [routes.DIRECT]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://me:hunter2@127.0.0.1:{closed}", "refused"),
        ("socks5://127.0.0.1:{silent}", "timed out"),
        ("socks5://{hub}", "SOCKS 5 failed"),
        ("socks4://me:hunter2@127.0.0.1:{closed}", "socks5"),
        ("http://me:hunter2@127.0.0.1:port", "no URL"),
    ],
)
def test_a_proxy_that_fails_is_named_without_its_password(any_hub, monkeypatch, url, words):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        places = {"closed": free_port(), "silent": silent.getsockname()[1], "hub": any_hub.address}
        monkeypatch.setenv("ALL_PROXY", url.format(**places))
        with pytest.raises(OutOfReach, match=f"through the proxy .*{words}.*ALL_PROXY") as caught:
            collect(any_hub)
    assert "hunter2" not in caught.value.message


@pytest.mark.slow
def test_a_link_with_no_variables_goes_the_way_that_a_terminal_went(home, machines):
    """Codex starts its MCP servers, and so the link, with neither proxy nor authorities."""
    port, pem = free_port(), certificate(home, HUB_NAME)
    hub = Hub(home, None, "--tls-cert", pem, f"--url={HUB_NAME}:{port}", port=port)
    assert invites.parse(hub.invite).pin is None
    laptop, desk = machines.new(), machines.new()

    def terminal(proxy):
        return {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.port}", "SSL_CERT_FILE": str(pem)}

    with Proxy(port) as lasting:
        laptop.env |= terminal(lasting)
        laptop.join("laptop", hub.invite)
        laptop.open("ann")
        with Proxy(port) as first:
            desk.json("profile", "desk")
            desk.json("space", "join", laptop.invite(), env=terminal(first))
            until(desk.link_pid)
            desk.kill_link()
            sent = desk.send("ann.laptop", "with no variables")["id"]
            laptop.read("ann")
            seen(desk, sent)

        stuck = desk.send("ann.laptop", "after the proxy has moved")
        assert f"proxy http://127.0.0.1:{first.port}" in notes(stuck)["hub-unreachable"]
        until(lambda: query(desk, "SELECT trouble FROM hubs") != [(None,)])
        assert "its hub answers" in desk.run("doctor", env=terminal(lasting)).stdout
        assert laptop.read("ann")[0]["id"] == stuck["id"]
