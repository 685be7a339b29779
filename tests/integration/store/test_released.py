"""What is released stays: stores open whole, migrations are all or nothing, names are kept."""

import os
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from peerpost.core.errors import EnvironmentFault
from peerpost.delivery import task_checks
from peerpost.host import locks
from peerpost.store import migrating
from peerpost.store.database import Store
from tests.rig.released import FOLDER, FORMATS, SURFACE, WAITING, surface
from tests.rig.released.tour import Tour
from tests.rig.scripts import query, runtime_at

FORMAT = len(migrating.scripts())
STORES = sorted(FOLDER.glob("*.sqlite"))


def connect(path):
    return closing(apsw.Connection(str(path)))


def columns_of(path):
    with connect(path) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {
            table: ", ".join(f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({table})"))
            for (table,) in tables
        }


def rows_of(path, columns):
    with connect(path) as db:
        return {t: set(db.execute(f"SELECT {listed} FROM {t}")) for t, listed in columns.items()}


def schema_of(path):
    with connect(path) as db:
        return migrating.format_of(db), set(db.execute("SELECT name, sql FROM sqlite_schema"))


def restore(home, kept):
    home.state.mkdir(mode=0o700)
    return shutil.copy(kept, home.state / "store.db")


@pytest.mark.slow
def test_no_public_name_is_taken_away():
    with closing(Tour()) as tour:
        tour.run()
        assert not set(SURFACE.read_text().splitlines()) - surface.present(tour)


def test_each_released_format_has_a_kept_store():
    kept = {int(path.stem) for path in STORES}
    assert set(FORMATS.values()) <= kept, "run python -m tests.rig.released store"


@pytest.mark.parametrize("kept", STORES, ids=lambda path: path.stem)
def test_a_store_of_each_format_opens_whole(home, kept):
    path, columns = restore(home, kept), columns_of(kept)
    before = rows_of(path, columns)
    assert [table for table, rows in before.items() if not rows] == []
    for folder in (home.state, fresh := home.folder("fresh")):
        Store(str(folder)).connection.close()
    assert rows_of(path, columns) == before
    assert schema_of(path) == schema_of(fresh / "store.db"), "a released migration was edited"

    with connect(path) as db:
        states = dict(db.execute("SELECT message_id, state FROM mail"))
        # Its mail has aged since it was written, and its hub is gone.
        db.execute("UPDATE deliveries SET expires_at = 1e10, changed_at = unixepoch()")
    link_lock = locks.try_lock(str(home.state / "link.lock"))
    logged = {event["id"]: event["state"] for event in home.json("log", "--limit", 1000)["events"]}
    assert logged.keys() == states.keys()
    assert [each["body"] for each in home.json("--as", "ben", "inbox")["messages"]] == [WAITING]
    assert home.json("send", "api.desk", "hello", status=3)["error"]["code"] == "stopped"
    assert home.json("send", "ann.desk", "hello")["deliveries"][0]["state"] == "queued"
    os.close(link_lock)


def test_migrations_are_numbered_without_a_gap():
    numbers = [Path(path).name.partition("_")[0] for path in migrating.scripts()]
    assert numbers == [f"{number:04}" for number in range(1, FORMAT + 1)]


def with_more(home, *statements):
    paths = [home.base / f"{number}.sql" for number in range(len(statements))]
    for path, statement in zip(paths, statements, strict=True):
        path.write_text(statement)
    return [*migrating.scripts(), *map(str, paths)]


def test_migrations_run_in_order_and_once(home):
    scripts = with_more(home, "CREATE TABLE later (a)", "INSERT INTO later VALUES (1)")
    with connect(restore(home, STORES[0])) as db:
        for _ in range(2):
            migrating.migrate(db, scripts)
        assert (migrating.format_of(db), db.execute("SELECT a FROM later").get) == (FORMAT + 2, 1)


def test_a_failed_migration_undoes_those_before_it(home):
    path, columns = restore(home, STORES[0]), columns_of(STORES[0])
    before = schema_of(path), rows_of(path, columns)
    scripts = with_more(home, "DELETE FROM events; DROP TABLE wakes", "SELECT * FROM nowhere")
    with connect(path) as db, pytest.raises(EnvironmentFault, match="is unchanged"):
        migrating.migrate(db, scripts)
    assert (schema_of(path), rows_of(path, columns)) == before


def test_a_kill_in_the_middle_of_a_migration_leaves_the_store_as_it_was(home):
    path, columns = restore(home, STORES[0]), columns_of(STORES[0])
    before = schema_of(path), rows_of(path, columns)
    program = """if True:
        import apsw, os, sys
        from peerpost.store import migrating
        db = apsw.Connection(sys.argv[1])
        db.create_scalar_function("die", lambda: os.kill(os.getpid(), 9))
        migrating.migrate(db, sys.argv[2:])
    """
    scripts = with_more(home, "DELETE FROM events; DROP TABLE wakes", "SELECT die()")
    assert home.spawn(sys.executable, "-c", program, path, *scripts).wait() == -signal.SIGKILL
    assert (schema_of(path), rows_of(path, columns)) == before


def test_the_asks_of_a_kept_store_are_tasks_that_wake_nobody(home):
    restore(home, STORES[0])
    link_lock = locks.try_lock(str(home.state / "link.lock"))
    found = home.json("tasks", "--all")["tasks"]
    assert [(each["summary"], each["state"], each["stalled"]) for each in found] == [
        ("which port?", "done", None),
        ("ready?", "open", "stopped"),
    ]
    for seconds in (0, 60):
        task_checks.check(runtime_at(seconds), found[1]["from"]["id"])
    assert query(home, "SELECT wakes FROM notices WHERE code = 'task-stalled'") == [(0,)]
    os.close(link_lock)
