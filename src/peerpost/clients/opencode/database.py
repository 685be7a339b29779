"""OpenCode's SQLite files, opened read-only. A transcript is `PATH#ID`, with OpenCode's own id.

The same file holds credentials, so SQLite is told to refuse every table but three.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import apsw

from peerpost.clients.kit import rows
from peerpost.clients.kit.database import snapshot
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Surroundings

FILE = "opencode.db"
_TABLES = ("session", "message", "part")
_SESSIONS = """
    SELECT id, parent_id, CAST(directory AS BLOB), CAST(title AS BLOB), time_updated / 1000.0,
        time_archived IS NOT NULL
    FROM session WHERE id GLOB 'ses_*' AND id NOT GLOB '*[^A-Za-z0-9_-]*' AND ({})
"""
_MESSAGES = """
    SELECT id, time_created / 1000.0, CAST(data AS BLOB) FROM message
    WHERE session_id = ? AND time_created >= ? ORDER BY time_created {0}, id {0}
"""
_PARTS = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"


class Session(NamedTuple):
    id: str  # OpenCode's, which has capitals
    parent: str | None
    cwd: str
    title: str
    updated_at: float
    archived: bool


class Message(NamedTuple):
    id: str
    at: float
    info: Row
    parts: list[bytes]  # each a JSON object


def data_folder(surroundings: Surroundings, *, usual: bool = False) -> str:
    chosen = None if usual else surroundings.environment.get("XDG_DATA_HOME")
    return os.path.join(chosen or os.path.join(surroundings.home, ".local", "share"), "opencode")


def paths(surroundings: Surroundings) -> list[str]:
    """Every database once, beginning with the one that an OpenCode started from here would use."""
    own, usual = data_folder(surroundings), data_folder(surroundings, usual=True)
    chosen = os.path.join(own, surroundings.environment.get("OPENCODE_DB") or FILE)
    found = []
    for place in [chosen, own, usual, *surroundings.extra_roots()]:
        found.append(place)
        with suppress(OSError):  # builds from other channels name it opencode-CHANNEL.db
            names = (name for name in sorted(os.listdir(place)) if name.endswith(".db"))
            found += [os.path.join(place, name) for name in names if name.startswith("opencode")]
    return list(dict.fromkeys(os.path.realpath(path) for path in found if os.path.isfile(path)))


def _authorize(action: int, table: str | None, *_: Any) -> int:
    is_refused = action == apsw.SQLITE_READ and table not in _TABLES
    return apsw.SQLITE_DENY if is_refused else apsw.SQLITE_OK


@contextmanager
def opened(path: str) -> Iterator[apsw.Connection]:
    """Raises Unreadable, also for a query that the file's format does not allow."""
    with snapshot(path) as db:
        db.authorizer = _authorize
        yield db


def sessions(db: apsw.Connection, condition: str = "1", *values: Any) -> list[Session]:
    found = db.execute(_SESSIONS.format(condition), values)
    return [
        Session(id_, parent, os.fsdecode(cwd), title.decode(errors="replace"), at, bool(archived))
        for id_, parent, cwd, title, at, archived in found
    ]


def holding(surroundings: Surroundings, own_id: str) -> str:
    """The path of the database that has a session which an OpenCode started from here has open."""
    found = paths(surroundings)
    for path in found:
        with suppress(OSError), opened(path) as db:
            if sessions(db, "id = ?", own_id):
                return path
    return found[0] if found else os.path.join(data_folder(surroundings), FILE)


def messages(
    db: apsw.Connection, own_id: str, *, since: float = 0, latest_first: bool = False
) -> Iterator[Message]:
    statement = _MESSAGES.format("DESC" if latest_first else "ASC")
    for id_, at, data in db.execute(statement, (own_id, since * 1000)):
        yield Message(id_, at, rows.parse(data), [part for (part,) in db.execute(_PARTS, (id_,))])


@contextmanager
def conversation(transcript: str) -> Iterator[tuple[apsw.Connection, str]]:
    """The database of a transcript, and OpenCode's id for the session. Raises Unreadable."""
    path, _, own_id = transcript.rpartition("#")
    with opened(path) as db:
        yield db, own_id
