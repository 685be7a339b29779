"""Goose: `goose session`, `goose run` and `goose acp`.

Nothing can wake it, and only its Stop hook puts text before the model, so mail arrives at the end
of a turn. Each method loads its module when it is first used: a send should not pay for them.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from peerpost.clients import protocol
from peerpost.clients.goose import places
from peerpost.clients.protocol import (
    Access,
    Answer,
    Depth,
    Hook,
    HookOutput,
    Identity,
    LostMessage,
    Origin,
    Reading,
    Route,
    Saved,
    Sighting,
    Surroundings,
    Survey,
)
from peerpost.core.records import Turn
from peerpost.host import processes

if TYPE_CHECKING:
    from peerpost.clients.kit import installer as kit

TOOL_META: dict[str, Any] = {}
# Goose ignores what a start hook prints, but starts one MCP server for each session.
HANDSHAKE_HOOK = {"event": "Handshake"}

_NEXT_TURN = (
    "Goose cannot be woken: mail arrives at the end of its next turn, so prompt it there "
    "if it is idle"
)
_NOT_LOADED = (
    "it has not loaded peerpost: run `peerpost install goose`, then restart and resume it; "
    "mail waits"
)
_REINSTALL = "run `peerpost install goose`, then restart the session and resume it"


class Goose:
    tool_result = protocol.TOOL_RESULT
    resumes_by_itself = False
    longest_wait_s = 280.0  # it gives a call up after 300 s

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings

    def survey(self, depth: Depth) -> Survey:
        if not places.has_signs(self._surroundings, depth):
            return Survey()
        from peerpost.clients.goose.discovery import Discovery

        return Discovery(self._surroundings, depth).run()

    def pulse(self, sighting: Sighting) -> object:
        from peerpost.clients.goose.openings import Openings

        return Openings(self._surroundings).current(sighting.detail.opening)

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        from peerpost.clients.goose import database

        roots = [root] if root else places.roots(self._surroundings)
        return next(filter(None, (database.locate(each, session_id) for each in roots)), None)

    def resume_command(self, saved: Saved) -> str:
        from peerpost.clients.goose import database
        from peerpost.host import shell

        variables = places.variables_for(self._surroundings, saved.root)
        with suppress(OSError), database.opened(saved.root or "") as records:
            # Without it, a resume turns every mode into `auto`, which asks for nothing.
            if (session := records.by_id(saved.id)) and session.asks and session.mode:
                variables["GOOSE_MODE"] = session.mode
        command = ["goose", "session", "--resume", "--session-id", places.own_id_in(saved.id)]
        return shell.line(command, saved.cwd, variables)

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        environment = self._surroundings.environment
        own_id = origin.meta.get("agent-session-id") or environment.get(places.SESSION_VARIABLE)
        if not own_id or not isinstance(own_id, str):
            return None
        from peerpost.clients.goose.identity import identify

        return identify(places.default_root(self._surroundings), own_id, origin.ancestors, live)

    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        opening, mode = sighting.detail
        if not opening.heard:
            return Access("none", _NOT_LOADED, mode=mode)
        is_here = opening.program and processes.local_pid(opening.process)
        if is_here and not os.path.exists(opening.program):
            why = f"the peerpost that its hooks run has been removed: {_REINSTALL}"
            return Access("none", why, mode=mode, remedy=_REINSTALL)
        # A session made before the install keeps its old extensions, but the hooks serve it.
        return Access("next-turn", _NEXT_TURN, mode=mode, courier_is_due=True, needs_courier=False)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        raise OSError("Goose cannot be woken")

    def read_hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> Hook:
        from peerpost.clients.goose import hooks

        return hooks.read(dict(payload), self._surroundings)

    def sight(self, hook: Hook) -> Sighting:
        sighting: Sighting = hook.payload["sighting"]
        return sighting

    def answer_hook(self, hook: Hook, answer: Answer) -> HookOutput:
        from peerpost.clients.goose import hooks

        return hooks.answer(hook, answer, self._surroundings)

    def bookmark(self, transcript: str | None) -> str:
        from peerpost.clients.goose import proof

        return proof.bookmark(self._surroundings, transcript)

    def prove(self, transcript: str, bookmark: str | None, digests: Mapping[str, str]) -> Reading:
        from peerpost.clients.goose import proof

        return proof.prove(self._surroundings, transcript, bookmark, digests)

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        from peerpost.clients.goose.messages import last_turns

        return last_turns(transcript)

    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str | None]:
        return [], bookmark  # Goose has no channel of its own between sessions

    def installer(self) -> "kit.Installer":
        from peerpost.clients.goose.installer import Installer

        return Installer(self._surroundings)


def connect(surroundings: Surroundings) -> protocol.Client:
    return Goose(surroundings)
