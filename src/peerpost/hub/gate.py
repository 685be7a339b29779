"""What every request passes first: the rate limit of its address, and the limit on its size.

Rates are counted in each process's memory, so that a refusal costs no trip to the database.
"""

import asyncio
import time
from collections import OrderedDict

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import bounds, shapes, wire
from peerpost.core.text import one_line
from peerpost.hub.metrics import Metrics

_REMEMBERED_CALLERS = 100_000
_ANONYMOUS_PATHS = ("/v1/challenges", "/v1/logins", "/v1/joins")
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


class Gate:
    def __init__(self, app: ASGIApp, limit: RateLimit, metrics: Metrics) -> None:
        self._app, self._limit, self._metrics = app, limit, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started_at = time.monotonic()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")
                self._metrics.answered(route, message["status"], time.monotonic() - started_at)
            await send(message)

        try:
            cost = bounds.ANONYMOUS_REQUEST_COST if scope["path"] in _ANONYMOUS_PATHS else 1
            self._limit.charge((scope.get("client") or ("",))[0], cost)
            unread = [await _whole_body(scope, receive)]
        except Refused as refusal:
            return await failure(refusal)(scope, receive, counted)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, counted)


async def _whole_body(scope: Scope, receive: Receive) -> Message:
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    body = bytearray()
    try:
        async with asyncio.timeout(bounds.REQUEST_READ_S):
            while max(declared, len(body)) <= bounds.REQUEST_BYTES:
                message = await receive()
                if message["type"] != "http.request":
                    return message
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= bounds.REQUEST_BYTES:
                    return {"type": "http.request", "body": bytes(body)}
    except TimeoutError:
        raise Refused(
            "too-slow", f"A request must arrive within {bounds.REQUEST_READ_S} s. Send it again."
        ) from None
    raise Refused(
        "too-large", f"A request can have {bounds.REQUEST_BYTES:,} bytes. Send it in parts."
    )
