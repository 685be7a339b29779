"""The hub's routes. Each finds out who calls, does one piece of work in the database, and answers.

Answers are encoded directly: they are made here, so checking them again would only cost time.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.core.spaces import wire
from peerpost.core.spaces.invites import Invite
from peerpost.core.spaces.shapes import matching
from peerpost.hub import access, directory, mail, membership, turns
from peerpost.hub.bells import Bells
from peerpost.hub.connections import Connections
from peerpost.hub.database import Database
from peerpost.hub.gate import STATUSES, Gate, RateLimit, answer, failure
from peerpost.hub.history import History
from peerpost.hub.logins import Logins, not_logged_in
from peerpost.hub.metrics import Metrics

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hub:
    database: Database
    history: History
    connections: Connections
    logins: Logins
    bells: Bells
    metrics: Metrics
    profile_limit: RateLimit
    address_limit: RateLimit
    address: str
    pin: str | None


@dataclass(frozen=True)
class _Call:
    hub: Hub
    did: str
    contacts: list[str]  # the secrets of the contact links that it shows

    async def run(self, work: Any, *arguments: Any) -> Any:
        """For work that leaves no audit row."""
        return await self.hub.database.run(work, self.did, *arguments)

    async def change(self, work: Any, *arguments: Any) -> Any:
        """The change is in the journal before its caller hears that it was made."""
        result = await self.run(work, *arguments)
        await self.hub.history.catch_up()
        return result

    def answer(self, value: object) -> Response:
        response = answer(value or wire.Done())
        response.headers[wire.MARK_HEADER] = self.hub.logins.mark(self.hub.history.latest)
        return response


class _LoggedIn(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        hub: Hub = request.app.state.hub
        if (did := request.state.did) is None:
            raise not_logged_in()
        hub.profile_limit.charge(did)
        if at := hub.logins.time_of(request.headers.get(wire.MARK_HEADER, "")):
            await hub.history.witness(at)
        return _Call(hub, did, request.headers.get(wire.CONTACTS_HEADER, "").split())


Call = Annotated[_Call, Depends(_LoggedIn(scheme_name="token"))]
_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": wire.Failure} for status in sorted({400, *STATUSES.values()})
}
v1 = APIRouter(prefix="/v1", responses=_FAILURES)
operations = APIRouter(responses=_FAILURES)


@v1.post("/parcels", response_model=wire.Posted)
async def post_parcels(call: Call, post: wire.Post) -> Response:
    database = call.hub.database
    run = database.run_loosely if len(post.parcels) == 1 else database.run
    outcomes = await run(lambda db: mail.post(db, call.did, post.parcels))
    for parcel, outcome in zip(post.parcels, outcomes, strict=True):
        call.hub.metrics.parcels.labels(outcome).inc()
        if outcome == "stored":
            call.hub.bells.ring(parcel.to)
    await asyncio.sleep(0)  # the recipient's query goes out first, and runs while this is answered
    return call.answer(wire.Posted(outcomes))


@v1.post("/collections", response_model=wire.Collected)
async def collect_parcels(call: Call, request: wire.Collect) -> Response:
    """Drop the acknowledged parcels and give the caller's next, waiting for one if asked to."""
    bells, run = call.hub.bells, call.hub.database.run_loosely

    def collect(db: sa.Connection, taken: list[str]) -> tuple[turns.Claim, wire.Collected]:
        return turns.claim(db, call.did, request.turn), mail.collect(db, call.did, taken)

    with bells.armed(call.did) as bell:
        claim, collected = await run(lambda db: collect(db, request.acknowledge))
        if claim.is_new:
            bells.ring(call.did, but=bell)  # a copy that waits hears at once that it is overtaken
        elif not collected.arrivals and request.wait_s and not bells.closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(request.wait_s):
                    await bell.wait()
                claim, collected = await run(lambda db: collect(db, []))
    return call.answer(replace(collected, turn_number=claim.number))


@v1.post("/challenges", response_model=wire.Challenge)
async def new_challenge(request: Request) -> Response:
    return answer(wire.Challenge(request.app.state.hub.logins.challenge()))


@v1.post("/logins", response_model=wire.Token)
async def log_in(request: Request, login: wire.Login) -> Response:
    hub: Hub = request.app.state.hub
    return answer(await hub.database.run(hub.logins.log_in, login))


@v1.put("/presence", response_model=wire.Registered)
async def publish_presence(call: Call, presence: wire.Presence) -> Response:
    run = call.hub.database.run_loosely
    if directory.is_heartbeat(presence) and await run(
        lambda db: directory.take_heartbeat(db, call.did, presence)
    ):
        return call.answer(wire.Registered(presence.name))
    return call.answer(await call.run(directory.publish, presence))


@v1.post("/lookups/name", response_model=wire.Found)
async def find_by_name(call: Call, lookup: wire.NameLookup) -> Response:
    return call.answer(await call.run(directory.find_by_name, lookup, call.contacts))


@v1.post("/lookups/id", response_model=wire.Found)
async def find_by_id(call: Call, lookup: wire.IdLookup) -> Response:
    return call.answer(await call.run(directory.find_by_id, lookup, call.contacts))


@v1.post("/joins", response_model=wire.Standing)
async def join(call: Call, request: wire.Join) -> Response:
    return call.answer(await call.change(membership.join, request))


@v1.post("/spaces", response_model=wire.Standing)
async def create_space(call: Call, request: wire.NewSpace) -> Response:
    return call.answer(await call.change(membership.create_space, request.space))


@v1.get("/spaces/{space}", response_model=wire.Standing)
async def read_standing(call: Call, space: wire.Space) -> Response:
    return call.answer(await call.run(access.standing, space, call.contacts))


@v1.post("/spaces/{space}/links", response_model=wire.Standing)
async def replace_contact_link(call: Call, space: wire.Space) -> Response:
    return call.answer(await call.change(membership.replace_link, space))


@v1.get("/spaces/{space}/directory", response_model=wire.Directory)
async def read_directory(
    call: Call, space: wire.Space, after: wire.Cursor = "", stopped: bool = False
) -> Response:
    return call.answer(await call.run(directory.page, space, after, stopped, call.contacts))


@v1.put("/spaces/{space}/visibility", response_model=wire.Done)
async def set_visibility(call: Call, space: wire.Space, request: wire.Visibility) -> Response:
    return call.answer(await call.change(membership.set_listed, space, request.listed))


@v1.post("/spaces/{space}/invites", response_model=wire.Invited)
async def invite(call: Call, space: wire.Space, terms: wire.NewInvite) -> Response:
    secret = await call.change(membership.invite, space, terms)
    return call.answer(wire.Invited(str(Invite(call.hub.address, space, call.hub.pin, secret))))


@v1.post("/spaces/{space}/departures", response_model=wire.Done)
async def leave(call: Call, space: wire.Space) -> Response:
    return call.answer(await call.change(membership.leave, space))


@v1.get("/spaces/{space}/roles", response_model=wire.Members)
async def read_roles(call: Call, space: wire.Space, after: wire.Cursor = "") -> Response:
    return call.answer(await call.run(membership.members, space, after))


@v1.put("/spaces/{space}/roles/{did}", response_model=wire.Done)
async def grant(call: Call, space: wire.Space, did: wire.Did, request: wire.Grant) -> Response:
    return call.answer(await call.change(membership.grant, space, did, request.role))


@v1.delete("/spaces/{space}/roles/{did}", response_model=wire.Done)
async def revoke(call: Call, space: wire.Space, did: wire.Did) -> Response:
    return call.answer(await call.change(membership.revoke, space, did))


@v1.get("/spaces/{space}/audit", response_model=wire.Audit)
async def read_audit(
    call: Call, space: wire.Space, after: Annotated[str, *matching("[0-9]{0,18}")] = ""
) -> Response:
    return call.answer(await call.run(membership.audit_rows, space, int(after or 0)))


@operations.get("/healthz", response_model=wire.Done)
async def health(request: Request) -> Response:
    """200 while the database answers."""
    await request.app.state.hub.database.run(lambda db: db.scalar(sa.select(1)))
    return answer(wire.Done())


@operations.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.hub.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, Refused):
        return failure(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return failure(Refused("bad-request", f"{place}: {first['msg']}. See /v1/openapi.json."))
    if isinstance(error, HTTPException):
        refusal = Refused("bad-request", f"{error.detail}. See /v1/openapi.json.")
        response = failure(refusal, error.status_code)
        response.headers.update(error.headers or {})
        return response
    _log.error("%s", error)  # it names the database, which is no caller's business
    return failure(EnvironmentFault("unavailable", "Its database does not answer"))


def create(hub: Hub) -> Gate:
    app = FastAPI(
        title="peerpost hub",
        version="1",
        openapi_url="/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        routes=[*v1.routes, *operations.routes],
    )
    app.state.hub = hub
    for kind in (Refused, EnvironmentFault, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return Gate(app, hub.address_limit, hub.metrics, hub.logins, hub.database, hub.connections)
