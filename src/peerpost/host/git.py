"""Which repository, checkout and branch a folder is in.

Read from git's own files: starting git once for each session would cost more than the rest of
the roster, and would run whatever a repository's config names.
"""

import os
import re
from typing import NamedTuple

from peerpost.host import files


class Checkout(NamedTuple):
    repo: str | None = None  # the primary checkout, or the bare repository
    worktree: str | None = None
    branch: str | None = None  # None when the head is detached
    primary: bool = False


def checkout(folder: str) -> Checkout:
    """A deleted folder is placed by what is left above it, but has no checkout or branch."""
    start = place = os.path.realpath(files.plain(folder))
    while True:
        try:
            found = _at(place)
        except (OSError, ValueError):
            found = None
        if found:
            return found if os.path.isdir(start) else Checkout(found.repo)
        if place == (place := os.path.dirname(place)):
            return Checkout()


def landmarks(folder: str) -> list[str]:
    """The paths whose change can put the folder in another repository."""
    found, place = [], os.path.realpath(folder)
    while True:
        found.append(os.path.join(place, ".git"))
        if os.path.exists(found[-1]) or place == (place := os.path.dirname(place)):
            return found


def _at(folder: str) -> Checkout | None:
    entry = os.path.join(folder, ".git")
    if os.path.isfile(entry):
        git_folder = _follow(folder, files.read_text(entry).removeprefix("gitdir:"))
    elif os.path.isdir(entry):
        git_folder = entry
    elif all(os.path.exists(os.path.join(folder, name)) for name in ("HEAD", "objects", "refs")):
        return Checkout(_repo_of(folder), None, _branch(folder))
    else:
        return None
    pointer = os.path.join(git_folder, "commondir")
    if os.path.exists(pointer):
        common = _follow(git_folder, files.read_text(pointer))
        return Checkout(_repo_of(common), folder, _branch(git_folder))
    if _is_bare(git_folder):
        return Checkout(_repo_of(git_folder), None, _branch(git_folder))
    return Checkout(_repo_of(git_folder), folder, _branch(git_folder), primary=True)


def _follow(base: str, pointer: str) -> str:
    return os.path.realpath(os.path.join(base, pointer.strip()))


def _repo_of(common: str) -> str:
    if os.path.basename(common) == ".git":
        return os.path.dirname(common)
    submodule_folder = _config(common, "worktree")
    return _follow(common, submodule_folder) if submodule_folder else common


def _is_bare(git_folder: str) -> bool:
    return _config(git_folder, "bare") == "true"


def _config(git_folder: str, key: str) -> str | None:
    text = files.read_bytes(os.path.join(git_folder, "config")).decode(errors="replace")
    found = re.search(rf"^\s*{key}\s*=\s*(.+?)\s*$", text, re.MULTILINE)
    return found[1].strip('"') if found else None


def _branch(git_folder: str) -> str | None:
    head = files.read_bytes(os.path.join(git_folder, "HEAD")).decode(errors="replace").strip()
    name = head.removeprefix("ref: refs/heads/")
    # A reftable repository keeps its head elsewhere, and leaves ".invalid" here.
    return None if name in (head, ".invalid") else name
