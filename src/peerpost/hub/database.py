"""SQLite or PostgreSQL, behind one class. Each piece of work is a function of a connection."""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from peerpost.core.errors import EnvironmentFault, UsageError
from peerpost.core.text import one_line

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

SQLITE_FILE = "hub.db"
_POSTGRES_CONNECTIONS = 8
_ATTEMPTS = 4
_SET_UP_LOCK = 0x70656572
# Without these, a database host that vanishes would hold a connection for hours.
CONNECT_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}


class _Now(FunctionElement[float]):
    type = sa.Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(_Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


NOW = _Now()  # the one clock that all of a hub's processes share


class Database:
    def __init__(self, url: str | None, folder: str) -> None:
        self.is_shared = url is not None
        if url is None:
            self._lock = _claim(folder)
            self.engine = self._loose_engine = _sqlite(os.path.join(folder, SQLITE_FILE))
        else:
            self.engine = _postgres(url)
            self._loose_engine = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._threads = ThreadPoolExecutor(_POSTGRES_CONNECTIONS if self.is_shared else 1)

    async def run(
        self,
        work: Callable[Concatenate[sa.Connection, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: self.transact(lambda db: work(db, *arguments, **options))
        )

    async def run_loosely(self, work: Callable[[sa.Connection], Result]) -> Result:
        """Run statements that need not commit together, which saves two trips to PostgreSQL."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, self.transact, work, self._loose_engine
        )

    def transact(
        self, work: Callable[[sa.Connection], Result], engine: sa.Engine | None = None
    ) -> Result:
        """One transaction. It is run again if it lost a race, or found its connection dead."""
        for _ in range(_ATTEMPTS):
            committing = False
            try:
                with (engine or self.engine).connect() as db:
                    result = work(db)
                    committing = True
                    db.commit()
                    return result
            except DBAPIError as error:
                failure = error
                is_race = isinstance(error, IntegrityError) or _is_deadlock(error)
                if committing or not (is_race or error.connection_invalidated):
                    break
        raise self._unavailable(failure) from None

    def set_up(self, work: Callable[[sa.Connection], Result]) -> Result:
        """Migrate, then do the work, while no other process of this hub does either."""

        def migrated(db: sa.Connection) -> Result:
            if self.is_shared:
                db.execute(sa.select(sa.func.pg_advisory_xact_lock(_SET_UP_LOCK)))
            _migrate(db)
            return work(db)

        return self.transact(migrated)

    def close(self) -> None:
        self._threads.shutdown()
        self.engine.dispose()
        if not self.is_shared:
            self._lock.close()

    def _unavailable(self, error: DBAPIError) -> EnvironmentFault:
        return EnvironmentFault(
            "database-unavailable",
            f"The database {self.engine.url.render_as_string().partition('?')[0]} failed "
            f"({one_line(str(error.orig))}). Check that it runs, has room and lets this user in.",
        )


def _is_deadlock(error: DBAPIError) -> bool:
    return isinstance(error, OperationalError) and getattr(error.orig, "sqlstate", "") == "40P01"


def _migrate(db: sa.Connection) -> None:
    config = Config(attributes={"connection": db})
    folder = os.path.join(os.path.dirname(__file__), "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise EnvironmentFault(
            "store-too-new",
            f"The hub's database has a format that this peerpost does not know ({error}), and is "
            "unchanged. Upgrade peerpost.",
        ) from None


def _postgres(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise UsageError(
            "usage",
            "--database takes a PostgreSQL URL, such as postgresql://user@host/name. "
            "Leave it out to keep the hub's data in SQLite, under --data.",
        )
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=_POSTGRES_CONNECTIONS,
        pool_use_lifo=True,
        connect_args={k: v for k, v in CONNECT_OPTIONS.items() if k not in url.query},
    )


def _sqlite(path: str) -> sa.Engine:
    """One connection, which also keeps clear of the WAL bug that older SQLite has with many."""

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA foreign_keys = ON"
        )
        return connection

    url = sa.URL.create("sqlite", database=path)
    engine = sa.create_engine(url, creator=connect, poolclass=sa.StaticPool)
    sa.event.listen(engine, "begin", lambda db: db.connection.driver_connection.execute("BEGIN"))
    return engine


def _claim(folder: str) -> sqlite3.Connection:
    """Make the private folder and lock it. SQLite's own lock works on every system."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        path = os.path.join(folder, SQLITE_FILE)
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        lock = sqlite3.connect(os.path.join(folder, "hub.lock"), timeout=1)
    except (OSError, sqlite3.Error) as error:
        raise EnvironmentFault(
            "store-unwritable",
            f"The hub cannot write to {folder} ({error}). Choose another folder with --data.",
        ) from None
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        raise EnvironmentFault(
            "store-locked",
            f"Another hub is serving {folder}. Choose another folder with --data; to run several "
            "processes of one hub, use PostgreSQL with --database.",
        ) from None
    return lock
