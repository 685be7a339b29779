"""Codex: the terminal, with or without its shared daemon, `codex exec`, and app servers.

Each method loads its module when it is first used: with no thread open, a send loads only `roots`.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from peerpost.clients import protocol
from peerpost.clients.codex import roots
from peerpost.clients.kit import rows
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
from peerpost.host import files, processes

if TYPE_CHECKING:
    from peerpost.clients.kit import installer as kit

TOOL_META: dict[str, object] = {}


class Codex:
    tool_result = Route("inbox", 9_500)  # the model gets about 12,000 bytes of a result
    resumes_by_itself = False  # a resumed thread runs no hook and tells no courier its id
    longest_wait_s = 25.0  # in code mode, a script that has run for 30 s is set aside

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings

    def survey(self, depth: Depth) -> Survey:
        places = roots.find(self._surroundings)
        if depth == Depth.LIVE:
            with suppress(OSError):  # the discovery reports it
                places = [root for root in places if roots.threads_with_lock_file(root)]
        if not places:
            return Survey()
        from peerpost.clients.codex.discovery import Discovery

        return Discovery(self._surroundings, depth).run(places)

    def pulse(self, sighting: Sighting) -> object:
        from peerpost.clients.codex import liveness

        root, thread_id = sighting.root or "", sighting.detail.thread_id
        if sighting.detail.host.closed_at or not sighting.detail.host.is_traced:
            return time.monotonic()  # only time will tell
        paths = [roots.lock_path(root, thread_id), sighting.transcript or ""]
        paths.append(os.path.join(root, roots.LOCKS))  # its window may open another thread
        # A first turn and a rewind begin a file, and only the database says which.
        paths.append(f"{roots.database(root, 'state')}-wal")
        return [*map(_stamp, paths), self._surroundings.memo(liveness.MEMO, thread_id)]

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        from peerpost.clients.codex import threads

        for place in [root] if root else roots.find(self._surroundings):
            thread = threads.read(place, [session_id], []).get(session_id)
            if thread and thread.path and os.path.isfile(thread.path):
                return thread.path
        return transcript if transcript and os.path.isfile(transcript) else None

    def resume_command(self, saved: Saved) -> str:
        from peerpost.clients.codex import program

        return program.pasted(self._surroundings, saved.root, saved.cwd, "resume", saved.id)

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        """One process hosts many threads, so ancestry says only that the caller is in Codex."""
        hosts = {processes.local_pid(each.process) for each in live}
        distance = next((n for n, pid in enumerate(origin.ancestors) if pid in hosts), None)
        if origin.meta:
            told, keys = dict(origin.meta), ("threadId", "sessionId")
        else:
            told, keys = {**self._surroundings.environment}, ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
        if not (thread_id := (rows.text(told, keys[0]) or "").lower()):
            return None if distance is None else Identity("", distance)
        session_id = (rows.text(told, keys[1]) or thread_id).lower()
        own = next((each for each in live if each.detail.thread_id == session_id), None)
        distance = protocol.BY_ENVIRONMENT if distance is None else distance
        identity = Identity(session_id, distance, subagent=thread_id != session_id)
        return identity._replace(session_id=own.id, process=own.process) if own else identity

    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        from peerpost.clients.codex import carrying

        return carrying.access(self._surroundings, sighting, has_courier=has_courier)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        from peerpost.clients.codex import carrying

        carrying.ring(self._surroundings, sighting.detail)

    def read_hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> Hook:
        from peerpost.clients.codex import hooks

        hook = hooks.read(payload, meta)
        # With no route the doorbell is dropped, and the mail waits.
        return hook._replace(route=None) if self._rings_unwatched(hook) else hook

    def _rings_unwatched(self, hook: Hook) -> bool:
        """Whether this is a doorbell whose window has gone since it was queued."""
        if hook.kind != "bell":
            return False
        from peerpost.clients.codex.carrying import why_unwatched

        running = (each for each in self.survey(Depth.LIVE).sightings if each.state == "running")
        own = next((each for each in running if each.id == hook.session_id), None)
        return bool(own and why_unwatched(self._surroundings, own))

    def sight(self, hook: Hook) -> Sighting:
        from peerpost.clients.codex import liveness

        root, payload = roots.default(self._surroundings), dict(hook.payload)
        host = liveness.remembered(self._surroundings, root, hook.session_id)
        parent = None if host else processes.find(processes.parent())
        process = host.process if host else parent.key if parent else None
        sighting = Sighting(hook.session_id, "running", root, process=process)
        if hook.subagent:
            return sighting
        return sighting._replace(
            cwd=rows.text(payload, "cwd"), transcript=rows.text(payload, "transcript_path")
        )

    def answer_hook(self, hook: Hook, answer: Answer) -> HookOutput:
        from peerpost.clients.codex import hooks

        return hooks.answer(hook, answer)

    def bookmark(self, transcript: str | None) -> str:
        from peerpost.clients.codex import proof

        return proof.bookmark(transcript)

    def prove(self, transcript: str, bookmark: str | None, digests: Mapping[str, str]) -> Reading:
        from peerpost.clients.codex import proof

        return proof.prove(transcript, bookmark, digests)

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        from peerpost.clients.codex.rollout import last_turns

        return last_turns(transcript)

    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str | None]:
        return [], bookmark

    def installer(self) -> "kit.Installer":
        from peerpost.clients.codex.installer import Installer

        return Installer(self._surroundings)


def _stamp(path: str) -> str | None:
    try:
        return files.stamp(os.stat(path))
    except OSError:
        return None


def connect(surroundings: Surroundings) -> protocol.Client:
    return Codex(surroundings)
