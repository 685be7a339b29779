"""`peerpost hub serve`: bind, prepare the database, listen, and say how to get in."""

import asyncio
import gc
import logging
import re
import socket
import ssl
import sys
from asyncio import sslproto
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault, UsageError
from peerpost.core.spaces import bounds, invites, wire
from peerpost.core.text import one_line, span
from peerpost.hub import access, app, certificates, changes, membership, tables, upkeep
from peerpost.hub.admission import RateLimit
from peerpost.hub.bells import Bells
from peerpost.hub.connections import Connection, Connections
from peerpost.hub.database import Database
from peerpost.hub.history import History
from peerpost.hub.logins import Logins
from peerpost.hub.metrics import Metrics

if sys.platform != "win32":
    import resource

DEFAULT_SPACE, DEFAULT_ORGANIZATION = "main", "home"
_BACKLOG = 2048
_TLS_RECORD_BYTES = 17 * 1024
_log = logging.getLogger(__name__)


class Options(NamedTuple):
    listen: str
    url: str | None
    database: str | None
    data: str
    org: str | None
    space: str | None
    tls_cert: str | None
    tls_key: str | None
    proxy: str | None
    new_certificate: bool
    admin_invite: bool
    suspend_roles: bool
    profile_rate: float
    address_rate: float


def serve(options: Options, announce: Callable[[str], None]) -> None:
    """Serve until stopped. `announce` is given what the operator must know, once it listens."""
    _check(options)
    own_tls = options.tls_cert and certificates.context_from_files(
        options.tls_cert, options.tls_key
    )
    with _bind(options.listen) as port, closing(Database(options.database, options.data)) as store:
        address = _public_address(options, port)
        pem, hub, greeting = store.set_up(lambda db: _prepare(db, store, options, address))
        context = own_tls or certificates.context_from_pem(pem)
        config = uvicorn.Config(
            app.create(hub),
            proxy_headers=options.proxy is not None,
            forwarded_allow_ips=options.proxy,
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_keep_alive=bounds.KEEP_ALIVE_S,
            timeout_graceful_shutdown=2,
        )
        _make_room_for_connections()
        server = _Server(config, hub, port, context, lambda: announce(greeting))
        # psycopg cannot listen on the loop that Windows has by default.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([]))


def _check(options: Options) -> None:
    for flag, name in (("--org", options.org), ("--space", options.space)):
        if name is not None and not re.fullmatch(wire.NAME, name):
            raise UsageError(
                "usage",
                f"{flag} '{one_line(name, 70)}' is no name. Use up to 63 of a-z, 0-9 and hyphens.",
            )
    if (options.tls_cert or options.proxy) and not options.url:
        raise UsageError(
            "usage", "--tls-cert and --proxy need --url, with the name on the certificate."
        )
    if options.tls_key and not options.tls_cert:
        raise UsageError("usage", "--tls-key needs --tls-cert.")


def _prepare(
    db: sa.Connection, store: Database, options: Options, address: str
) -> tuple[str, app.Services, str]:
    history = History(store, options.data)
    # A restore must not bring back a key that was replaced.
    was_renewed = any(change.action == "new-certificate" for change in history.repair(db))
    renews = options.new_certificate or was_renewed
    pem = upkeep.certificate(db, renew=renews)
    pin = None if options.tls_cert or options.proxy else certificates.pin_of(pem)
    identity = invites.hub_identity(address, pin)
    upkeep.tidy(db, address, identity)
    if options.suspend_roles:
        changes.make_everywhere(db, "suspend")
    space = _chosen_space(db, options)
    if is_new := not access.exists(db, space):
        membership.found_space(db, None, space)
    link, lines = invites.Invite(address, space, pin), [f"Listening at https://{address}"]
    if is_new or options.admin_invite:
        secret = membership.invite(db, None, space, wire.NewInvite("admin"))
        lines.append(
            f"An admin invite to {space}, good once and for {span(bounds.INVITE_S)}. "
            f"Give it to `peerpost space join`:\n{link._replace(secret=secret)}"
        )
    history.invite_line = lambda name, secret: str(link._replace(space=name, secret=secret))
    history.begin(db)
    bells = Bells()
    hub = app.Services(
        store,
        history,
        Connections(),
        Logins(upkeep.token_key(db), identity),
        bells,
        Metrics(bells.__len__),
        RateLimit(options.profile_rate, "profile"),
        RateLimit(options.address_rate, "address"),
        address,
        pin,
    )
    if renews:
        contact = link._replace(secret=access.contact_of(db, space))
        lines.append(f"Each member now runs `peerpost space add --replace` with:\n{contact}")
    return pem, hub, "\n".join(lines)


def _chosen_space(db: sa.Connection, options: Options) -> str:
    """The Space that --space and --org name. The oldest one that fits fills in what they omit."""
    audit = tables.audit.c
    oldest_first = sa.select(audit.space).where(audit.action == "create").order_by(audit.seq)
    known = [tuple(space.split(".")) for space in db.scalars(oldest_first)]
    organization = options.org or (known[0][1] if known else DEFAULT_ORGANIZATION)
    first = next((name for name, owner in known if owner == organization), DEFAULT_SPACE)
    return f"{options.space or first}.{organization}"


def _bind(listen: str) -> socket.socket:
    found = re.fullmatch(r"\[?([^\[\]]*?)\]?:([0-9]{1,5})", listen)
    if not found or int(found[2]) >= 2**16:
        raise UsageError(
            "usage", f"--listen '{one_line(listen, 70)}' is not HOST:PORT, as in 0.0.0.0:8470."
        )
    host = found[1] or "127.0.0.1"
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        port = socket.create_server((host, int(found[2])), family=family, backlog=_BACKLOG)
    except (OSError, TypeError, UnicodeError) as error:
        raise EnvironmentFault(
            "cannot-listen",
            f"The hub cannot listen on {one_line(listen, 70)} ({error}). Choose another --listen.",
        ) from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its head.
    port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return port


def _public_address(options: Options, port: socket.socket) -> str:
    host, number = port.getsockname()[:2]
    if options.url:
        try:
            url = urlsplit(options.url if "//" in options.url else f"https://{options.url}")
            is_plain = url.scheme == "https" and url.path in ("", "/")
            host, number = (url.hostname or "") if is_plain else "", url.port or 443
        except ValueError:
            host = ""
    elif host in ("0.0.0.0", "::"):
        host = socket.gethostname().lower()
    address = f"[{host}]:{number}" if ":" in host else f"{host}:{number}"
    if not re.fullmatch(wire.HOST_AND_PORT, address):
        raise UsageError(
            "usage", "Give the hub's address with --url, as https://HOST[:PORT] with no path."
        )
    return address


def _make_room_for_connections() -> None:
    # asyncio gives each TLS connection a buffer of 256 KiB, and most of ours only wait.
    sslproto.SSLProtocol.max_size = _TLS_RECORD_BYTES
    if sys.platform != "win32":
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class _Server(uvicorn.Server):
    def __init__(
        self,
        config: uvicorn.Config,
        hub: app.Services,
        port: socket.socket,
        tls: ssl.SSLContext,
        ready: Callable[[], None],
    ) -> None:
        super().__init__(config)
        self._hub, self._port, self._tls, self._ready = hub, port, tls, ready
        self._chores: list[asyncio.Task[None]] = []

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        hub = self._hub
        identity = invites.hub_identity(hub.address, hub.pin)
        chores = [
            hub.connections.accept(self._port, self._tls, self._speaker),
            hub.connections.sweep(),
            _every(limits.MINUTE_S, lambda: hub.database.run(upkeep.tidy, hub.address, identity)),
            _every(bounds.JOURNAL_S, hub.history.catch_up),
            *([hub.bells.listen(hub.database.engine.url)] if hub.database.is_shared else []),
        ]
        self._chores = [*map(asyncio.create_task, chores)]
        gc.freeze()  # or each full collection would walk all that was imported
        hub.history.announce()
        self._ready()

    def _speaker(self, connection: Connection) -> asyncio.Protocol:
        return H11Protocol(self.config, self.server_state, {"connection": connection})

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._hub.bells.closing = True
        self._hub.bells.ring_all()
        for chore in self._chores:
            chore.cancel()
        await super().shutdown(sockets)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    last_fault = None
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
            last_fault = None
        except EnvironmentFault as fault:
            if last_fault != (last_fault := fault.message):
                _log.error("%s", fault)
