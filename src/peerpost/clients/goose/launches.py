"""Goose's processes, and what their command lines tell of the sessions that they have open."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.goose.database import GooseSession
from peerpost.clients.kit.discovery import option
from peerpost.host import processes
from peerpost.host.processes import Process

_SURFACES = {None: "cli", "session": "cli", "s": "cli", "run": "headless", "acp": "acp"}
_SERVERS = ("acp", "serve", "web", "agent", "gateway")
_SESSION_CHORES = ("list", "remove", "export", "import", "diagnostics", "help")
_CREATION_S = 30  # from the start of a process to the row of its new session


class Launch(NamedTuple):
    process: Process
    arguments: list[str]

    @property
    def command(self) -> str | None:
        return self.arguments[0] if self.arguments else None

    @property
    def surface(self) -> str | None:
        return _SURFACES.get(self.command, self.command if self.is_server else None)

    @property
    def is_server(self) -> bool:
        return self.command in _SERVERS

    @property
    def opens_sessions(self) -> bool:
        is_chore = any(word in _SESSION_CHORES for word in self.arguments[1:2])
        return self.surface is not None and not is_chore

    @property
    def resumes(self) -> bool:
        return bool({"--resume", "-r"} & set(self.arguments)) and "--fork" not in self.arguments


def of(pid: int) -> Launch | None:
    arguments = processes.arguments(pid)
    if arguments and os.path.basename(arguments[0]).lower().startswith("goose"):
        with suppress(processes.Hidden):
            if process := processes.find(pid):
                return Launch(process, arguments[1:])
    return None


def nearest(pids: Iterable[int]) -> Launch | None:
    return next(filter(None, map(of, pids)), None)


def running() -> list[Launch]:
    """List the Goose processes that open sessions, oldest first."""
    found = [each for each in map(of, processes.pids()) if each and each.opens_sessions]
    return sorted(found, key=lambda each: each.process.started_at)


def candidates(
    launches: list[Launch], sessions: list[GooseSession], makers: Mapping[str, str]
) -> dict[str, list[GooseSession]]:
    """By process key, the sessions that each may have open. `/new` leaves no trace of its window.

    `sessions` are those that have changed since the oldest of the processes started.
    `makers` has, for some of them, the process that is known to have made it.
    """
    folders = {each.process.key: processes.folder(each.process.pid) for each in launches}
    launches = [each for each in launches if folders[each.process.key]]  # not another user's
    free = sorted(sessions, key=_order_of_creation)
    found: dict[str, list[GooseSession]] = {}
    for launch in launches:
        key = launch.process.key
        possible = [s for s in free if launch.resumes or makers.get(s.id, key) == key]
        first = _first_session(launch, folders[key], possible)
        found[key] = [first] if first else []
        # Several processes can resume one session, but only one has made it.
        free = [session for session in free if session != first or launch.resumes]
    taken = {session.id for group in found.values() for session in group}
    for launch in launches:
        key, began = launch.process.key, int(launch.process.started_at)
        others = [each for each in free if each.id not in taken and each.updated_at >= began]
        if not launch.is_server:
            others = [each for each in others if each.cwd == folders[key] and each.kind != "acp"]
        if found[key]:
            first_made = _order_of_creation(found[key][0])
            made_since = (s for s in others if s.created_at >= began and s.id not in makers)
            later = [each for each in made_since if _order_of_creation(each) > first_made]
            others = [] if launch.command == "run" else later
        found[key] += others
    return found


def _first_session(
    launch: Launch, folder: str | None, sessions: list[GooseSession]
) -> GooseSession | None:
    if launch.is_server:
        return None
    began, name = int(launch.process.started_at), option(launch.arguments, "--name", "-n")
    if launch.resumes:
        own_id = option(launch.arguments, "--session-id", "--id")
        named = [s for s in sessions if s.own_id == own_id or (name and s.name == name)]
        return named[0] if len(named) == 1 else None
    here = (session for session in sessions if session.cwd == folder and session.kind != "acp")
    made = [session for session in here if 0 <= session.created_at - began <= _CREATION_S]
    # Goose keeps whole seconds, so a row from the process's first second can be older than it.
    likely = [s for s in made if s.created_at > began or (s.name if s.is_named else None) == name]
    return next(iter(likely or made), None)


def _order_of_creation(session: GooseSession) -> tuple[float, int, str]:
    return session.created_at, len(session.id), session.id
