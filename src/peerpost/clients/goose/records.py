"""Which process has which session open. Goose records this nowhere, so peerpost keeps a file each.

Hooks and the session's MCP server write them, and whoever finds one of a dead process removes it.
The folder thus holds running sessions only, and listing it is all that a send pays.
"""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import ClassVar, NamedTuple

from peerpost.clients.goose import places
from peerpost.clients.kit.discovery import stamp_of
from peerpost.clients.protocol import Surroundings
from peerpost.core import limits
from peerpost.host import files, locks, processes
from peerpost.host.life import Life


class Record(NamedTuple):
    id: str
    root: str
    process: str
    surface: str | None
    name: str | None  # the person's name for the session, when it was opened
    heard: bool = True  # from the plugin; otherwise it is inferred from the process list
    courier: str | None = None  # where one process serves many sessions, it ends with this one
    idle_since: float | None = None  # None from a prompt on: Ctrl-C ends a turn with no hook
    program: str | None = None  # a file of the peerpost that its last hook ran
    blocks: int = 0  # how often peerpost has kept this turn from ending
    failures: int = 0  # of its model, in turns that followed each other

    @property
    def file_name(self) -> str:
        _, _, pid, stamp = self.process.split("/")
        return f"{self.id}.{pid}.{stamp}.json"

    def state(self, life: Life) -> processes.Liveness:
        state = life.of(self.process)
        return life.of(self.courier) if self.courier and state == "running" else state


class Records:
    # In a courier: its own session's record, and the stamp that the folder's lock file had then.
    _served: ClassVar[tuple[Record, str] | None] = None

    def __init__(self, surroundings: Surroundings) -> None:
        self._folder, self.life = places.records(surroundings), surroundings.life
        self._lock = f"{self._folder}.lock"

    def all(self) -> list[Record]:
        """List the records whose process runs or cannot be seen from here, and remove the rest."""
        found = []
        for entry in files.entries(self._folder):
            if not entry.name.endswith(".json"):
                continue  # a draft that is being written
            if (record := _read(entry.path)) and record.state(self.life) != "stopped":
                found.append(record)
            else:
                with suppress(OSError):
                    os.unlink(entry.path)
        heard = {record.process for record in found if record.heard}
        return [record for record in found if record.heard or record.process not in heard]

    def named(self, file_names: Iterable[str]) -> list[Record]:
        """Like `all`, of these files only, and it removes none."""
        found = (_read(os.path.join(self._folder, name)) for name in file_names)
        return [record for record in found if record and record.state(self.life) != "stopped"]

    def locked(self) -> AbstractContextManager[bool]:
        """Lock out other writers, since a start runs a hook and the courier at once."""
        os.makedirs(os.path.dirname(self._folder), mode=0o700, exist_ok=True)
        return locks.held(self._lock, limits.HOOK_LOCK_WAIT_S, create=True)

    def serve(self, record: Record) -> None:
        """Have this process, the session's courier, remember the record."""
        Records._served = record._replace(courier=processes.own_key()), stamp_of(self._lock)

    def lost(self) -> Record | None:
        """In a courier, its session's record if that was removed with the state folder."""
        if not self._served:
            return None
        record, stamp = self._served
        is_lost = stamp != stamp_of(self._lock) and self.current(record) is None
        is_open = is_lost and record.state(self.life) == "running"
        return record._replace(idle_since=None) if is_open else None

    def is_contested(self, session_id: str) -> bool:
        """Whether several processes may be in a turn of the session."""
        return sum(each.id == session_id and not each.idle_since for each in self.all()) > 1

    def current(self, record: Record) -> Record | None:
        return _read(self._path(record))

    def save(self, record: Record) -> None:
        if self.current(record) != record:
            files.replace(self._path(record), json.dumps(record._asdict()).encode())

    def remove(self, record: Record) -> None:
        with suppress(OSError):
            os.unlink(self._path(record))

    def _path(self, record: Record) -> str:
        return os.path.join(self._folder, record.file_name)


def _read(path: str) -> Record | None:
    """Read a record. None if it is damaged: the session's next hook writes it anew."""
    try:
        saved = files.read_object(path)
        record = Record(**{field: saved[field] for field in Record._fields if field in saved})
        processes.pid_of(record.process)
    except (FileNotFoundError, ValueError, TypeError, AttributeError, IndexError):
        return None
    return record
