"""A survey of the records that plugin_records.py describes, and of the processes that have none."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress

from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import Surveyor
from peerpost.clients.kit.plugin_records import BARE_MEMO
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Depth, Sighting, Surroundings, Survey
from peerpost.host import files, processes


class RecordSurveyor(Surveyor, ABC):
    def __init__(self, surroundings: Surroundings, depth: Depth) -> None:
        super().__init__(surroundings, depth)
        self._spent: list[str] = []  # the paths of records that have served their turn
        self._recorded: set[str] = set()  # the processes that have the plugin

    @abstractmethod
    def _record(self, path: str, content: Row) -> None:
        """Sight a record's sessions, and add to `_spent` and `_recorded`. Raises ValueError."""

    @abstractmethod
    def _find_bare(self) -> list[Sighting]:
        """Look through all processes for sessions that run without the plugin."""

    def some(self, paths: Collection[str]) -> Survey:
        """Read these records, and change no file."""
        for path in sorted(paths):
            try:
                self._record(path, files.read_object(path))
            except FileNotFoundError:
                pass
            except (OSError, ValueError) as error:
                self._unreadable_record(path, error)
        return self._survey

    def run(self, paths: Collection[str]) -> Survey:
        """Read all records, remove the spent ones, and add the bare processes."""
        self.some(paths)
        for path in self._spent:
            with suppress(OSError):
                os.unlink(path)  # or each stopped session would cost every later send
        remembered = self._surroundings.memo(*BARE_MEMO) or ""
        bare = self._still_bare(remembered) if self._depth == Depth.LIVE else self._find_bare()
        self._survey.sightings += bare
        running = {each.id: each.process for each in bare if each.state == "running"}
        if (memo := json.dumps(running, sort_keys=True) if running else "") != remembered:
            self._remember(*BARE_MEMO, memo)
        return self._survey

    def _is_bare(self, process: processes.Process) -> bool:
        return process.key not in self._recorded and process.pid not in self._survey.doubtful_pids

    def _still_bare(self, remembered: str) -> list[Sighting]:
        """Sight the remembered bare processes. A send cannot look through all."""
        return [
            Sighting(session_id, "running", process=process)
            for session_id, process in rows.parse(remembered).items()
            if process not in self._recorded and processes.liveness(process) == "running"
        ]

    def _unreadable_record(self, path: str, error: Exception) -> None:
        pid = os.path.basename(path).partition("-")[0]
        if pid.isdecimal() and int(pid) in processes.pids():
            self._survey.doubtful_pids.add(int(pid))
            self._report_unreadable(path, error)
        elif pid.isdecimal():
            self._spent.append(path)
