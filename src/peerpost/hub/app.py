"""The hub's routes. Each finds out who calls, does one piece of work in the database, and answers.

Answers are encoded directly: they are made here, so checking them again would only cost time.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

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
from peerpost.hub import access, collectors, directory, mail, membership
from peerpost.hub.admission import STATUSES, Admission, RateLimit, answer, failure
from peerpost.hub.bells import Bells
from peerpost.hub.connections import Connections
from peerpost.hub.database import Database
from peerpost.hub.history import History
from peerpost.hub.logins import Logins, not_logged_in
from peerpost.hub.metrics import Metrics

_log = logging.getLogger(__name__)


class Services(NamedTuple):
    """What the requests to one process of a hub share."""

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


class _Caller(NamedTuple):
    hub: Services
    did: str
    contacts: list[str]  # the secrets of the contact links that it shows

    async def run(self, work: Any, *arguments: Any) -> Any:
        """Do work that leaves no audit row, as this profile."""
        return await self.hub.database.run(work, self.did, *arguments)

    async def change(self, work: Any, *arguments: Any) -> Any:
        """Do work that leaves an audit row, and have that in the journal before answering."""
        result = await self.run(work, *arguments)
        await self.hub.history.catch_up()
        return result

    def answer(self, value: object) -> Response:
        response = answer(value or wire.Done())
        response.headers[wire.MARK_HEADER] = self.hub.logins.mark(self.hub.history.latest)
        return response


class _LoggedIn(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        hub: Services = request.app.state.hub
        if (did := request.state.did) is None:
            raise not_logged_in()
        hub.profile_limit.charge(did)
        if at := hub.logins.time_of(request.headers.get(wire.MARK_HEADER, "")):
            await hub.history.witness(at)
        return _Caller(hub, did, request.headers.get(wire.CONTACTS_HEADER, "").split())


Caller = Annotated[_Caller, Depends(_LoggedIn(scheme_name="token"))]
_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": wire.Failure} for status in sorted({400, *STATUSES.values()})
}
v1 = APIRouter(prefix="/v1", responses=_FAILURES)
operations = APIRouter(responses=_FAILURES)


@v1.post("/parcels", response_model=wire.Posted)
async def post_parcels(caller: Caller, post: wire.Post) -> Response:
    database = caller.hub.database
    run = database.run_loosely if len(post.parcels) == 1 else database.run
    outcomes = await run(lambda db: mail.post(db, caller.did, post.parcels))
    for parcel, outcome in zip(post.parcels, outcomes, strict=True):
        caller.hub.metrics.parcels.labels(outcome).inc()
        if outcome == "stored":
            caller.hub.bells.ring(parcel.to)
    await asyncio.sleep(0)  # the recipient's query goes out first, and runs while this is answered
    return caller.answer(wire.Posted(outcomes))


@v1.post("/collections", response_model=wire.Collected)
async def collect_parcels(caller: Caller, request: wire.Collect) -> Response:
    """Drop the acknowledged parcels and give the caller's next, waiting for one if asked to."""
    bells, run = caller.hub.bells, caller.hub.database.run_loosely

    def collect(db: sa.Connection, taken: list[str]) -> tuple[collectors.Collector, wire.Collected]:
        return collectors.claim(db, caller.did, request.turn), mail.collect(db, caller.did, taken)

    with bells.armed(caller.did) as bell:
        claim, collected = await run(lambda db: collect(db, request.acknowledge))
        if claim.is_new:
            bells.ring(caller.did, but=bell)  # a copy that waits hears at once that it is overtaken
        elif not collected.arrivals and request.wait_s and not bells.closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(request.wait_s):
                    await bell.wait()
                claim, collected = await run(lambda db: collect(db, []))
    return caller.answer(replace(collected, turn_number=claim.number))


@v1.post("/challenges", response_model=wire.Challenge)
async def new_challenge(request: Request) -> Response:
    return answer(wire.Challenge(request.app.state.hub.logins.challenge()))


@v1.post("/logins", response_model=wire.Token)
async def log_in(request: Request, login: wire.Login) -> Response:
    hub: Services = request.app.state.hub
    return answer(await hub.database.run(hub.logins.log_in, login))


@v1.put("/presence", response_model=wire.Registered)
async def publish_presence(caller: Caller, presence: wire.Presence) -> Response:
    run = caller.hub.database.run_loosely
    if directory.is_heartbeat(presence) and await run(
        lambda db: directory.take_heartbeat(db, caller.did, presence)
    ):
        return caller.answer(wire.Registered(presence.name))
    return caller.answer(await caller.run(directory.publish, presence))


@v1.post("/lookups/name", response_model=wire.Found)
async def find_by_name(caller: Caller, lookup: wire.NameLookup) -> Response:
    return caller.answer(await caller.run(directory.find_by_name, lookup, caller.contacts))


@v1.post("/lookups/id", response_model=wire.Found)
async def find_by_id(caller: Caller, lookup: wire.IdLookup) -> Response:
    return caller.answer(await caller.run(directory.find_by_id, lookup, caller.contacts))


@v1.post("/joins", response_model=wire.Standing)
async def join(caller: Caller, request: wire.Join) -> Response:
    return caller.answer(await caller.change(membership.join, request))


@v1.post("/spaces", response_model=wire.Standing)
async def create_space(caller: Caller, request: wire.NewSpace) -> Response:
    return caller.answer(await caller.change(membership.create_space, request.space))


@v1.get("/spaces/{space}", response_model=wire.Standing)
async def read_standing(caller: Caller, space: wire.Space) -> Response:
    return caller.answer(await caller.run(access.standing, space, caller.contacts))


@v1.post("/spaces/{space}/links", response_model=wire.Standing)
async def replace_contact_link(caller: Caller, space: wire.Space) -> Response:
    return caller.answer(await caller.change(membership.replace_link, space))


@v1.get("/spaces/{space}/directory", response_model=wire.Directory)
async def read_directory(
    caller: Caller, space: wire.Space, after: wire.Cursor = "", stopped: bool = False
) -> Response:
    return caller.answer(await caller.run(directory.page, space, after, stopped, caller.contacts))


@v1.put("/spaces/{space}/visibility", response_model=wire.Done)
async def set_visibility(caller: Caller, space: wire.Space, request: wire.Visibility) -> Response:
    return caller.answer(await caller.change(membership.set_listed, space, request.listed))


@v1.post("/spaces/{space}/invites", response_model=wire.Invited)
async def invite(caller: Caller, space: wire.Space, terms: wire.NewInvite) -> Response:
    secret = await caller.change(membership.invite, space, terms)
    return caller.answer(
        wire.Invited(str(Invite(caller.hub.address, space, caller.hub.pin, secret)))
    )


@v1.post("/spaces/{space}/departures", response_model=wire.Done)
async def leave(caller: Caller, space: wire.Space) -> Response:
    return caller.answer(await caller.change(membership.leave, space))


@v1.get("/spaces/{space}/roles", response_model=wire.Members)
async def read_roles(caller: Caller, space: wire.Space, after: wire.Cursor = "") -> Response:
    return caller.answer(await caller.run(membership.members, space, after))


@v1.put("/spaces/{space}/roles/{did}", response_model=wire.Done)
async def grant(caller: Caller, space: wire.Space, did: wire.Did, request: wire.Grant) -> Response:
    return caller.answer(await caller.change(membership.grant, space, did, request.role))


@v1.delete("/spaces/{space}/roles/{did}", response_model=wire.Done)
async def revoke(caller: Caller, space: wire.Space, did: wire.Did) -> Response:
    return caller.answer(await caller.change(membership.revoke, space, did))


@v1.get("/spaces/{space}/audit", response_model=wire.Audit)
async def read_audit(
    caller: Caller, space: wire.Space, after: Annotated[str, *matching("[0-9]{0,18}")] = ""
) -> Response:
    return caller.answer(await caller.run(membership.audit_rows, space, int(after or 0)))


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


def create(hub: Services) -> Admission:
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
    return Admission(app, hub.address_limit, hub.metrics, hub.logins, hub.database, hub.connections)
