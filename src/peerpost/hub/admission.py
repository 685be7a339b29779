"""What every request passes first: its address's rate limit, and the limits on its size and time.

Rates are counted in each process's memory, so that a refusal costs no trip to the database.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused
from peerpost.core.spaces import bounds, shapes, wire
from peerpost.core.text import one_line
from peerpost.hub import access
from peerpost.hub.connections import Connection, Connections
from peerpost.hub.database import Database
from peerpost.hub.logins import Logins, not_logged_in
from peerpost.hub.metrics import Metrics

_REMEMBERED_CALLERS = 100_000
_OPEN_PATHS = ("/v1/challenges", "/v1/logins")
_COSTLY_PATHS = (*_OPEN_PATHS, "/v1/joins")
STATUSES = {
    "bad-login": 401,
    "not-logged-in": 401,
    "bad-invite": 403,
    "not-allowed": 403,
    "unknown-address": 404,
    "unknown-space": 404,
    "too-slow": 408,
    "last-admin": 409,
    "name-held": 409,
    "profile-copied": 409,
    "quota": 409,
    "stale-revision": 409,
    "too-large": 413,
    "bad-request": 422,
    "rate-limited": 429,
    "unavailable": 503,
}


def answer(value: object, status: int = 200) -> Response:
    return Response(shapes.encode(value), status, media_type="application/json")


def failure(error: PeerpostError, status: int | None = None) -> Response:
    fault = wire.Fault(error.code, one_line(error.message, wire.LINE_CHARS))
    response = answer(wire.Failure(fault), status or STATUSES[error.code])
    if error.code == "rate-limited":
        response.headers["retry-after"] = "1"
    return response


class RateLimit:
    """A token bucket for each caller."""

    def __init__(self, per_s: float, what: str) -> None:
        self._per_s, self._what = per_s, what
        self._burst = max(per_s * bounds.BURST_S, 3 * bounds.ANONYMOUS_REQUEST_COST)
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def charge(self, caller: str, cost: float = 1) -> None:
        now = time.monotonic()
        left, then = self._buckets.pop(caller, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._per_s)
        self._buckets[caller] = (left - cost if left >= cost else left, now)
        if len(self._buckets) > _REMEMBERED_CALLERS:
            self._buckets.popitem(last=False)
        if left < cost:
            raise Refused(
                "rate-limited",
                f"The hub takes {self._per_s:g} requests a second from one {self._what}, and got "
                "more. Wait a second and try again.",
            )


class Admission:
    def __init__(
        self,
        app: ASGIApp,
        limit: RateLimit,
        metrics: Metrics,
        logins: Logins,
        database: Database,
        connections: Connections,
    ) -> None:
        self._app, self._limit, self._metrics = app, limit, metrics
        self._logins, self._database, self._connections = logins, database, connections
        self._under_way: Counter[str | None] = Counter()  # bytes, by profile; None is all strangers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started_at, connection = time.monotonic(), scope["state"]["connection"]

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")
                self._metrics.answered(route, message["status"], time.monotonic() - started_at)
            await send(message)

        with ExitStack() as held:
            try:
                unread = [await self._admit(scope, receive, connection, held)]
            except Refused as refusal:
                # It may hold a part of a body, so it gets the fewest places and the least time.
                self._connections.place(connection, "anonymous")
                connection.allow(bounds.ANONYMOUS_S)
                return await failure(refusal)(scope, receive, counted)

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            connection.allow(bounds.KEEP_ALIVE_S)
            await self._app(scope, replay, counted)
        connection.allow(bounds.KEEP_ALIVE_S if connection.did else bounds.ANONYMOUS_S)
        return None

    async def _admit(
        self, scope: Scope, receive: Receive, connection: Connection, held: ExitStack
    ) -> Message:
        """The request's whole body. What can be refused by its head is refused unread."""
        cost = bounds.ANONYMOUS_REQUEST_COST if scope["path"] in _COSTLY_PATHS else 1
        self._limit.charge((scope.get("client") or ("",))[0], cost)
        headers = Headers(scope=scope)
        is_chunked = "transfer-encoding" in headers
        size = bounds.REQUEST_BYTES if is_chunked else int(headers.get("content-length", 0))
        if size > bounds.REQUEST_BYTES:
            raise _too_large(bounds.REQUEST_BYTES)
        did = scope["state"]["did"] = self._logins.caller(headers.get("authorization", ""))
        await self._place(connection, did)
        if did is None:
            if scope["path"].startswith("/v1/") and scope["path"] not in _OPEN_PATHS and size:
                raise not_logged_in()
            if size > bounds.SMALL_REQUEST_BYTES and not is_chunked:
                raise _too_large(bounds.SMALL_REQUEST_BYTES)
            return await _whole_body(receive, bounds.SMALL_REQUEST_BYTES)
        if size > bounds.SMALL_REQUEST_BYTES:
            held.enter_context(self._room(did if connection.kind == "known" else None, size))
        connection.allow(bounds.KEEP_ALIVE_S)
        return await _whole_body(receive, bounds.REQUEST_BYTES)

    async def _place(self, connection: Connection, did: str | None) -> None:
        if did is None:
            self._connections.place(connection, "anonymous")
        elif (connection.did, connection.kind) != (did, "known"):
            with suppress(EnvironmentFault):  # the route says so, if it needs the database
                is_known = await self._database.run_loosely(lambda db: access.has_a_role(db, did))
                self._connections.place(connection, "known" if is_known else "stranger")
        connection.did = did

    @contextmanager
    def _room(self, caller: str | None, size: int) -> Iterator[None]:
        if self._under_way[caller] + size > bounds.UNDER_WAY_BYTES:
            raise Refused(
                "rate-limited",
                "Too many large requests are under way. Wait a second and try again.",
            )
        self._under_way[caller] += size
        try:
            yield
        finally:
            self._under_way -= Counter({caller: size})  # this also drops a count of zero


async def _whole_body(receive: Receive, most_bytes: int) -> Message:
    body = bytearray()
    try:
        async with asyncio.timeout(bounds.REQUEST_READ_S):
            while len(body) <= most_bytes:
                message = await receive()
                if message["type"] != "http.request":
                    return message
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= most_bytes:
                    return {"type": "http.request", "body": bytes(body)}
    except TimeoutError:
        raise Refused(
            "too-slow", f"A request must arrive within {bounds.REQUEST_READ_S} s. Send it again."
        ) from None
    raise _too_large(most_bytes)


def _too_large(most_bytes: int) -> Refused:
    return Refused("too-large", f"This request can have {most_bytes:,} bytes. Send it in parts.")
