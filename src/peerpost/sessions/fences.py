"""The `isolated_repos` setting: what happens in such a repository stays in it."""

import os

from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL
from peerpost.core.records import MAILBOX
from peerpost.host import files, git
from peerpost.runtime.context import Office
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow


def between(office: Office, caller: Caller, other: SessionRow) -> str | None:
    """Why nothing may pass between the caller and that session, if so. People pass freely."""
    if not office.settings.isolated_repos or caller.mode == "person" or other.nickname == TERMINAL:
        return None
    own = office.session(caller.agent or caller.id)
    ours, theirs = _enclosure(office, own.cwd), _enclosure(office, other.cwd)
    if ours == theirs or _is_persons(office, caller, other):
        return None
    return (
        f"{ours or theirs} is isolated from other repositories. Its person can change "
        f"isolated_repos in {office.settings_path}"
    )


def check(office: Office, caller: Caller, other: SessionRow) -> None:
    if fence := between(office, caller, other):
        raise Refused("not-allowed", f"{fence}.")


def _is_persons(office: Office, caller: Caller, other: SessionRow) -> bool:
    """A person's script may be answered, wherever it runs."""
    pair = {"sender": other.id, "session": caller.id}
    return other.client == MAILBOX and office.store.value("last_mode_towards", **pair) == "person"


def _enclosure(office: Office, folder: str | None) -> str | None:
    """The innermost isolated repository or folder that this one lies in."""
    if not folder:
        return None
    home, place = os.path.expanduser("~"), _place(folder)
    fenced = [
        # Every process must read a relative path alike, whatever its working folder.
        place if entry == "*" else _place(os.path.join(home, os.path.expanduser(entry)))
        for entry in filter(None, office.settings.isolated_repos)
    ]
    around = (f for f in fenced if files.is_inside(place, f) or files.is_inside(folder, f))
    return max(around, key=len, default=None)


def _place(folder: str) -> str:
    """All worktrees of a repository are one place."""
    return git.checkout(folder).repo or os.path.realpath(folder)
