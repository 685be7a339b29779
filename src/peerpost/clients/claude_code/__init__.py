"""Claude Code: the terminal, `-p`, the desktop app and VS Code.

Each method loads its module when it is first used: a send should not pay for the installer.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from peerpost.clients import protocol
from peerpost.clients.claude_code import roots
from peerpost.clients.kit import config_roots, rows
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
from peerpost.host import changes, files, processes

if TYPE_CHECKING:
    from peerpost.clients.claude_code.launch import Terms
    from peerpost.clients.kit import installer as kit

# Without it the tools are deferred behind a search, which costs a woken session a round trip.
TOOL_META = {"anthropic/alwaysLoad": True}


class ClaudeCode:
    tool_result = protocol.TOOL_RESULT
    resumes_by_itself = True
    longest_wait_s = (
        110.0  # after 120 s it moves the call to the background, and escapes its result
    )

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._settled: dict[str, tuple[changes.Stamp, Sighting]] = {}

    def survey(self, depth: Depth) -> Survey:
        from peerpost.clients.claude_code.discovery import Discovery

        return Discovery(self._surroundings, depth, self._settled).run()

    def pulse(self, sighting: Sighting) -> object:
        try:
            return files.read_bytes(sighting.detail.path)
        except (OSError, ValueError, AttributeError):
            return None

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        is_its_own = os.path.basename(transcript or "").lower() == f"{session_id}.jsonl"
        if is_its_own and os.path.isfile(transcript or ""):
            return transcript
        places = [root] if root else roots.find(self._surroundings)
        return next(filter(None, (roots.find_transcript(p, session_id) for p in places)), None)

    def resume_command(self, saved: Saved) -> str:
        from peerpost.clients.claude_code import jobs
        from peerpost.host import shell

        usual = os.path.join(self._surroundings.home, ".claude")
        variables = config_roots.variable("CLAUDE_CONFIG_DIR", saved.root, usual)
        # A job that has had no prompt yet has no transcript of its own, and only this opens it.
        job = jobs.read(saved.root or usual, saved.id[:8])
        arguments = ["--resume", os.path.basename(saved.transcript).removesuffix(".jsonl")]
        if job and job.session_id == saved.id:
            arguments = ["attach", job.short_id]
        return shell.line(["claude", *arguments], saved.cwd, variables)

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        by_pid = {processes.local_pid(s.process): s for s in live}
        for distance, pid in enumerate(origin.ancestors):
            if sighting := by_pid.get(pid):
                return Identity(sighting.id, distance, sighting.process)
        # In a sandbox, or behind a daemonized shell, the client is no visible ancestor.
        session_id = self._surroundings.environment.get("CLAUDE_CODE_SESSION_ID")
        return Identity(session_id.lower(), protocol.BY_ENVIRONMENT) if session_id else None

    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        from peerpost.clients.claude_code import carrying

        if sighting.detail is None:
            return Access("next-turn", "it keeps no registry record: gets mail at its next step")
        return carrying.access(self._surroundings, sighting, has_courier=has_courier)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        from peerpost.clients.claude_code import carrying

        carrying.carry(self._surroundings, sighting.detail, route, text, sender)

    def read_hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> Hook:
        from peerpost.clients.claude_code import hooks

        hook = hooks.read(payload, self._surroundings)
        if payload.get("permission_mode") == "plan":
            # Where bypassing is allowed, Claude Code asks for nothing in this mode either.
            terms = self._own_terms()
            hook = hook._replace(mode="asks" if terms and not terms.may_bypass else "bypasses")
        return hook._replace(kind="other") if self._hosts_no_conversation(hook) else hook

    def _own_terms(self) -> "Terms | None":
        from peerpost.clients.claude_code import launch, registry

        with suppress(OSError, ValueError):
            return launch.terms(
                registry.read(roots.default(self._surroundings), self._client_pid())
            )
        return None

    def _hosts_no_conversation(self, hook: Hook) -> bool:
        """A spare process and a window whose conversation has left it run these two hooks too."""
        from peerpost.clients.claude_code import registry

        if hook.kind in ("start", "end"):
            with suppress(OSError, ValueError):
                record = registry.read(roots.default(self._surroundings), self._client_pid())
                is_same = record.session_id == hook.session_id
                return is_same and (record.is_spare or record.parked_as is not None)
        return False

    def sight(self, hook: Hook) -> Sighting:
        from peerpost.clients.claude_code import discovery, registry

        root, payload = roots.default(self._surroundings), dict(hook.payload)
        process = processes.find(self._client_pid())
        sighting = Sighting(hook.session_id, "running", root, cwd=rows.text(payload, "cwd"))
        with suppress(OSError, ValueError):
            record = registry.read(root, self._client_pid())
            # At a start or a switch, the record may still be of the session before.
            record = record._replace(session_id=hook.session_id, name=None)
            sighting = discovery.sighting_of(record, "running", process.key if process else None)
        return sighting._replace(
            process=process.key if process else None,
            transcript=rows.text(payload, "transcript_path"),
            after_clear=payload.get("source") == "clear",
        )

    def answer_hook(self, hook: Hook, answer: Answer) -> HookOutput:
        from peerpost.clients.claude_code import carrying, hooks

        event, bell = hook.payload.get("hook_event_name"), None
        with suppress(OSError):
            # A `cd` ends the watch unless the path is given again.
            if event in ("SessionStart", "CwdChanged"):
                bell = carrying.arm_bell(self._surroundings, self._client_pid())
            elif event == "SessionEnd" and hook.payload.get("reason") not in ("clear", "resume"):
                os.unlink(carrying.bell_path(self._surroundings, self._client_pid()))
        if hook.kind == "start" and self._is_strict_without_us():
            line = f"peerpost: {carrying.STRICT}: {carrying.strict_remedy(self._surroundings)}."
            answer = answer._replace(for_person="\n".join(filter(None, [line, answer.for_person])))
        return hooks.answer(hook, answer, bell)

    def _is_strict_without_us(self) -> bool:
        terms = self._own_terms()
        return terms is not None and terms.lacks_server

    def pause_of(self, saved: Saved) -> protocol.Pause | None:
        from peerpost.clients.claude_code import desktop

        return (
            desktop.pause_of(self._surroundings, saved.id) if saved.surface == "desktop" else None
        )

    def describe_records(self) -> list[str]:
        from peerpost.clients.claude_code import report

        return list(report.lines(self._surroundings))

    def _client_pid(self) -> int:
        """The courier and the hooks are the client's children, unless a shell stands between."""
        from peerpost.clients.claude_code import registry

        root = roots.default(self._surroundings)
        if os.path.exists(registry.path_of(root, processes.parent())):
            return processes.parent()
        given = self._surroundings.environment.get("CLAUDE_PID", "")
        near = processes.ancestors()[:2]
        known = (p for p in near if str(p) == given or os.path.exists(registry.path_of(root, p)))
        return next(known, processes.parent())

    def bookmark(self, transcript: str | None) -> str:
        from peerpost.clients.claude_code import proof

        return proof.bookmark(transcript)

    def prove(self, transcript: str, bookmark: str | None, digests: Mapping[str, str]) -> Reading:
        from peerpost.clients.claude_code import proof

        return proof.prove(transcript, bookmark, digests)

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        from peerpost.clients.claude_code.transcript import last_turns

        return last_turns(transcript)

    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str | None]:
        from peerpost.clients.claude_code import lost_messages

        opened_at = sighting.detail.started_at if sighting.detail else 0
        return lost_messages.find(transcript, bookmark, opened_at)

    def installer(self) -> "kit.Installer":
        from peerpost.clients.claude_code.installer import Installer

        return Installer(self._surroundings)


def connect(surroundings: Surroundings) -> protocol.Client:
    return ClaudeCode(surroundings)
