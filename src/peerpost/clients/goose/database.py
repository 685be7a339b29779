"""Goose's one SQLite file, opened read-only, and the sessions in it.

Goose gives a removed session's id to the next one. peerpost's id therefore adds the time of
creation, and a checksum of that and the root: `20261225_3-085508-a3f2`.
"""

import os
import re
from binascii import crc32
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import apsw

from peerpost.clients.goose import places
from peerpost.clients.kit import rows, stamps
from peerpost.clients.kit.database import Unreadable, snapshot
from peerpost.clients.kit.rows import Row

_NEEDED = {"id", "created_at", "updated_at"}
# Named one by one, since other columns hold whole recipes.
_WANTED = _NEEDED | {
    *("name", "user_set_name", "session_type", "working_dir"),
    *("goose_mode", "archived_at", "parent_session_id", "input_tokens"),
}
_OF_FIRST_MESSAGE = ("message_id", "created_timestamp")
_SAFE_ID = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"  # it is shown in a command to paste


class GooseSession(NamedTuple):
    id: str
    own_id: str  # Goose's
    root: str
    name: str | None
    is_named: bool  # by a person
    kind: str
    cwd: str | None
    created_at: float
    updated_at: float
    mode: str | None
    archived: bool
    parent: str | None  # Goose's id
    first_message: str | None = None  # its id
    has_older_messages: bool = False  # than itself, as after an import
    input_tokens: int | None = None  # of its last request

    @property
    def asks(self) -> bool:
        return self.mode != "auto"

    @property
    def is_subagent(self) -> bool:
        return self.kind == "sub_agent"

    @property
    def transcript(self) -> str:
        return f"{self.root}#{self.id}"


class Database:
    def __init__(self, root: str, connection: apsw.Connection) -> None:
        self.root, self._connection = root, connection
        self._present = self._columns_of("sessions")
        if missing := _NEEDED - self._present:
            raise Unreadable(f"its format is not understood: no sessions.{min(missing)}")
        self._columns = {name: name for name in _WANTED & self._present}
        if {"id", "session_id", *_OF_FIRST_MESSAGE} <= self._columns_of("messages"):
            first = "FROM messages WHERE session_id = sessions.id ORDER BY messages.id LIMIT 1"
            self._columns |= {name: f"(SELECT {name} {first})" for name in _OF_FIRST_MESSAGE}
        self.strange_ids: set[object] = set()  # of rows that were passed over

    def _columns_of(self, table: str) -> set[str]:
        return {row[1] for row in self.query(f"PRAGMA table_info({table})")}

    def query(self, statement: str, *values: Any) -> Iterator[Any]:
        return self._connection.execute(statement, values)

    def sessions(self, condition: str = "1", *values: Any) -> list[GooseSession]:
        # As bytes, so that one value that is no UTF-8 does not fail the whole query.
        columns = ", ".join(f"CAST({column} AS BLOB)" for column in self._columns.values())
        found = []
        for cells in self.query(f"SELECT {columns} FROM sessions WHERE {condition}", *values):
            texts = (cell and cell.decode(errors="replace") for cell in cells)
            found.append(self._session(dict(zip(self._columns, texts, strict=True))))
        return list(filter(None, found))

    def by_own_id(self, own_id: str) -> GooseSession | None:
        return next(iter(self.sessions("id = ?", own_id)), None)

    def by_id(self, session_id: str) -> GooseSession | None:
        """Find a session by peerpost's id. None once removed, even if Goose has reused its id."""
        session = self.by_own_id(places.own_id_in(session_id))
        return session if session and session.id == session_id else None

    def changed_since(self, at: float) -> list[GooseSession]:
        # Goose writes both "2026-12-25 08:55:08" and RFC 3339, which sorts after it within a day.
        found = self.sessions("updated_at >= datetime(?, 'unixepoch')", int(at))
        return [session for session in found if session.updated_at >= int(at)]

    def named_or_archived(self) -> list[GooseSession]:
        tests = {"user_set_name": "user_set_name", "archived_at": "archived_at IS NOT NULL"}
        known = [test for column, test in tests.items() if column in self._present]
        return self.sessions(" OR ".join(known) or "0")

    def latest(self) -> list[GooseSession]:
        return self.sessions("updated_at = (SELECT max(updated_at) FROM sessions)")

    def has_peerpost(self, session: GooseSession) -> bool:
        """Whether peerpost's server is among the extensions that start with the session."""
        if "extension_data" not in self._present:
            return False
        statement = "SELECT 1 FROM sessions WHERE id = ? AND instr(extension_data, ?)"
        return bool(list(self.query(statement, session.own_id, '"peerpost:mail"')))

    def _session(self, row: Row) -> GooseSession | None:
        own_id, created_at = rows.text(row, "id"), _moment(row, "created_at")
        if not (own_id and created_at and re.fullmatch(_SAFE_ID, own_id)):
            self.strange_ids.add(row["id"])
            return None
        second, first_at = int(created_at), rows.text(row, "created_timestamp") or ""
        clock = f"{second // 3600 % 24:02}{second // 60 % 60:02}{second % 60:02}"
        checksum = crc32(os.fsencode(f"{self.root}:{second}")) & 0xFFFF
        return GooseSession(
            id=f"{own_id.lower()}-{clock}-{checksum:04x}",
            own_id=own_id,
            root=self.root,
            name=rows.text(row, "name"),
            is_named=row.get("user_set_name") == "1",
            kind=rows.text(row, "session_type") or "user",
            cwd=rows.text(row, "working_dir"),
            created_at=created_at,
            updated_at=_moment(row, "updated_at") or created_at,
            mode=rows.text(row, "goose_mode"),
            archived=row.get("archived_at") is not None,
            parent=rows.text(row, "parent_session_id"),
            first_message=rows.text(row, "message_id"),
            has_older_messages=first_at.isdecimal() and int(first_at) < second,
            input_tokens=int(size) if (size := row.get("input_tokens") or "").isdecimal() else None,
        )


def _moment(row: Row, key: str) -> float | None:
    """Read a timestamp. SQLite's own are in UTC, and do not say so."""
    value = rows.text(row, key) or ""
    has_zone = re.search(r"(Z|[+-]\d\d:\d\d)$", value)
    return rows.moment({key: value if has_zone else f"{value}+00:00"}, key)


@contextmanager
def opened(root: str) -> Iterator[Database]:
    """Open one consistent view of the root's database. Raises Unreadable."""
    root = os.path.realpath(root)
    with snapshot(places.database(root)) as connection:
        yield Database(root, connection)


@contextmanager
def conversation(transcript: str) -> Iterator[tuple[Database, str]]:
    """The database of a transcript, and Goose's id for the session. Raises Unreadable."""
    root, session_id = places.parts_of(transcript)
    with opened(root) as database:
        if not (session := database.by_id(session_id)):
            raise Unreadable("the session was removed")
        yield database, session.own_id


@stamps.kept_while(lambda root: stamps.of_database(places.database(root)))
def by_ids(root: str, ids: tuple[str, ...]) -> dict[str, GooseSession | None]:
    """Find sessions by peerpost's ids. Raises Unreadable."""
    with opened(root) as database:
        return {each: database.by_id(each) for each in ids}


def locate(root: str, session_id: str) -> str | None:
    if not os.path.lexists(places.database(root)):
        return None
    with suppress(Unreadable):
        session = by_ids(root, (session_id,))[session_id]
        return session.transcript if session else None
    # It may well be there: mail must not be refused for a locked file.
    return f"{root}#{session_id}"
