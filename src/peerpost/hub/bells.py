"""Waking the requests that wait for mail. A bell only shortens a wait, which always runs out.

Between processes it is PostgreSQL's LISTEN/NOTIFY.
"""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import sqlalchemy as sa

from peerpost.core.spaces.bounds import WAITS_PER_PROFILE
from peerpost.hub.database import CONNECT_OPTIONS

_CHANNEL = "peerpost_mail"
_THIS_PROCESS = secrets.token_hex(8)
_NOTIFY = sa.func.pg_notify(_CHANNEL, sa.bindparam("payload", type_=sa.Text))
_RECONNECT_S = 0.5
_log = logging.getLogger(__name__)


def execute_and_ring(
    db: sa.Connection, insert: sa.Insert, rows: list[dict[str, Any]], did: str
) -> None:
    """Insert the rows, and ring the profile in the hub's other processes when they commit."""
    if db.dialect.name != "postgresql":
        db.execute(insert, rows)
        return
    if rows[:-1]:
        db.execute(insert, rows[:-1])
    db.execute(_ringing(insert), rows[-1] | {"payload": f"{_THIS_PROCESS} {did}"})


def ring_elsewhere(db: sa.Connection, did: str) -> None:
    if db.dialect.name == "postgresql":
        db.execute(sa.select(_NOTIFY), {"payload": f"{_THIS_PROCESS} {did}"})


@cache
def _ringing(insert: sa.Insert) -> sa.Executable:
    return insert.returning(_NOTIFY)


class Bells:
    def __init__(self) -> None:
        self.closing = False
        self._armed: dict[str, list[asyncio.Event]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._armed.values()))

    @contextmanager
    def armed(self, did: str) -> Iterator[asyncio.Event]:
        """An event for the profile's next parcel. Read only after this, or one could be missed."""
        bell = asyncio.Event()
        theirs = self._armed.setdefault(did, [])
        theirs.append(bell)
        for surplus in theirs[:-WAITS_PER_PROFILE]:
            surplus.set()
        try:
            yield bell
        finally:
            theirs.remove(bell)
            if not theirs:
                del self._armed[did]

    def ring(self, did: str, but: asyncio.Event | None = None) -> None:
        for bell in self._armed.get(did, ()):
            if bell is not but:
                bell.set()

    def ring_all(self) -> None:
        for did in self._armed:
            self.ring(did)

    async def listen(self, url: sa.URL) -> None:
        import psycopg

        address = url.set(drivername="postgresql").render_as_string(hide_password=False)
        options = {key: value for key, value in CONNECT_OPTIONS.items() if key not in url.query}
        while True:
            try:
                connection = await psycopg.AsyncConnection.connect(
                    address, autocommit=True, **options
                )
                async with connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    self.ring_all()  # for whatever was missed while nobody listened
                    async for notice in connection.notifies():
                        process, _, did = notice.payload.partition(" ")
                        if process != _THIS_PROCESS:
                            self.ring(did)
            except psycopg.Error as error:
                _log.debug("Not listening to the database: %s", error)
                await asyncio.sleep(_RECONNECT_S)
