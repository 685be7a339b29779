"""pi: the terminal, `-p`, and its JSON and RPC modes.

pi keeps no list of running sessions and has no hooks. extension.js supplies both, and starts the
courier. Each method loads its module when it is first used: without pi, a send loads none.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from peerpost.clients import protocol
from peerpost.clients.kit import config_roots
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
from peerpost.host import files

if TYPE_CHECKING:
    from peerpost.clients.kit import installer as kit

TOOL_META: dict[str, Any] = {}

# Someone who presses Esc is about to type, and a wake would take the turn from them.
PAUSE_AFTER_ESCAPE_S = 15
_BELL = Route("bell", ring_again_s=1, reaches_person=True)
_NOT_LOADED = "it has not loaded peerpost: run `peerpost install pi`, then /reload in that session"


class Pi:
    tool_result = protocol.TOOL_RESULT
    resumes_by_itself = True
    longest_wait_s = float("inf")

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._records = os.path.join(surroundings.state_folder, "pi")

    def survey(self, depth: Depth) -> Survey:
        is_quiet = depth == Depth.LIVE and not files.entries(self._records)
        if is_quiet and not self._surroundings.memo("bare", "running"):
            return Survey()
        from peerpost.clients.pi.discovery import Discovery

        return Discovery(self._surroundings, self._records, depth).run()

    def pulse(self, sighting: Sighting) -> object:
        try:
            return files.read_bytes(sighting.detail.path)
        except (OSError, ValueError, AttributeError):
            return None

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        if transcript and os.path.isfile(transcript):
            return transcript
        from peerpost.clients.pi import roots

        # pi names the file before it writes it, and only a file that was moved is elsewhere.
        return None if transcript else roots.find_transcript(self._surroundings, session_id)

    def resume_command(self, saved: Saved) -> str:
        from peerpost.host import shell

        usual = os.path.join(self._surroundings.home, ".pi", "agent")
        variables = config_roots.variable("PI_CODING_AGENT_DIR", saved.root, usual)
        # By its id, pi would look in the usual folders only.
        return shell.line(["pi", "--session", saved.transcript], saved.cwd, variables)

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        if not live and "PI_SESSION_ID" not in self._surroundings.environment:
            return None
        from peerpost.clients.pi import ids

        return ids.identify(origin, live, self._surroundings.environment)

    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        record, unguarded = (
            sighting.detail,
            Access("none", mode="unguarded", remedy="type /reload there"),
        )
        if record is None:
            return unguarded._replace(why=_NOT_LOADED)
        next_turn = unguarded._replace(reach="next-turn")
        if not has_courier:
            why = "its courier is starting: if this lasts, run `peerpost doctor`"
            return next_turn._replace(why=why)
        if record.surface == "headless":
            return next_turn._replace(why="it runs one prompt: gets mail at its next step")
        if record.escaped and abs(time.time() - record.since) < PAUSE_AFTER_ESCAPE_S:
            why = f"its person pressed Esc: wakes {PAUSE_AFTER_ESCAPE_S} s later, or at a prompt"
            return next_turn._replace(why=why)
        if not record.port:
            return next_turn._replace(why="it has no loopback to be rung on: type a prompt there")
        return unguarded._replace(reach="wake", routes=[_BELL])

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        from peerpost.host import doorbell

        doorbell.ring([sighting.detail.port])

    def read_hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> Hook:
        from peerpost.clients.pi import hooks

        return hooks.read(payload)

    def sight(self, hook: Hook) -> Sighting:
        from peerpost.clients.pi import records

        return records.parse(hook.payload["record"], "").sighting("running")

    def answer_hook(self, hook: Hook, answer: Answer) -> HookOutput:
        from peerpost.clients.pi import hooks

        if hook.payload.get("event") == "hello":
            return hooks.welcome(hook, self._surroundings, self._records)
        return hooks.answer(answer)

    def bookmark(self, transcript: str | None) -> str:
        from peerpost.clients.pi import proof

        return proof.bookmark(transcript)

    def prove(self, transcript: str, bookmark: str | None, digests: Mapping[str, str]) -> Reading:
        from peerpost.clients.pi import proof

        return proof.prove(transcript, bookmark, digests)

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        from peerpost.clients.pi.transcript import last_turns

        return last_turns(transcript)

    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str | None]:
        return [], bookmark  # pi has no messaging of its own

    def installer(self) -> "kit.Installer":
        from peerpost.clients.pi.installer import Installer

        return Installer(self._surroundings, self._records)


def connect(surroundings: Surroundings) -> protocol.Client:
    return Pi(surroundings)
