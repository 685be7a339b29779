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
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.sessions import callers, fences
from peerpost.spaces import contacts
from peerpost.store.rows import SessionRow


@dataclass
class Shares:
    """What is shared at one moment. Two are equal if they share the same."""

    office: Office = field(compare=False)
    folders: list[str]
    sessions: list[str]
    isolated: list[str]
    _covered: dict[str | None, bool] = field(default_factory=dict, compare=False)

    def lists(self, row: SessionRow) -> bool:
        """Whether the Space can list the session and write to it."""
        if row.client == MAILBOX or row.id in self.sessions:
            return row.nickname == names.TERMINAL or not obstacle(self.office, row.cwd)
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
            self._covered[folder] = is_chosen and not (is_in_doubt or obstacle(self.office, folder))
        return self._covered[folder]


def current(office: Office) -> Shares:
    folders, sessions = (office.store.values("shares", kind=k) for k in ("folder", "session"))
    isolated = [EVERYTHING] if _isolation_fault(office) else [*office.settings.isolated_repos]
    return Shares(office, folders, sessions, isolated)


def obstacle(office: Office, folder: str | None) -> str | None:
    """Why the folder cannot be shared whatever was chosen, with the remedy."""
    if fault := _isolation_fault(office):
        return f"nothing is shared for now. {fault}"
    if office.settings.isolated_repos and (isolated := fences._enclosure(office, folder)):
        remedy = f"Its person can change isolated_repos in {office.settings_path}"
        return f"{isolated} is isolated. {remedy}"
    return None


def _isolation_fault(office: Office) -> str | None:
    """The fault in the settings that leaves `isolated_repos` in doubt, if there is one."""
    return fences.doubt(office, "isolated_repos")


def _around(shared: list[str], folder: str | None) -> list[str]:
    """Those of the shared folders that hold this one, or the repository that it belongs to."""
    places = [*filter(None, (folder, git.checkout(folder).repo))] if folder and shared else []
    return [
        each
        for each in shared
        if each == EVERYTHING or any(files.is_inside(place, each) for place in places)
    ]


def repository_here(office: Office) -> tuple[list[str], str | None]:
    """What a plain `join` shares: the repository that it runs in, or nothing and the reason."""
    if (repo := git.checkout(os.getcwd()).repo) is None:
        return [], "this folder is in no git repository"
    if files.is_inside(os.path.expanduser("~"), repo):
        return [], f"the repository here, {repo}, holds your whole home folder"
    why_not = obstacle(office, repo)
    return ([], why_not) if why_not else ([storable(repo)], None)


def checked(office: Office, path: str) -> str:
    """The folder at a path that a person wants to share, as it is stored."""
    folder = _absolute(path)
    if folder != EVERYTHING and not (path and os.path.isdir(folder)):
        raise Refused(
            "bad-path", f"'{one_line(path)}' is no folder. Name one, or '*' in quotes for all."
        )
    if why_not := obstacle(office, None if folder == EVERYTHING else folder):
        raise Refused("not-allowed", f"{one_line(path)} cannot be shared: {why_not}.")
    return storable(folder)


def _absolute(path: str) -> str:
    return path if path == EVERYTHING else os.path.realpath(os.path.expanduser(path))


def share(office: Office, path: str) -> None:
    callers.require_person(office, "Sharing a folder")
    contacts.full_name(office, None)
    add(office, [checked(office, path)])


def add(office: Office, folders: list[str]) -> None:
    with office.store.transaction():
        for folder in folders:
            office.store.write("add_share", folder=folder)
        office.store.write("finish_chore", name="publish", at=0)  # for its stopped sessions
        elsewhere.ring_link(office, to_survey=True)


def unshare(office: Office, path: str) -> None:
    """Take back all that is shared at or below the path, which need not exist any more."""
    callers.require_person(office, "Unsharing a folder")
    contacts.full_name(office, None)
    folder, store = storable(_absolute(path)), office.store
    with store.transaction():
        shares = current(office)
        ended = [
            each
            for each in shares.folders
            if _around([folder], None if each == EVERYTHING else each)
        ]
        if wider := [each for each in _around(shares.folders, folder) if each not in ended]:
            raise Refused(
                "still-shared",
                f"{one_line(path)} is shared as a part of {wider[0]}, so nothing was changed. Run "
                f"`{command('unshare', wider[0])}`, then share the folders that you want.",
            )
        ended += [each for each in shares.sessions if _around([folder], office.session(each).cwd)]
        if not ended and folder != EVERYTHING:
            raise Refused(
                "bad-path", f"{one_line(path)} is not shared. `peerpost space share` lists what is."
            )
        for name in ended:
            store.write("drop_shares", name=name)
        elsewhere.ring_link(office, to_survey=True)


def command(verb: str, folder: str) -> str:
    """`space share` or `space unshare` for the folder, as a line for a shell."""
    return f"peerpost space {verb} {shlex.quote(folder)}"


def why_unlisted(office: Office, row: SessionRow) -> str:
    folder = row.cwd and (git.checkout(row.cwd).repo or row.cwd)
    return obstacle(office, row.cwd) or (
        "its folder is not shared, so it can write out and be answered, but is not listed. Its "
        f"person can run `{command('share', folder or EVERYTHING)}`"
    )


def is_hub_up_to_date(office: Office) -> bool:
    """Whether the hub lists each running session that is shared, and none that is not."""
    shares, published = current(office), dict(office.store.tuples("published"))
    for row in map(office.session, {*published, *office.live}):
        has_place = '"cwd":"' in published.get(row.id, "")
        if shares.lists(row) != (row.id in published) or has_place > shares.shows_place_of(row):
            return False
    return True
