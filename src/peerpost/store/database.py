"""One connection to the store. Queries are called by the names that queries/*.sql gives them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import apsw

from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault
from peerpost.host import state_folder
from peerpost.store import migrating

Row = TypeVar("Row")
STORE_FILE = "store.db"
_QUERY_FOLDER = os.path.join(os.path.dirname(__file__), "queries")
# A send changes ten pages, and its commit writes each of them whole.
_WRITE_AHEAD = "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL"


@cache
def queries(folder: str = _QUERY_FOLDER) -> dict[str, str]:
    named = {}
    for file_name in os.listdir(folder):
        with open(os.path.join(folder, file_name), encoding="utf-8") as file:
            for block in file.read().split("-- name: ")[1:]:
                name, _, statement = block.partition("\n")
                named[name] = statement.strip()
    return named


def keep_plans(connection: apsw.Connection) -> None:
    """Or SQLite would compile a query with a bound LIMIT anew at each use."""
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)


class Store:
    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, STORE_FILE)
        self.lock_wait_s: float = limits.STORE_LOCK_WAIT_S
        self._queries = queries()
        self._after_commit: list[Callable[[], None]] = []
        self._locked_since = 0.0
        state_folder.prepare(folder)
        self._create_private_file()
        scripts = migrating.scripts()
        self._format = len(scripts)
        try:
            self._connection = apsw.Connection(self.path)
            self._connection.set_busy_handler(self._wait_for_lock)
            keep_plans(self._connection)
            self._use_write_ahead_log()
            self._connection.execute(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
                # Else each `IN (…)` sets up a page cache, which costs more than its query.
                "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY"
            )
            migrating.migrate(self._connection, scripts)
        except apsw.Error as error:
            raise self._explained(error) from None
        self.check_format()

    def _create_private_file(self) -> None:
        # Never open an existing one: closing it would drop this process's SQLite locks on it.
        try:
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise state_folder.unwritable(self.path, error.strerror) from None

    def _use_write_ahead_log(self) -> None:
        # When several processes make the switch at once, SQLite skips the busy handler.
        deadline = time.monotonic() + self.lock_wait_s
        while True:
            try:
                self._connection.execute(_WRITE_AHEAD).fetchall()
                return
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _wait_for_lock(self, attempts: int) -> bool:
        # SQLite's own handler backs off to 100 ms, while a commit takes a fraction of one.
        if attempts == 0:
            self._locked_since = time.monotonic()
        # Whoever has waited longest asks most often, so that newcomers seldom overtake.
        waited_s = time.monotonic() - self._locked_since
        time.sleep(max(0.001 - waited_s / 15, 0.00005) if waited_s < 0.25 else 0.01)
        return waited_s < self.lock_wait_s

    def check_format(self) -> None:
        """A newer peerpost may have migrated the store since this process opened it."""
        found = self._execute("PRAGMA user_version")[0][0]
        if found > self._format:
            raise migrating.too_new(self.path, found, self._format)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Immediate and synced. One inside another joins it."""
        if self._connection.in_transaction:
            yield
            return
        self._execute("BEGIN IMMEDIATE")
        try:
            self.check_format()
            yield
            self._execute("COMMIT")
        finally:
            actions, self._after_commit = self._after_commit, []
            if self._connection.in_transaction:
                self._execute("ROLLBACK")
        for action in actions:
            action()

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        """For rows that a power cut makes meaningless anyway. Never for mail."""
        if self._connection.in_transaction:
            yield
            return
        self._execute("PRAGMA synchronous = NORMAL")
        try:
            with self.transaction():
                yield
        finally:
            self._execute("PRAGMA synchronous = FULL")

    def after_commit(self, action: Callable[[], None]) -> None:
        if self._connection.in_transaction:
            self._after_commit.append(action)
        else:
            action()

    def write(self, query: str, /, **values: Any) -> Any:
        """Run a changing query, and give the first value that it returns, if any."""
        if self._connection.in_transaction:
            return self.value(query, **values)
        with self.transaction():
            return self.value(query, **values)

    def insert(self, query: str, /, **values: Any) -> int:
        """Within a transaction. Give the new row's id, more cheaply than RETURNING does."""
        assert self._connection.in_transaction
        self._execute(self._queries[query], values)
        return self._connection.last_insert_rowid()

    def tuples(self, query: str, /, **values: Any) -> list[tuple[Any, ...]]:
        return self._execute(self._queries[query], values)

    def rows(self, shape: Callable[..., Row], query: str, /, **values: Any) -> list[Row]:
        return [shape(*row) for row in self._execute(self._queries[query], values)]

    def row(self, shape: Callable[..., Row], query: str, /, **values: Any) -> Row | None:
        found = self._execute(self._queries[query], values)
        return shape(*found[0]) if found else None

    def values(self, query: str, /, **values: Any) -> list[Any]:
        return [row[0] for row in self._execute(self._queries[query], values)]

    def value(self, query: str, /, **values: Any) -> Any:
        found = self._execute(self._queries[query], values)
        return found[0][0] if found else None

    def close(self) -> None:
        self._connection.close()

    def _execute(self, sql: str, values: dict[str, Any] | None = None) -> list[tuple[Any, ...]]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: apsw.Error) -> Exception:
        if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.PermissionsError):
            return state_folder.unwritable(self.path, error)
        if isinstance(error, apsw.FullError | apsw.IOError):
            return EnvironmentFault(
                "disk-full",
                f"{self.path} could not be written ({error}): the disk is full or failing. Free "
                "some space and try again. Mail that was accepted earlier is safe.",
            )
        if isinstance(error, apsw.BusyError | apsw.LockedError):
            return EnvironmentFault(
                "store-locked",
                f"Another process has kept {self.path} locked for {self.lock_wait_s:g} s. End or "
                "resume that process (a suspended peerpost, an sqlite3 shell) and try again.",
            )
        if isinstance(error, apsw.CorruptError | apsw.NotADBError):
            return EnvironmentFault(
                "store-damaged",
                f"{self.path} is damaged ({error}) and was left as it is. Restore it from a "
                "backup, or move it aside to start with no mail and no nicknames.",
            )
        return error
