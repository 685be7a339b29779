"""Noticing that the database has gone back in time, and undoing what that did to roles.

Each process copies the audit rows to a journal outside the database. Rows that the journal has and
the database lacks were lost to a restore, and are made again. That needs nobody's help.

The journal can be missing, or have gone back too. So callers are given the time of the latest
change as a sealed mark, and show it with each request. A mark for a change that nothing here knows
proves a restore, but not what it lost. Every role is then suspended, as it is when the database is
a copy and has no journal.
"""

import asyncio
import hashlib
import json
import logging
import math
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing

import sqlalchemy as sa

from peerpost.core.errors import EnvironmentFault
from peerpost.core.spaces import wire
from peerpost.core.text import count
from peerpost.hub import changes, membership, upkeep
from peerpost.hub.changes import Change
from peerpost.hub.database import NOW, Database
from peerpost.hub.tables import audit, invites

_PLACE = "place"
_ROWS = sa.select(audit.c.seq, *(audit.c[name] for name in Change._fields)).order_by(audit.c.seq)
_ROWS_FROM = _ROWS.where(audit.c.seq >= sa.bindparam("seq"))
_log = logging.getLogger(__name__)


class History:
    def __init__(self, database: Database, folder: str) -> None:
        self.latest = 0.0  # the time of the latest change
        self.invite_line: Callable[[str, str], str] = lambda space, secret: secret
        self._database, self._folder = database, folder
        self._path: str | None = None
        self._last: sa.Row[tuple[object, ...]] | None = None
        self._times: set[float] = set()
        self._suspended_at = 0.0
        self._invites: dict[str, str] = {}  # by Space, until they are announced
        self._one_at_a_time = asyncio.Lock()

    def repair(self, db: sa.Connection) -> list[Change]:
        """Undo a restore, if there was one. Gives the changes that had been lost."""
        changes.lock(db)
        self._invites = {}
        if kept := self._journal(db, []):
            return self._redo(db, kept)
        place = upkeep.kept(db, _PLACE)
        # Another process on the same PostgreSQL database has no journal yet either.
        if place and not (self._database.is_shared and place == _place(db)):
            self._suspend(db, 0)
        return []

    def begin(self, db: sa.Connection) -> None:
        """Follow the database from its first row, once it has been repaired."""
        self._last = None
        self._follow(db)
        upkeep.keep(db, _PLACE, _place(db))

    async def catch_up(self) -> None:
        """Copy the new changes to the journal, or repair a database that was restored meanwhile."""
        async with self._one_at_a_time:
            if not await self._database.run_loosely(self._follow):
                await self._database.run(self.repair)
                await self._database.run(self.begin)
                self.announce()

    async def witness(self, at: float) -> None:
        """Take a caller's word, under the hub's own seal, that a change was made at that time."""
        if not self._accounts_for(at):
            await self.catch_up()
        if not self._accounts_for(at):
            async with self._one_at_a_time:
                await self._database.run(self._suspend_once, at)
                self.announce()
            await self.catch_up()

    def announce(self) -> None:
        for space, secret in self._invites.items():
            _log.warning(
                "The database was restored, and the hub cannot tell what was revoked since. All "
                "roles in %s are suspended. Its admin gives this invite to `peerpost space join`, "
                "then lets each profile back in with `peerpost space grant`: %s",
                space,
                self.invite_line(space, secret),
            )
        self._invites = {}

    def _accounts_for(self, at: float) -> bool:
        return at in self._times or at < self._suspended_at

    def _follow(self, db: sa.Connection) -> bool:
        """False if the database no longer has the row that was its last."""
        rows = list(db.execute(_ROWS_FROM, {"seq": self._last[0] if self._last else 0}))
        if self._last is None:
            self._times, self._suspended_at = set(), 0
        elif rows[:1] != [self._last]:
            return False
        if new := rows[1:] if self._last else rows:
            self._journal(db, [Change(*row[1:]) for row in new])
            self._times.update(row.at for row in new)
            suspensions = (row.at for row in new if row.action == "restore")
            self._suspended_at = max([self._suspended_at, *suspensions])
            self._last, self.latest = new[-1], new[-1].at
        return True

    def _redo(self, db: sa.Connection, kept: list[Change]) -> list[Change]:
        present = [Change(*row[1:]) for row in db.execute(_ROWS)]
        has, had = set(present), set(kept)
        if lost := [change for change in kept if change not in has]:
            for change in lost:
                changes.make(db, change)
            # What another process has done since the restore has the last word.
            for change in (each for each in present if each not in had):
                changes.apply(db, change)
            # The rows do not say which invite a join used.
            joined = {change.space for change in lost if change.action == "join"}
            db.execute(sa.delete(invites).where(invites.c.space.in_(joined)))
            done = count(len(lost), "later change")
            _log.warning("The database was restored. The journal has brought back %s.", done)
        return lost

    def _suspend_once(self, db: sa.Connection, at: float) -> None:
        changes.lock(db)
        is_done = (audit.c.action == "restore") & (audit.c.at > at)  # by another process
        if not db.scalar(sa.select(sa.exists().where(is_done | (audit.c.at == at)))):
            self._suspend(db, at)

    def _suspend(self, db: sa.Connection, after: float) -> None:
        at = max(db.execute(sa.select(NOW)).scalar_one(), math.nextafter(after, math.inf))
        self._invites = {
            space: membership.invite(db, None, space, wire.NewInvite("admin"))
            for space in changes.make_everywhere(db, "restore", at)
        }

    def _journal(self, db: sa.Connection, new: list[Change]) -> list[Change]:
        """Add the changes to the journal. With none to add, give all that it has."""
        if self._path is None:
            if (first := db.execute(_ROWS.limit(1)).first()) is None:
                return []
            # Hubs on different PostgreSQL databases can have the same folder.
            name = hashlib.sha256(json.dumps(first[1:]).encode()).hexdigest()[:12]
            self._path = os.path.join(self._folder, f"roles-{name}.journal")
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            with closing(sqlite3.connect(self._path)) as journal, journal:
                journal.execute("CREATE TABLE IF NOT EXISTS changes (change TEXT UNIQUE)")
                texts = [(json.dumps(change),) for change in new]
                journal.executemany("INSERT OR IGNORE INTO changes VALUES (?)", texts)
                rows = () if new else journal.execute("SELECT change FROM changes ORDER BY rowid")
                return [Change(*json.loads(text)) for (text,) in rows]
        except (OSError, sqlite3.Error) as error:
            fault = f"The hub cannot keep its journal of roles, {self._path} ({error})."
            if not (new or self._database.is_shared):
                remedy = "Mend that, or move the file aside, which suspends every role."
                raise EnvironmentFault("store-unwritable", f"{fault} {remedy}") from None
            _log.error("%s Give --data a folder that it can write to.", fault)
            return []


def _place(db: sa.Connection) -> str:
    """Names these very tables. PostgreSQL numbers them anew when it restores a dump."""
    if db.dialect.name != "postgresql":
        return "a file"
    return str(db.scalar(sa.text("SELECT 'audit'::regclass::oid")))
