"""OpenCode in a tmux terminal. A window has no session before its first prompt, so a worker begins
as an empty session that `opencode import` makes.
"""

import json
import os
import tempfile
from collections.abc import Collection, Sequence

from peerpost.clients.kit import launching, tmux
from peerpost.clients.launcher import KnownSession, NewWorker, Opened, PermissionMode
from peerpost.clients.opencode import ASK_VARIABLE, database
from peerpost.clients.opencode.discovery import Discovery
from peerpost.clients.protocol import Command, Depth, Sighting, StoppedSession

# Each mode with its flags, and the tools for which it must ask. `default` is what the person's
# settings give. It counts as acting unasked, which it does unless they have changed that.
_MODES = {
    PermissionMode("default", True, (1, 0), ("build",)): ([], ""),
    PermissionMode("auto", True, (1, 1)): (["--auto"], ""),
    PermissionMode("plan", True, (0, 0)): (["--agent", "plan"], ""),
    PermissionMode("ask", False, (1, 0)): ([], "bash,edit"),
    PermissionMode("plan-ask", False, (0, 0)): (["--agent", "plan"], "bash"),
}
_BY_NAME = {mode.name: mode for mode in _MODES}


class Launcher(tmux.Launcher):
    product, program = "OpenCode", "opencode"

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        return list(_MODES)

    def mode_of(self, session: KnownSession) -> PermissionMode:
        return _BY_NAME.get(session.mode or "", _BY_NAME["ask"])

    def start(self, worker: NewWorker) -> Opened:
        own_id, mode = f"ses_{worker.key.replace('-', '')}", _BY_NAME[worker.mode]
        at = int(worker.ordered_at * 1000)
        info = {"id": own_id, "slug": worker.name, "title": worker.name, "version": "peerpost"}
        details: dict[str, object] = {"time": {"created": at, "updated": at}}
        if "plan" in mode.name:
            details["agent"] = "plan"
        if worker.model:
            provider, _, model = worker.model.partition("/")
            if not model:
                raise OSError("OpenCode names a model as PROVIDER/MODEL: see `opencode models`")
            details["model"] = {"providerID": provider, "id": model}
        with tempfile.TemporaryDirectory() as folder:
            with open(path := os.path.join(folder, "session.json"), "w", encoding="utf-8") as file:
                json.dump({"info": info | details, "messages": []}, file)
            importing = Command(["opencode", "import", "--pure", path], worker.folder)
            launching.run(self.surroundings, importing)
        command = Command(["opencode", "--session", own_id], worker.folder)
        process = self._open(worker.key, command, mode, worker.model)
        return Opened(own_id, database.holding(self.surroundings, own_id), process)

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        if not session.transcript:
            raise OSError("OpenCode no longer has it: start another worker")
        terminal = self._terminal(session.key)
        if process := terminal.process():  # its person has left the session there
            self._refuse_if_shared(process, session)
            terminal.close()
        saved = StoppedSession(session.id, session.root, session.cwd, session.transcript)
        command = Discovery(self.surroundings).resume_command(saved)
        variables = {"XDG_DATA_HOME": "", "OPENCODE_DB": "", **command.variables}
        process = self._open(
            session.key, command._replace(variables=variables), mode, session.model
        )
        return Opened(session.id, session.root, process)

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        if sighting and sighting.surface not in ("cli", "headless"):
            raise OSError("it runs in a server that other sessions may need: end it in its app")
        self._refuse_if_shared(session.process, session)
        super().stop(session, sighting, spared)

    def _open(
        self, key: str, command: Command, mode: PermissionMode, model: str | None
    ) -> str | None:
        flags, asking = _MODES[mode]
        arguments = [*command.arguments, *flags, *(["--model", model] if model else [])]
        variables = {**command.variables, ASK_VARIABLE: asking}
        return self._terminal(key).open(Command(arguments, command.folder, variables))

    def _refuse_if_shared(self, process: str | None, session: KnownSession) -> None:
        for other in Discovery(self.surroundings).survey(Depth.LIVE).sightings:
            if other.process == process and other.id != session.id and other.state == "running":
                raise OSError(f"its OpenCode has {other.id} open too: end that one there first")
