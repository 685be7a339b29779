"""The calls to one hub. It logs in when it must, and moves on to the next route or address.

An instance is for one thread. What a hub answers is checked like any other stranger's input.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import httpx

from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused
from peerpost.core.spaces import bounds, invites, shapes, signing, wire
from peerpost.core.text import one_line
from peerpost.core.version import VERSION
from peerpost.spaces import routes, tls
from peerpost.spaces.keys import Key

Answer = TypeVar("Answer")
Page = TypeVar("Page", wire.Directory, wire.Members, wire.Audit)
_CHECK_NETWORK = "Check the network, or ask its operator."
_CHECK_PROXY = "Check the proxy, and HTTPS_PROXY, ALL_PROXY and NO_PROXY."
_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": f"peerpost/{VERSION}",
}


@lru_cache(maxsize=64)
def _url(address: str, path: str) -> httpx.URL:
    """The URL of a route. It is cached, since parsing it would cost a fifth of each call."""
    return httpx.URL(f"https://{address}/v1/{path}")


class OutOfReach(EnvironmentFault):
    """The hub gave no usable answer. Whether the request took effect is not known."""


Transports = dict[routes.NetworkPath, httpx.HTTPTransport]


class HubState(NamedTuple):
    """What a client knows of its hub between calls."""

    contacts: str | None = None  # the secrets of the hub's contact links, between spaces
    mark: str | None = None  # the hub's latest change to roles, which shows up a restore
    route: str | None = None  # the proxy and the certificate authorities that last worked


class HubStateCache:
    """Keeps that for one client only."""

    def __init__(self, known: HubState) -> None:
        self._known = known

    def read(self) -> HubState:
        return self._known

    def write(self, before: HubState, now: HubState) -> None:
        self._known = now


class HubClient:
    def __init__(
        self,
        key: Key,
        addresses: Sequence[str],
        pin: str | None,
        token: str | None = None,
        timeout_s: float = bounds.ANSWER_S,
        state: HubStateCache | None = None,
        transports: Transports | None = None,
    ) -> None:
        self.addresses = list(addresses)  # the first is the one in use
        self._key, self._pin, self._timeout_s = key, pin, timeout_s
        self.token = token  # from the address in use
        self.interruptions = 0  # each may have been a restart, or a restore
        self.state = state or HubStateCache(HubState())
        self._route: routes.NetworkPath | None = None  # the one that has just worked
        self._noted: routes.NetworkPath | None = None
        self._transports = {} if transports is None else transports

    def __enter__(self) -> "HubClient":
        return self

    def __exit__(self, *_: object) -> None:
        for transport in self._transports.values():
            transport.close()

    def join(self, secret: str, name: str, *, keeps_home: bool = False) -> wire.Standing:
        return self._call("POST", "joins", wire.Standing, wire.Join(secret, name, keeps_home))

    def leave(self, space: str) -> None:
        self._call("POST", f"spaces/{space}/departures", wire.Done)

    def standing(self, space: str) -> wire.Standing:
        return self._call("GET", f"spaces/{space}", wire.Standing)

    def replace_link(self, space: str) -> wire.Standing:
        return self._call("POST", f"spaces/{space}/links", wire.Standing)

    def create_space(self, space: str) -> None:
        self._call("POST", "spaces", wire.Standing, wire.NewSpace(space))

    def set_listed(self, space: str, listed: bool) -> None:
        self._call("PUT", f"spaces/{space}/visibility", wire.Done, wire.Visibility(listed))

    def invite(self, space: str, terms: wire.NewInvite) -> str:
        return self._call("POST", f"spaces/{space}/invites", wire.Invited, terms).invite

    def grant(self, space: str, did: str, role: wire.Role) -> None:
        self._call("PUT", f"spaces/{space}/roles/{did}", wire.Done, wire.Grant(role))

    def revoke(self, space: str, did: str) -> None:
        self._call("DELETE", f"spaces/{space}/roles/{did}", wire.Done)

    def members(self, space: str) -> list[wire.Member]:
        pages = self._pages(f"spaces/{space}/roles", wire.Members)
        return [member for page in pages for member in page.members]

    def audit(self, space: str) -> list[wire.AuditRow]:
        pages = self._pages(f"spaces/{space}/audit", wire.Audit)
        return [row for page in pages for row in page.rows]

    def directory(self, space: str, *, stopped: bool = False) -> list[wire.Listing]:
        pages = self.directory_pages(space, stopped=stopped)
        return [listing for page in pages for listing in page.listings]

    def directory_pages(self, space: str, *, stopped: bool = False) -> Iterator[wire.Directory]:
        return self._pages(f"spaces/{space}/directory", wire.Directory, stopped=stopped)

    def publish(self, presence: wire.Presence) -> wire.Registered:
        return self._call("PUT", "presence", wire.Registered, presence)

    def find(self, lookup: wire.NameLookup | wire.IdLookup) -> wire.Found:
        by = "name" if isinstance(lookup, wire.NameLookup) else "id"
        return self._call("POST", f"lookups/{by}", wire.Found, lookup)

    def post(self, parcels: list[wire.Parcel]) -> Sequence[str]:
        outcomes = self._call("POST", "parcels", wire.Posted, wire.Post(parcels)).outcomes
        if len(outcomes) != len(parcels):
            raise self._out_of_reach("it did not answer for each parcel")
        return outcomes

    def collect(
        self, acknowledge: list[str], wait_s: float = 0, turn: wire.Turn | None = None
    ) -> wire.Collected:
        request = wire.Collect(acknowledge, wait_s, turn)
        return self._call("POST", "collections", wire.Collected, request, wait_s=wait_s)

    def _pages(self, path: str, shape: type[Page], **query: Any) -> Iterator[Page]:
        after = ""
        for _ in range(bounds.DIRECTORY_ROWS // bounds.PAGE_ROWS):
            page = self._call("GET", path, shape, query=query | {"after": after})
            yield page
            if page.next is None:
                return
            after = page.next
        raise EnvironmentFault(
            "too-large",
            f"The hub's list has over {bounds.DIRECTORY_ROWS:,} rows, more than peerpost reads. "
            "Ask its operator to split the Space.",
        )

    def _call(
        self, method: str, path: str, shape: type[Answer], body: object = None, **options: Any
    ) -> Answer:
        failures, request = [], partial(self._request, method, path, shape, body, **options)
        for address in self.addresses[:]:
            working = [self._route] if self._route else []
            for route in working or routes.to_try(address, self.state.read().route):
                self._route = route
                try:
                    return self._logged_in(request)
                except OutOfReach as failure:
                    if failure.code == "rate-limited":
                        raise
                    failures.append(failure)
                    self.interruptions += 1
            # A token is never shown to another address than the one that gave it.
            self.addresses.append(self.addresses.pop(0))
            self.token = self._route = None
        raise next((each for each in failures if each.code == "wrong-certificate"), failures[0])

    def _logged_in(self, request: Callable[[], Answer]) -> Answer:
        if self.token:
            try:
                return request()
            except Refused as refusal:
                if refusal.code != "not-logged-in":
                    raise
        self._log_in()
        return request()

    def _log_in(self) -> None:
        self.token = None
        identity = invites.hub_identity(self.addresses[0], self._pin)
        challenge = self._request("POST", "challenges", wire.Challenge, None).challenge
        signature = self._key.sign(signing.login_text(identity, challenge))
        login = wire.Login(self._key.did, identity, challenge, signature)
        granted = self._request("POST", "logins", wire.Token, login)
        self.token = granted.token
        known = [self.addresses[0], *granted.addresses, *self.addresses]
        self.addresses = list(dict.fromkeys(known))[: bounds.HUB_ADDRESSES]

    def _request(
        self,
        method: str,
        path: str,
        shape: type[Answer],
        body: object,
        query: dict[str, Any] | None = None,
        wait_s: float = 0,
    ) -> Answer:
        route = self._route
        assert route
        timeout = httpx.Timeout(self._timeout_s + wait_s, connect=bounds.CONNECT_S)
        known = self.state.read()
        shown = {
            "authorization": self.token and f"Bearer {self.token}",
            wire.CONTACTS_HEADER: known.contacts,
            wire.MARK_HEADER: known.mark,
        }
        try:
            request = httpx.Request(
                method,
                _url(self.addresses[0], path),
                params=query,
                content=None if body is None else shapes.encode(body),
                headers=_HEADERS | {name: value for name, value in shown.items() if value},
                extensions={"timeout": timeout.as_dict()}
                | ({"trace": routes.watch_socks_greeting} if route.proxy else {}),
            )
            if route not in self._transports:
                self._transports[route] = routes.transport(route, self._pin)
            with closing(self._transports[route].handle_request(request)) as response:
                data = bytearray()
                for chunk in response.iter_raw():
                    data += chunk
                    if len(data) > bounds.RESPONSE_BYTES:
                        raise self._out_of_reach("its answer has no end")
            if not response.is_success:
                raise self._explained(response.status_code, bytes(data))
            self._remember(known, route, response.headers.get(wire.MARK_HEADER, ""))
            return shapes.decode(shape, bytes(data))
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            if rejected := tls.rejection(error):
                raise self._wrong_certificate(rejected.strerror) from None
            raise self._not_connected(route, str(error) or type(error).__name__) from None
        except shapes.Malformed as error:
            raise self._out_of_reach(f"its answer is not understood: {error}") from None

    def _remember(self, known: HubState, route: routes.NetworkPath, mark: str) -> None:
        now = known._replace(
            mark=mark if re.fullmatch("[0-9a-f.]{1,200}", mark) else known.mark,
            # Once, or two processes with different proxies would keep replacing each other's.
            route=known.route if route == self._noted else routes.remembering(route, known.route),
        )
        self._noted = route
        if now != known:
            self.state.write(known, now)

    def _explained(self, status: int, data: bytes) -> PeerpostError:
        try:
            fault = shapes.decode(wire.Failure, data).error
        except shapes.Malformed:
            return self._out_of_reach(f"HTTP status {status}")
        message = one_line(fault.message, wire.LINE_CHARS)
        if status == httpx.codes.TOO_MANY_REQUESTS:
            return OutOfReach("rate-limited", message)
        return self._out_of_reach(message) if status >= 500 else Refused(fault.code, message)

    def _out_of_reach(self, cause: str, way: str = "", remedy: str = _CHECK_NETWORK) -> OutOfReach:
        fault = f"is out of reach{way} ({one_line(cause).rstrip('.')})"
        return OutOfReach("hub-unreachable", f"The hub at {self.addresses[0]} {fault}. {remedy}")

    def _not_connected(self, route: routes.NetworkPath, cause: str) -> OutOfReach:
        way, check = (f" {route.described}", _CHECK_PROXY) if route.proxy else ("", _CHECK_NETWORK)
        remedy = f"{check} To use another proxy, run `peerpost doctor` in a terminal that sets it."
        return self._out_of_reach(cause, way, remedy)

    def _wrong_certificate(self, cause: str | None) -> OutOfReach:
        return OutOfReach(
            "wrong-certificate",
            f"The hub at {self.addresses[0]} shows the wrong certificate ({cause}), so nothing was "
            "sent to it. If its operator changed it, get a new contact link and run "
            "`peerpost space add LINK --replace`.",
        )
