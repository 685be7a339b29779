"""Whole copies of a store. Each function raises apsw.Error."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import apsw

from peerpost.host import files
from peerpost.store import migrating

_LONGEST_GAP_ROWS = 20_000
_TABLES = (
    "SELECT name, NOT wr FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
)
# A session whose own row is gone is made anew, or its mail and names would have to go too.
_LOST_SESSIONS = """
    INSERT OR IGNORE INTO sessions (id, client, handle, state, state_since, active_at)
    SELECT id, CASE
        WHEN id LIKE 'did:%' THEN 'remote'
        WHEN id IN (SELECT session FROM aliases WHERE alias LIKE 'mailbox:%') THEN 'mailbox'
        ELSE 'unknown'
    END, id, 'stopped', 0, 0
    FROM (
        SELECT sender AS id FROM messages UNION SELECT recipient FROM deliveries
        UNION SELECT session FROM nicknames
    )
"""


def is_store(path: str) -> bool:
    with suppress(apsw.Error):
        if os.path.isfile(path):
            with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
                return migrating.format_of(connection) > 0 and connection.table_exists(
                    "main", "deliveries"
                )
    return False


def fault_in(connection: apsw.Connection) -> str | None:
    """What SQLite's full check finds first, if anything."""
    try:
        verdict = connection.execute("PRAGMA integrity_check(1)").get
    except (apsw.CorruptError, apsw.NotADBError, apsw.IOError) as error:
        return str(error)
    return None if verdict == "ok" else " ".join(verdict.split())


def messages_in(connection: apsw.Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM messages").get)


def copy(connection: apsw.Connection, path: str) -> None:
    """Write one consistent state, as a single private file. `path` is missing or empty."""
    os.close(files.private(path, os.O_CREAT))
    connection.execute("VACUUM INTO ?", (path,))


def forget_processes(connection: apsw.Connection) -> None:
    """What a copy says of running processes is out of date."""
    connection.execute("DELETE FROM listeners; DELETE FROM wake_attempts")


def overwrite(live: apsw.Connection, source: apsw.Connection, aside: str | None) -> None:
    """Replace all of the live store in one transaction, after copying it to `aside`.

    Its file stays, so this works while others have it open, on Windows too.
    """
    source.execute(f"PRAGMA page_size = {live.execute('PRAGMA page_size').get}; VACUUM")
    with live.backup("main", source, "main") as transfer:
        transfer.step(1)  # takes the write lock, so that no send falls between the two copies
        if aside:
            with closing(apsw.Connection(live.filename)) as reader:
                copy(reader, aside)
        transfer.step()


def rebuild(broken_path: str, path: str) -> int:
    """Make a sound store from the rows that can be read of a damaged one. Counts its messages."""
    scripts, found_format = migrating.scripts(), 0
    with closing(apsw.Connection(broken_path)) as broken, closing(apsw.Connection(path)) as store:
        with suppress(apsw.Error):
            broken.execute("PRAGMA writable_schema = ON")  # or a file that was cut is refused whole
            found_format = migrating.format_of(broken)
        migrating.migrate(store, scripts[:found_format] or scripts)
        with store:
            tables: list[tuple[Any, ...]] = store.execute(_TABLES).fetchall()
            for table, has_rowid in tables:
                columns = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
                insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})"
                for row in _readable_rows(broken, table, ", ".join(columns), has_rowid=has_rowid):
                    with suppress(apsw.ConstraintError, apsw.MismatchError):
                        store.execute(insert, row)
            store.execute(_LOST_SESSIONS)
            _drop_orphans(store)
        return messages_in(store)


def _readable_rows(
    broken: apsw.Connection, table: str, columns: str, *, has_rowid: bool
) -> Iterator[tuple[Any, ...]]:
    """Where a page cannot be read, go on behind it."""
    last = failures = 0
    while failures < _LONGEST_GAP_ROWS:
        try:
            if not has_rowid:
                yield from broken.execute(f"SELECT {columns} FROM {table}")
                return
            rest = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid"
            for rowid, *row in broken.execute(rest, (last,)):
                last, failures = max(last, rowid), 0
                yield tuple(row)
            return
        except (apsw.CorruptError, apsw.IOError, UnicodeDecodeError):
            last, failures = last + 1, failures + (1 if has_rowid else _LONGEST_GAP_ROWS)
        except apsw.Error:  # not even the table's definition is left
            return


def _drop_orphans(store: apsw.Connection) -> None:
    """Delete the rows that refer to a row which is lost."""
    changes = -1
    while changes != (changes := store.total_changes()):
        for table, _ in store.execute(_TABLES).fetchall():
            keys = store.execute(f"PRAGMA main.foreign_key_list({table})").fetchall()
            for _, _, parent, column, parents_column, *_ in keys:
                is_orphan = f"{column} NOT IN (SELECT {parents_column} FROM main.{parent})"
                mend = "UPDATE main.{} SET {} = NULL" if parent == table else "DELETE FROM main.{}"
                store.execute(
                    f"{mend.format(table, column)} WHERE {column} IS NOT NULL AND {is_orphan}"
                )
