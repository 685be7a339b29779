"""The `isolated_repos` setting: what happens in such a repository stays in it."""

import os

from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL
from peerpost.host import git
from peerpost.office.callers import Caller
from peerpost.office.context import Office
from peerpost.store.rows import SessionRow


def between(office: Office, caller: Caller, other: SessionRow) -> str | None:
    """Why nothing may pass between the caller and that session, if so. People pass freely."""
    if not office.settings.isolated_repos or caller.mode == "person" or other.nickname == TERMINAL:
        return None
    ours, theirs = _place(office.session(caller.agent or caller.id).cwd), _place(other.cwd)
    isolated = office.settings.isolated_repos
    fenced = {_place(os.path.expanduser(path)) for path in isolated if path != "*"}
    for place in (ours, theirs) if ours != theirs else ():
        if place and ("*" in isolated or place in fenced):
            return (
                f"{place} is isolated from other repositories. Its person can change "
                f"isolated_repos in {office.settings_path}"
            )
    return None


def check(office: Office, caller: Caller, other: SessionRow) -> None:
    if fence := between(office, caller, other):
        raise Refused("not-allowed", f"{fence}.")


def _place(folder: str | None) -> str | None:
    return folder and (git.checkout(folder).repo or os.path.realpath(folder))
