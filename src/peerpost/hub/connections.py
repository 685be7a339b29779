"""Accepting connections, and bounding what those who have no role can hold on to.

A connection is anonymous until it shows a token, and a stranger's until that profile has a role:
anyone can make a key and log in. Each of the two kinds has a fixed number of places. A newcomer
takes the oldest place of the address that has the most, so a flood crowds out only itself.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from peerpost.core.spaces import bounds

Kind = Literal["anonymous", "stranger", "known"]

_PLACES = {"anonymous": bounds.ANONYMOUS_CONNECTIONS, "stranger": bounds.STRANGER_CONNECTIONS}
_SWEEP_S = 1
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Connection:
    socket: socket.socket
    address: str
    ends_at: float = 0
    kind: Kind = "anonymous"
    did: str | None = None

    def allow(self, seconds: float) -> None:
        self.ends_at = time.monotonic() + seconds


class Connections:
    def __init__(self) -> None:
        self._open: dict[Kind, dict[Connection, None]] = {  # each in order of arrival
            "anonymous": {},
            "stranger": {},
            "known": {},
        }

    async def accept(
        self,
        port: socket.socket,
        tls: ssl.SSLContext,
        speaker: Callable[[Connection], asyncio.Protocol],
    ) -> None:
        """In place of asyncio's own server, which shows no connection before its TLS handshake."""
        loop, handshakes = asyncio.get_running_loop(), set()

        async def shake_hands(connection: Connection) -> None:
            with suppress(OSError):
                await loop.connect_accepted_socket(
                    lambda: speaker(connection), connection.socket, ssl=tls
                )

        port.setblocking(False)
        while True:
            try:
                accepted, (address, *_) = await loop.sock_accept(port)
            except ConnectionError:
                continue
            except OSError as error:
                _log.error("No connection can be accepted: %s", error)
                await asyncio.sleep(_SWEEP_S)
                continue
            connection = Connection(accepted, address)
            connection.allow(bounds.ANONYMOUS_S)
            self.place(connection, "anonymous")
            handshakes.add(handshake := asyncio.create_task(shake_hands(connection)))
            handshake.add_done_callback(handshakes.discard)
            await asyncio.sleep(0)  # or a flood would keep all else waiting

    def place(self, connection: Connection, kind: Kind) -> None:
        if connection in (peers := self._open[kind]):
            return
        self._open[connection.kind].pop(connection, None)
        connection.kind, peers[connection] = kind, None
        if kind in _PLACES and len(peers) > _PLACES[kind]:
            self._end_overdue(kind)
            if len(peers) > _PLACES[kind]:
                ((greediest, _),) = Counter(each.address for each in peers).most_common(1)
                self._end(next(each for each in peers if each.address == greediest))

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_S)
            for kind in self._open:
                self._end_overdue(kind)

    def _end_overdue(self, kind: Kind) -> None:
        now = time.monotonic()
        for connection in list(self._open[kind]):
            if connection.ends_at < now or connection.socket.fileno() < 0:
                self._end(connection)

    def _end(self, connection: Connection) -> None:
        del self._open[connection.kind][connection]
        with suppress(OSError):
            connection.socket.shutdown(socket.SHUT_RDWR)  # its transport then closes it
