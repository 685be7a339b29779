"""Goose under our host (host.py), which runs in a tmux terminal."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress

from peerpost.clients.goose import database, hosts, places
from peerpost.clients.kit import tmux
from peerpost.clients.launcher import KnownSession, NewWorker, Opened, PermissionMode
from peerpost.clients.protocol import Command, Sighting
from peerpost.core import limits
from peerpost.host import files, processes
from peerpost.host.polling import polls
from peerpost.host.programs import on_path

_MODES = {
    name: PermissionMode(name, name == "auto", (rank,))
    for name, rank in (("approve", 1), ("chat", 0), ("smart_approve", 2), ("auto", 3))
}


class Launcher(tmux.Launcher):
    product, program = "Goose", "goose"

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        chosen = self.surroundings.environment.get("GOOSE_MODE")
        with suppress(OSError, ValueError):
            text = files.read_text(os.path.join(places.config(self.surroundings), "config.yaml"))
            found = re.search(r"""(?m)^["']?GOOSE_MODE["']?\s*:\s*["']?(\w+)""", text)
            chosen = chosen or (found[1] if found else None)
        return [_MODES.get(chosen or "auto", _MODES["approve"]), *_MODES.values()]

    def mode_of(self, session: KnownSession) -> PermissionMode:
        with suppress(OSError), database.opened(session.root or "") as db:
            if (saved := db.by_id(session.id)) and saved.mode in _MODES:
                return _MODES[saved.mode]
        return _MODES["approve"]

    def start(self, worker: NewWorker) -> Opened:
        root = os.path.realpath(places.default_root(self.surroundings))
        variables = {"GOOSE_MODE": worker.mode}
        variables |= {"GOOSE_MODEL": worker.model} if worker.model else {}
        process = self._open(worker.key, worker.folder, variables, "new", worker.name)
        for _ in polls(limits.LAUNCH_S):
            host = hosts.read(hosts.path(self.surroundings, worker.key))
            if not process or processes.liveness(process) != "running":
                break
            if host and host.own_id and processes.liveness(host.process) == "running":
                with database.opened(root) as db:
                    if session := db.by_own_id(host.own_id):
                        return Opened(session.id, root, host.process)
        raise OSError(self._terminal(worker.key).why_ended())

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        variables = {"GOOSE_MODE": mode.name}  # or it may come back as `auto`
        if session.root != os.path.realpath(places.default_root(self.surroundings)):
            variables |= {"GOOSE_PATH_ROOT": "", "XDG_DATA_HOME": ""}
            variables |= places.variables_for(self.surroundings, session.root)
        own_id = places.own_id_in(session.id)
        if not session.transcript:  # Goose would have given its id to another
            raise OSError("Goose has removed it: start another")
        process = self._open(session.key, session.cwd, variables, "load", own_id)
        return Opened(session.id, session.root, process)

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        super().stop(session, sighting, spared)
        with suppress(FileNotFoundError):
            os.unlink(hosts.path(self.surroundings, session.key))

    def _open(self, key: str, folder: str, variables: dict[str, str], *order: str) -> str | None:
        goose = on_path("goose", self.surroundings.environment) or "goose"
        host = [sys.executable, "-E", "-P", "-m", f"{__package__}.host"]
        command = Command(
            [*host, hosts.path(self.surroundings, key), goose, *order], folder, variables
        )
        return self._terminal(key).open(command)
