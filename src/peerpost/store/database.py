"""One connection to the store. Its queries are in queries/, by subject."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import apsw

from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault
from peerpost.host import state_folder
from peerpost.store import migrating, store_file
from peerpost.store.queries import (
    Rows,
    bind,
    launches,
    mail,
    names,
    notices,
    offers,
    peers,
    sessions,
    spaces,
    tasks,
    teams,
    upkeep,
)

# A send changes ten pages, and its commit writes each of them whole.
_WRITE_AHEAD = "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL"
_SETTINGS = (
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
    # Else each `IN (…)` sets up a page cache, which costs more than its query.
    "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY"
)
# After a long transaction a writer pauses, or a run of them would starve all others.
_LONG_S, _YIELD_S = 0.01, 0.002
_VERSIONS = "PRAGMA user_version; PRAGMA schema_version"  # a restore changes the second


def keep_plans(connection: apsw.Connection) -> None:
    """Or SQLite would compile a query with a bound LIMIT anew at each use."""
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)


class Store:
    """It opens on first use, and again when the file has been replaced, restored or migrated."""

    def __init__(self, folder: str, lock_wait_s: float = limits.STORE_LOCK_WAIT_S) -> None:
        self.path = os.path.join(folder, store_file.NAME)
        self.lock_wait_s = lock_wait_s
        self.sessions = bind(sessions.Queries, self._execute, self._write)
        self.names = bind(names.Queries, self._execute, self._write)
        self.mail = bind(mail.Queries, self._execute, self._write)
        self.offers = bind(offers.Queries, self._execute, self._write)
        self.notices = bind(notices.Queries, self._execute, self._write)
        self.tasks = bind(tasks.Queries, self._execute, self._write)
        self.teams = bind(teams.Queries, self._execute, self._write)
        self.launches = bind(launches.Queries, self._execute, self._write)
        self.upkeep = bind(upkeep.Queries, self._execute, self._write)
        self.spaces = bind(spaces.Queries, self._execute, self._write)
        self.peers = bind(peers.Queries, self._execute, self._write)
        self._after_commit: list[Callable[[], None]] = []
        self._locked_since, self._must_yield = 0.0, False
        self._opened: apsw.Connection | None = None
        self._identity: object = None

    @property
    def connection(self) -> apsw.Connection:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    def _open(self) -> apsw.Connection:
        state_folder.prepare(os.path.dirname(self.path))
        store_file.prepare(self.path)
        inode, scripts = store_file.inode(self.path), migrating.scripts()
        with ExitStack() as on_failure:
            try:
                connection = apsw.Connection(self.path)
                on_failure.callback(connection.close)
                connection.set_busy_handler(self._wait_for_lock)
                keep_plans(connection)
                self._use_write_ahead_log(connection)
                connection.execute(_SETTINGS)
                migrating.migrate(connection, scripts)
                self._identity = inode, connection.execute(_VERSIONS).fetchall()
            except apsw.Error as error:
                raise self.explained(error) from None
            on_failure.pop_all()
        store_file.note_log_owner(self.path)
        return connection

    def _use_write_ahead_log(self, connection: apsw.Connection) -> None:
        # When several processes make the switch at once, SQLite skips the busy handler.
        deadline = time.monotonic() + self.lock_wait_s
        while True:
            try:
                connection.execute(_WRITE_AHEAD).fetchall()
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

    def is_replaced(self) -> bool:
        """Whether others now open another store than this connection has been reading."""
        if self._opened is None:
            return False
        with suppress(apsw.Error):
            versions = self._opened.execute(_VERSIONS).fetchall()
            return (store_file.inode(self.path), versions) != self._identity
        return True

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Immediate and synced. One inside another joins it."""
        if self.connection.in_transaction:
            yield
            return
        if self._must_yield:
            time.sleep(_YIELD_S)
        self._execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        try:
            if self.is_replaced():
                raise replaced(self.path)
            inode = store_file.inode(self.path)
            yield
            self._execute("COMMIT")
            if store_file.inode(self.path) != inode:
                raise replaced(self.path)
        finally:
            self._must_yield = time.monotonic() - began > _LONG_S
            actions, self._after_commit = self._after_commit, []
            if self.connection.in_transaction:
                self._execute("ROLLBACK")
        for action in actions:
            action()

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        """For rows that a power cut makes meaningless anyway. Never for mail."""
        if self.connection.in_transaction:
            yield
            return
        self._execute("PRAGMA synchronous = NORMAL")
        try:
            with self.transaction():
                yield
        finally:
            self._execute("PRAGMA synchronous = FULL")

    @contextmanager
    def without_waiting(self) -> Iterator[None]:
        """Within this, a store that another process has locked is an error at once."""
        usual_s, self.lock_wait_s = self.lock_wait_s, 0
        try:
            yield
        finally:
            self.lock_wait_s = usual_s

    def after_commit(self, action: Callable[[], None]) -> None:
        if self.connection.in_transaction:
            self._after_commit.append(action)
        else:
            action()

    def _write(self, sql: str, values: dict[str, Any]) -> Rows:
        if self.connection.in_transaction:
            return self._execute(sql, values)
        with self.transaction():
            return self._execute(sql, values)

    def close(self) -> None:
        """The next use opens whichever file is the store then."""
        connection, self._opened = self._opened, None
        if connection is None:
            return
        if store_file.inode(self.path) is None:
            with suppress(apsw.Error):  # a file that was moved aside gets what its log still holds
                connection.wal_checkpoint()
        connection.close()

    def _execute(self, sql: str, values: dict[str, Any] | None = None) -> Rows:
        try:
            return self.connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self.explained(error) from None

    def explained(self, error: apsw.Error) -> Exception:
        if self._opened and store_file.inode(self.path) is None:
            return replaced(self.path)
        if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.PermissionsError):
            return state_folder.unwritable(self.path, error)
        # A file that is shorter than its log says was cut or overwritten. The disk is not at fault.
        is_cut = getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHORT_READ
        if isinstance(error, apsw.FullError | apsw.IOError) and not is_cut:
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
        if isinstance(error, apsw.CorruptError | apsw.NotADBError | apsw.IOError):
            return damaged(self.path, error)
        return error


def damaged(path: str, cause: object) -> EnvironmentFault:
    return EnvironmentFault(
        "store-damaged",
        f"{path} is damaged ({cause}) and was left as it is. Run `peerpost repair`, which keeps "
        "all that can be read, or go back to a backup with peerpost restore.",
    )


def replaced(path: str) -> EnvironmentFault:
    return EnvironmentFault(
        "store-replaced",
        f"{path} was removed, restored or upgraded during this call, so nothing was stored. "
        "Try again.",
    )
