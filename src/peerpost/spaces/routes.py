"""The way to a hub: through which proxy, and trusting which certificate authorities.

Both come from the environment, which a client can strip from the processes that it starts. So the
way that worked is remembered, for processes whose own environment says nothing.
"""

import ipaddress
import json
import os
import urllib.request
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

from peerpost.core.spaces import bounds
from peerpost.spaces import tls

DIRECT = ""
_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class NetworkPath(NamedTuple):
    proxy: str  # a URL, or DIRECT
    authorities: tuple[str, ...]  # files and folders, beside the system's own

    @property
    def described(self) -> str:
        """The proxy in words, without its password."""
        scheme, _, rest = self.proxy.partition("://")
        return f"through the proxy {scheme}://{rest.rpartition('@')[2]}"


def to_try(address: str, remembered: str | None) -> list[NetworkPath]:
    """The ways to the hub at HOST:PORT, the likeliest first."""
    proxies, authorities = json.loads(remembered or "[[], []]")
    named = [os.path.abspath(p) for name in _AUTHORITY_VARIABLES if (p := os.environ.get(name))]
    chosen = _from_environment(address)
    proxies = dict.fromkeys([*proxies, DIRECT]) if chosen is None else [chosen]
    return [NetworkPath(proxy, tuple(named or authorities)) for proxy in proxies]


def remembering(route: NetworkPath, remembered: str | None) -> str:
    """What to remember once a route has worked. The last proxy stays, since a laptop moves."""
    earlier, _ = json.loads(remembered or "[[], []]")
    proxies = [route.proxy] if route.proxy else [DIRECT, *filter(None, earlier)]
    return json.dumps([proxies, route.authorities])


def _from_environment(address: str) -> str | None:
    """The proxy that the environment names for the address, DIRECT, or None if it is silent."""
    host = address.rpartition(":")[0].strip("[]")
    settings = urllib.request.getproxies()
    proxy = settings.get("https") or settings.get("all")
    # Neither urllib nor httpx reads networks such as 10.0.0.0/8, or [::1].
    networks = ["127.0.0.0/8", "::1", *settings.get("no", "").split(",")]
    is_near = host == "localhost" or any(_is_in(host, each.strip(" []")) for each in networks)
    if is_near or urllib.request.proxy_bypass(address):
        return DIRECT
    if proxy is None:
        return None
    # GNOME writes socks:// for SOCKS 5.
    return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    return False


def transport(route: NetworkPath, pin: str | None) -> httpx.HTTPTransport:
    """Raises httpx.ProxyError for a proxy that cannot be used."""
    limits = httpx.Limits(keepalive_expiry=2 * bounds.HEARTBEAT_S)
    proxy_tls = tls.context(None, route.authorities) if route.proxy.startswith("https:") else None
    try:
        proxy = httpx.Proxy(route.proxy, ssl_context=proxy_tls) if route.proxy else None
    except (ValueError, httpx.InvalidURL):
        raise httpx.ProxyError("it is no URL that starts with http, https or socks5") from None
    return httpx.HTTPTransport(tls.context(pin, route.authorities), limits=limits, proxy=proxy)


def watch_socks_greeting(event: str, facts: dict[str, Any]) -> None:
    """A `trace` for httpx, which gives a SOCKS greeting no time limit and no error of its own."""
    if event == "socks.setup_socks5_connection.started":
        read = facts["stream"].read
        facts["stream"].read = lambda max_bytes: read(max_bytes, bounds.CONNECT_S)
    elif event == "socks.setup_socks5_connection.failed":
        raise httpx.ProxyError(f"SOCKS 5 failed: {facts['exception']}")
