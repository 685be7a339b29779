"""Which of this profile's sessions its home Space can list and write to.

The hub is told of every mailbox, and of the sessions in shared folders. Any other session can
write out, and takes only the answers to what it wrote.
"""

import os
import shlex
from dataclasses import dataclass, field

from peerpost.core import names
from peerpost.core.errors import Refused
from peerpost.core.records import MAILBOX
from peerpost.core.settings import EVERYTHING
from peerpost.core.text import one_line, storable
from peerpost.host import files, git
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences
from peerpost.store.rows import SessionRow


@dataclass
class Shares:
    """What is shared at one moment. Two are equal if they share the same."""

    runtime: Runtime = field(compare=False)
    folders: list[str]
    sessions: list[str]
    isolated: list[str]
    _covered: dict[str | None, bool] = field(default_factory=dict, compare=False)

    def lists(self, row: SessionRow) -> bool:
        """Whether the Space can list the session and write to it."""
        if row.client == MAILBOX or row.id in self.sessions:
            return row.nickname == names.TERMINAL or not obstacle(self.runtime, row.cwd)
        return self.covers(row.cwd)

    def shows_place_of(self, row: SessionRow) -> bool:
        """Whether the Space may know the session's folder, repository and branch."""
        return self.covers(row.cwd) if row.client == MAILBOX else self.lists(row)

    def handle_of(self, row: SessionRow) -> str | None:
        """The session's handle, unless it names a folder that the Space may not know."""
        # A mailbox moves with its last command, and keeps the handle from its first.
        here = names.handle(os.path.basename(row.cwd or ""), row.id).rpartition("-")[0]
        has_moved = row.client == MAILBOX and row.handle.rpartition("-")[0] != here
        return row.handle if self.shows_place_of(row) and not has_moved else None

    def covers(self, folder: str | None) -> bool:
        if folder not in self._covered:
            is_chosen = bool(_around(self.folders, folder))
            # A folder that is gone may have been a worktree of an isolated repository.
            is_in_doubt = self.isolated and not os.path.isdir(folder or "")
            self._covered[folder] = is_chosen and not (
                is_in_doubt or obstacle(self.runtime, folder)
            )
        return self._covered[folder]


def current(runtime: Runtime) -> Shares:
    folders, sessions = (runtime.store.spaces.shares(k) for k in ("folder", "session"))
    is_in_doubt = fences.doubt(runtime, "isolated_repos")
    isolated = [EVERYTHING] if is_in_doubt else [*runtime.settings.isolated_repos]
    return Shares(runtime, folders, sessions, isolated)


def obstacle(runtime: Runtime, folder: str | None) -> str | None:
    """Why the folder cannot be shared whatever was chosen, with the remedy."""
    if fault := fences.doubt(runtime, "isolated_repos"):
        return f"nothing is shared for now. {fault}"
    if runtime.settings.isolated_repos and (isolated := fences.enclosure(runtime, folder)):
        remedy = f"Its person can change isolated_repos in {runtime.settings_path}"
        return f"{isolated} is isolated. {remedy}"
    return None


def _around(shared: list[str], folder: str | None) -> list[str]:
    """Those of the shared folders that hold this one, or the repository that it belongs to."""
    places = [*filter(None, (folder, git.checkout(folder).repo))] if folder and shared else []
    return [
        each
        for each in shared
        if each == EVERYTHING or any(files.is_inside(place, each) for place in places)
    ]


def repository_here(runtime: Runtime) -> tuple[list[str], str | None]:
    """What a plain `join` shares: the repository that it runs in, or nothing and the reason."""
    if (repo := git.checkout(os.getcwd()).repo) is None:
        return [], "this folder is in no git repository"
    if files.is_inside(os.path.expanduser("~"), repo):
        return [], f"the repository here, {repo}, holds your whole home folder"
    why_not = obstacle(runtime, repo)
    return ([], why_not) if why_not else ([storable(repo)], None)


def checked(runtime: Runtime, path: str) -> str:
    """The folder at a path that a person wants to share, as it is stored."""
    folder = _absolute(path)
    if folder != EVERYTHING and not (path and os.path.isdir(folder)):
        raise Refused(
            "bad-path", f"'{one_line(path)}' is no folder. Name one, or '*' in quotes for all."
        )
    if why_not := obstacle(runtime, None if folder == EVERYTHING else folder):
        raise Refused("not-allowed", f"{one_line(path)} cannot be shared: {why_not}.")
    return storable(folder)


def _absolute(path: str) -> str:
    return path if path == EVERYTHING else os.path.realpath(os.path.expanduser(path))


def add(runtime: Runtime, folders: list[str]) -> None:
    with runtime.store.transaction():
        for folder in folders:
            runtime.store.spaces.add_share(folder)
        runtime.store.upkeep.finish_chore("publish", 0)  # for its stopped sessions
        link_process.ring_link(runtime, to_survey=True)


def remove(runtime: Runtime, path: str) -> None:
    """Take back all that is shared at or below the path, which need not exist any more."""
    folder, store = storable(_absolute(path)), runtime.store
    with store.transaction():
        shares = current(runtime)
        ended = [
            each
            for each in shares.folders
            if _around([folder], None if each == EVERYTHING else each)
        ]
        if wider := [each for each in _around(shares.folders, folder) if each not in ended]:
            raise Refused(
                "still-shared",
                f"{one_line(path)} is shared as a part of {wider[0]}, so nothing was changed. Run "
                f"`{_command('unshare', wider[0])}`, then share the folders that you want.",
            )
        ended += [each for each in shares.sessions if _around([folder], runtime.session(each).cwd)]
        if not ended and folder != EVERYTHING:
            raise Refused(
                "bad-path", f"{one_line(path)} is not shared. `peerpost space share` lists what is."
            )
        for name in ended:
            store.spaces.drop_shares(name)
        link_process.ring_link(runtime, to_survey=True)


def _command(verb: str, folder: str) -> str:
    """`space share` or `space unshare` for the folder, as a line for a shell."""
    return f"peerpost space {verb} {shlex.quote(folder)}"


def why_unlisted(runtime: Runtime, row: SessionRow) -> str:
    folder = row.cwd and (git.checkout(row.cwd).repo or row.cwd)
    return obstacle(runtime, row.cwd) or (
        "its folder is not shared, so it can write out and be answered, but is not listed. Its "
        f"person can run `{_command('share', folder or EVERYTHING)}`"
    )


def is_hub_up_to_date(runtime: Runtime, snapshot: Snapshot) -> bool:
    """Whether the hub lists each running session that is shared, and none that is not."""
    shares, published = current(runtime), dict(runtime.store.spaces.published())
    for row in map(runtime.session, {*published, *snapshot.live}):
        has_place = '"cwd":"' in published.get(row.id, "")
        if shares.lists(row) != (row.id in published) or has_place > shares.shows_place_of(row):
            return False
    return True
