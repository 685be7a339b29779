"""A team of running sessions: one real session of each client, and any number of copies.

A copy is a process of its own with the records that the real session has, under another id. A
survey does for it all that it does for a real one. A copy of a Codex thread is like one outside the
daemon, whose process holds its lock. Copies have no courier.
"""

import fcntl
import json
import shutil
import time
import uuid
from contextlib import ExitStack, closing
from itertools import cycle, islice

import apsw

from peerpost.host import processes
from tests.rig import fixtures
from tests.rig.driving import drivers
from tests.rig.home import Home
from tests.rig.model import Model

ALONE = ["claude-code"]
MIXED = [*drivers()]
SETTLING_S = 12  # a new courier polls eagerly at first


class Team:
    """The real session of a client has that client's name as its nickname."""

    def __init__(self, clients, size):
        with ExitStack() as stack:
            self.home = home = stack.enter_context(closing(Home()))
            self.model = stack.enter_context(closing(Model()))
            self.windows = {}
            for name in clients:
                driver = stack.enter_context(closing(drivers()[name](home, self.model)))
                driver.install()
                self.windows[name] = window = driver.start()
                window.turn("good morning")
                home.text("name", name, "--session", window.address)
            home.text("policy", "accept")
            copied = islice(cycle(clients), size - len(clients))
            self.copies = [_COPIES[name](home, self.windows[name]) for name in copied]
            self._next_to_stir = cycle(self.copies)
            assert sum(each["processes"] for each in home.json("who")["sessions"]) == size
            self.close = stack.pop_all().close

    def stir(self):
        """Have the next copy go busy or idle, as its client would record that."""
        next(self._next_to_stir).stir()

    def forget_mail(self):
        """So that a long queue adds nothing to the next figure, and no mailbox fills."""
        with closing(_connect(self.home.state / "store.db")) as store:
            store.execute("PRAGMA foreign_keys = ON; DELETE FROM messages")


class _Copy:
    is_busy = False

    def stir(self):
        self.is_busy = not self.is_busy
        self.record()


class _ClaudeCode(_Copy):
    def __init__(self, home, _window):
        self._session = fixtures.running(home)
        self.id = self._session.id

    def record(self):
        now, status = fixtures.now_ms(), "busy" if self.is_busy else "idle"
        self._session.update(status=status, statusUpdatedAt=now, updatedAt=now)


class _Pi(_Copy):
    def __init__(self, home, window):
        (real,) = home.state.glob(f"pi/*-{window.id}.json")
        self.id, process = str(uuid.uuid4()), _process(home)
        self._path = real.with_name(f"{process.pid}-{self.id}.json")
        self._fields = json.loads(real.read_text().replace(window.id, self.id))
        self._fields |= {"process": process.key, "port": 0}
        shutil.copy(window.client.transcript(window.id), self._fields["transcript"])
        self.record()

    def record(self):
        activity = "busy" if self.is_busy else "idle"
        _replace(self._path, self._fields | {"activity": activity, "since": fixtures.now_ms()})


class _Codex(_Copy):
    def __init__(self, home, window):
        root, real = window.client.root, window.client.transcript(window.id)
        self.id, self._database = str(uuid.uuid4()), next(root.glob("state_*.sqlite"))
        self._rollout = real.with_name(real.name.replace(window.id, self.id))
        self._rollout.write_text(real.read_text().replace(window.id, self.id))
        _copy_row(self._database, "threads", window.id, self.id, rollout_path=str(self._rollout))
        with open(root / f"thread-writer-locks/{self.id}.lock", "w") as lock:
            _process(
                home, pass_fds=[lock.fileno()], preexec_fn=lambda: fcntl.flock(lock, fcntl.LOCK_EX)
            )

    def record(self):
        event = {"type": "task_started" if self.is_busy else "task_complete"}
        with self._rollout.open("a") as file:
            print(
                json.dumps({"timestamp": _now(), "type": "event_msg", "payload": event}), file=file
            )
        with closing(_connect(self._database)) as state:
            touch = "UPDATE threads SET updated_at_ms = ? WHERE id = ?"
            state.execute(touch, (fixtures.now_ms(), self.id))


class _Goose(_Copy):
    def __init__(self, home, window):
        (real,) = home.state.glob(f"goose/{window.address}.*.json")
        process, self._database = _process(home), window.client.database
        self._own_id = f"{window.id}{process.pid}"
        self.id = window.address.replace(window.id, self._own_id)
        _copy_row(self._database, "sessions", window.id, self._own_id)
        self._path = real.with_name(f"{self.id}.{process.pid}.{process.stamp}.json")
        self._fields = json.loads(real.read_text()) | {"id": self.id, "process": process.key}
        self.record()

    def record(self):
        _replace(self._path, self._fields | {"idle_since": None if self.is_busy else time.time()})
        with closing(_connect(self._database)) as sessions:
            touch = "UPDATE sessions SET updated_at = ? WHERE id = ?"
            sessions.execute(touch, (_now(), self._own_id))


class _OpenCode(_Copy):
    def __init__(self, home, window):
        (real,) = home.state.glob(f"opencode/{window.terminal.pid}-*.json")
        process = _process(home)
        own_id = f"{window.id}{process.pid}"
        self.id, self._path = own_id.lower(), real.with_name(f"{process.pid}-{process.stamp}.json")
        _copy_row(window.client.root / "opencode.db", "session", window.id, own_id)
        self._fields = json.loads(real.read_text().replace(window.id, own_id))
        self._fields |= {"process": process.key, "port": 0}
        self.record()

    def record(self):
        (session,) = self._fields["sessions"]
        session |= {"activity": "busy" if self.is_busy else "idle", "since": fixtures.now_ms()}
        _replace(self._path, self._fields)


_COPIES = {
    "claude-code": _ClaudeCode,
    "codex": _Codex,
    "pi": _Pi,
    "goose": _Goose,
    "opencode": _OpenCode,
}


def _process(home, **options):
    return processes.find(home.spawn("sleep", "36000", **options).pid)


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()) + f".{fixtures.now_ms() % 1000:03}Z"


def _replace(path, fields):
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps(fields))
    draft.replace(path)


def _connect(path):
    connection = apsw.Connection(str(path))
    connection.set_busy_timeout(10_000)
    return connection


def _copy_row(path, table, real_id, new_id, **changed):
    changes = ", ".join(f"{column} = ?" for column in ("id", *changed))
    with closing(_connect(path)) as database:
        database.execute(f"CREATE TEMP TABLE one AS SELECT * FROM {table} WHERE id = ?", (real_id,))
        database.execute(f"UPDATE one SET {changes}", (new_id, *changed.values()))
        database.execute(f"INSERT INTO {table} SELECT * FROM one")
