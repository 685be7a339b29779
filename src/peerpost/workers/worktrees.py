"""A git worktree for a worker. peerpost never removes one."""

import os
import subprocess
from typing import NamedTuple

from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.core.text import one_line
from peerpost.host import files, git, locks
from peerpost.host.programs import on_path
from peerpost.runtime.context import Runtime

# Inside the repository, since some clients trust a folder by its path alone.
_FOLDER = ".worktrees"
_LOCK_WAIT_S = 600
# The folder may be one that its person has not trusted with running anything.
_NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


class Worktree(NamedTuple):
    origin: str  # the checkout from whose head it branches
    path: str
    folder: str  # the place in it that matches the one asked for
    branch: str


def plan(folder: str, name: str) -> Worktree:
    found = git.checkout(folder)
    if not (found.repo and found.worktree):
        message = f"{folder} is in no git checkout. Name one with --in, or leave out --worktree."
        raise Refused("bad-path", message)
    path = os.path.join(os.path.realpath(os.path.join(found.repo, _FOLDER)), name)
    below = os.path.normpath(os.path.join(path, os.path.relpath(folder, found.worktree)))
    return Worktree(found.worktree, path, below, name)


def make(runtime: Runtime, worktree: Worktree) -> None:
    """Add the worktree, unless it is there. A branch of that name is used as it stands."""
    with locks.held(os.path.join(runtime.folder, "worktrees.lock"), _LOCK_WAIT_S, create=True):
        if git.checkout(worktree.path).worktree != worktree.path:
            _add(runtime, worktree)
    os.makedirs(worktree.folder, exist_ok=True)  # git keeps no empty or ignored folder


def _add(runtime: Runtime, worktree: Worktree) -> None:
    if not (program := on_path("git", runtime.environment)):
        raise EnvironmentFault("cannot-launch", "--worktree needs `git` on the PATH. Install it.")

    def run(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [program, *_NO_PROGRAMS, *arguments],
            cwd=worktree.origin,
            env={k: v for k, v in runtime.environment.items() if k not in _OF_ANOTHER_CHECKOUT},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )

    if run("rev-parse", "--verify", "HEAD").returncode:
        message = f"git finds no commit in {worktree.origin} to branch from. Make one first."
        raise Refused("bad-path", message)
    if not os.path.exists(above := os.path.dirname(worktree.path)):
        files.replace(os.path.join(above, ".gitignore"), b"*\n")
    is_new = run("rev-parse", "--verify", f"refs/heads/{worktree.branch}").returncode
    place = ["-b", worktree.branch, worktree.path] if is_new else [worktree.path, worktree.branch]
    if (done := run("worktree", "add", "--quiet", *place)).returncode:
        said = one_line(done.stderr.decode(errors="replace"), 400)
        raise Refused("bad-path", f"git made no worktree ({said}). Mend that, or use another name.")


_OF_ANOTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as set for a git hook
