"""Which process has which session open. Goose records this nowhere, so peerpost keeps a file each.

Hooks and the session's MCP server write them, and whoever finds one of a dead process removes it.
The folder thus holds running sessions only, and listing it is all that a send pays.
"""

import json
import os
from contextlib import AbstractContextManager, suppress
from typing import ClassVar, NamedTuple

from peerpost.clients.goose import places
from peerpost.clients.kit.discovery import stamp_of
from peerpost.clients.protocol import Surroundings
from peerpost.core import limits
from peerpost.host import files, locks, processes
from peerpost.host.life import Life


class Opening(NamedTuple):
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

    def state(self, life: Life) -> processes.Liveness:
        state = life.of(self.process)
        return life.of(self.courier) if self.courier and state == "running" else state


class Openings:
    # In a courier: its own session's note, and the stamp that the folder's lock file had then.
    _served: ClassVar[tuple[Opening, str] | None] = None

    def __init__(self, surroundings: Surroundings) -> None:
        self._folder, self.life = places.openings(surroundings), surroundings.life
        self._lock = f"{self._folder}.lock"

    def all(self) -> list[Opening]:
        """Those whose process runs, or cannot be seen from here."""
        found = []
        for entry in files.entries(self._folder):
            if not entry.name.endswith(".json"):
                continue  # a draft that is being written
            if (opening := _read(entry.path)) and opening.state(self.life) != "stopped":
                found.append(opening)
            else:
                with suppress(OSError):
                    os.unlink(entry.path)
        heard = {opening.process for opening in found if opening.heard}
        return [opening for opening in found if opening.heard or opening.process not in heard]

    def changing(self) -> AbstractContextManager[bool]:
        """Around reading a note and saving it: a start runs a hook and the courier at once."""
        os.makedirs(os.path.dirname(self._folder), mode=0o700, exist_ok=True)
        return locks.held(self._lock, limits.HOOK_LOCK_WAIT_S, create=True)

    def serve(self, opening: Opening) -> None:
        """Have this process, the session's courier, remember the note."""
        Openings._served = opening._replace(courier=processes.own_key()), stamp_of(self._lock)

    def lost(self) -> Opening | None:
        """In a courier, its session's note if that was removed with the state folder."""
        if not self._served:
            return None
        opening, stamp = self._served
        is_lost = stamp != stamp_of(self._lock) and self.current(opening) is None
        is_open = is_lost and opening.state(self.life) == "running"
        return opening._replace(idle_since=None) if is_open else None

    def is_contested(self, session_id: str) -> bool:
        """Whether several processes may be in a turn of the session."""
        return sum(each.id == session_id and not each.idle_since for each in self.all()) > 1

    def current(self, opening: Opening) -> Opening | None:
        return _read(self._path(opening))

    def save(self, opening: Opening) -> None:
        if self.current(opening) != opening:
            files.replace(self._path(opening), json.dumps(opening._asdict()).encode())

    def remove(self, opening: Opening) -> None:
        with suppress(OSError):
            os.unlink(self._path(opening))

    def _path(self, opening: Opening) -> str:
        _, _, pid, stamp = opening.process.split("/")
        return os.path.join(self._folder, f"{opening.id}.{pid}.{stamp}.json")


def _read(path: str) -> Opening | None:
    """A damaged one is written anew by the session's next hook."""
    try:
        saved = files.read_object(path)
        opening = Opening(**{field: saved[field] for field in Opening._fields if field in saved})
        processes.pid_of(opening.process)
    except (FileNotFoundError, ValueError, TypeError, AttributeError, IndexError):
        return None
    return opening
