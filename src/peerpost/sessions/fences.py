"""What stays in a repository: its transcripts by default, and its mail too if it is isolated."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL
from peerpost.core.records import MAILBOX
from peerpost.core.settings import EVERYTHING
from peerpost.host import files, git
from peerpost.runtime.context import Runtime
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow


class Fence(NamedTuple):
    setting: str
    why: str  # with the remedy


class Reader:
    """Whose transcripts a caller may read. It remembers, so make one for each answer."""

    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        self._runtime, self._settings = runtime, runtime.settings
        self._isolated = _isolated(runtime)
        is_all_open = EVERYTHING in self._settings.open_repos and not self._isolated
        self.reads_all = caller.mode == "person" or is_all_open
        self._agent, self._folder = (None, None) if self.reads_all else _seat(runtime, caller)
        self._repository = _repository(self._folder) if self._folder else None
        self._enclosure = enclosure(runtime, self._folder)
        workers = runtime.store.launches.workers_of(caller.agent or caller.id)
        self._workers = {each.id for each in workers}
        self._fences: dict[str | None, Fence | None] = {}

    def fence(self, session_id: str, folders: Iterable[str | None]) -> Fence | None:
        """What keeps a session's transcript from the caller, if anything does.

        `folders` are all in which the session has worked. Each must be open to the caller, since
        a conversation that moves takes along what it has learnt. Only isolation keeps a worker's
        from its starter.
        """
        if self.reads_all or session_id == self._agent:
            return None
        for folder in folders:
            if folder not in self._fences:
                self._fences[folder] = self._fence_around(folder)
            fence = self._fences[folder]
            if fence and not (fence.setting == "open_repos" and session_id in self._workers):
                return fence
        return None

    def _fence_around(self, folder: str | None) -> Fence | None:
        runtime = self._runtime
        if self._isolated and (theirs := enclosure(runtime, folder)) != self._enclosure:
            return Fence("isolated_repos", _why_isolated(runtime, self._enclosure or theirs))
        if folder and self._is_own(folder):
            return None
        if is_listed(folder, self._settings.open_repos):
            if self._isolated and not (folder and (os.path.isdir(folder) or _repository(folder))):
                return Fence("isolated_repos", "its folder is gone, and may have been isolated")
            return None
        own = f"your {'repository' if self._repository else 'folder'}"
        place = f"it has worked in {folder}, outside {own}" if folder else "its folder is not known"
        remedy = f"Its person can add folders to open_repos in {runtime.settings_path}"
        return Fence("open_repos", f"{place}. {doubt(runtime, 'open_repos') or remedy}")

    def _is_own(self, folder: str) -> bool:
        """Outside git, that is the caller's folder and the plain folders below it."""
        if self._repository or not self._folder:
            return bool(self._repository) and _repository(folder) == self._repository
        if not files.is_inside(folder, self._folder):
            return False
        if files.is_inside(self._folder, folder):
            return True
        # One that is gone may have been a repository.
        return os.path.isdir(folder) and not (_holds_home(self._folder) or _repository(folder))


def _seat(runtime: Runtime, caller: Caller) -> tuple[str | None, str | None]:
    """The agent session that a call is made in, and the folder that counts as the caller's.

    That is the session's own, since a shell can change to any other.
    """
    row = runtime.session(caller.agent) if caller.agent else None
    return (row.id, row.cwd) if row else (None, caller.folder)


def between(runtime: Runtime, caller: Caller, other: SessionRow) -> str | None:
    """Why nothing may pass between the caller and that session, if so. People pass freely."""
    if caller.mode == "person" or other.nickname == TERMINAL or not _isolated(runtime):
        return None
    own = runtime.session(caller.agent or caller.id)
    ours, theirs = enclosure(runtime, own.cwd), enclosure(runtime, other.cwd)
    if ours == theirs or _is_persons(runtime, caller, other):
        return None
    return _why_isolated(runtime, ours or theirs)


def check(runtime: Runtime, caller: Caller, other: SessionRow) -> None:
    if fence := between(runtime, caller, other):
        raise Refused("not-allowed", f"{fence}.")


def check_folder(runtime: Runtime, caller: Caller, folder: str) -> None:
    """Refuse a folder whose sessions would be isolated from the caller."""
    if caller.mode != "person":
        ours = enclosure(runtime, runtime.session(caller.agent or caller.id).cwd)
        if ours != (theirs := enclosure(runtime, folder)):
            raise Refused("not-allowed", f"{_why_isolated(runtime, ours or theirs)}.")


def doubt(runtime: Runtime, guard: str) -> str | None:
    """If the guard's setting cannot be read: why, with the remedy."""
    if (fault := runtime.settings.doubts.get(guard)) is None:
        return None
    return f"The setting {guard} is in doubt until {runtime.settings_path} is corrected: {fault}"


def is_listed(folder: str | None, entries: Sequence[str]) -> bool:
    """Whether a setting's list takes in the folder, or the repository that it belongs to."""
    if EVERYTHING in entries or not (folder and entries):
        return EVERYTHING in entries
    repository = _repository(folder)
    for entry in map(_absolute, filter(None, entries)):
        checkout = git.checkout(entry)
        whole = checkout.repo if checkout.worktree == os.path.realpath(entry) else None
        if files.is_inside(folder, entry) or (
            repository and files.is_inside(repository, whole or entry)
        ):
            return True
    return False


def _is_persons(runtime: Runtime, caller: Caller, other: SessionRow) -> bool:
    """A person's script may be answered, wherever it runs."""
    return (
        other.client == MAILBOX
        and runtime.store.mail.last_mode_towards(caller.id, other.id) == "person"
    )


def _isolated(runtime: Runtime) -> Sequence[str]:
    """While the setting is in doubt, any repository may be isolated."""
    settings = runtime.settings
    return [EVERYTHING] if "isolated_repos" in settings.doubts else settings.isolated_repos


def _why_isolated(runtime: Runtime, place: str | None) -> str:
    if cause := doubt(runtime, "isolated_repos"):
        return f"{place} may be isolated from other repositories. {cause}"
    remedy = f"Its person can change isolated_repos in {runtime.settings_path}"
    return f"{place} is isolated from other repositories. {remedy}"


def enclosure(runtime: Runtime, folder: str | None) -> str | None:
    """The innermost isolated repository or folder that this one lies in."""
    entries = [*filter(None, _isolated(runtime))]
    if not (folder and entries):
        return None
    place = _place(folder)
    fenced = [place if entry == EVERYTHING else _place(_absolute(entry)) for entry in entries]
    around = (f for f in fenced if files.is_inside(place, f) or files.is_inside(folder, f))
    return max(around, key=len, default=None)


def _absolute(entry: str) -> str:
    """Every process must read a relative path alike, whatever its working folder."""
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(entry))


def _place(folder: str) -> str:
    """All worktrees of a repository are one place."""
    return _repository(folder) or os.path.realpath(folder)


def _repository(folder: str) -> str | None:
    """A repository of dotfiles in the home folder does not make all that is there one project."""
    repository = git.checkout(folder).repo
    return None if repository is None or _holds_home(repository) else repository


def _holds_home(folder: str) -> bool:
    return files.is_inside(os.path.expanduser("~"), folder)
