"""Where Claude Code keeps its records."""

import os
import re
from contextlib import suppress

from peerpost.clients.kit import config_roots
from peerpost.clients.protocol import Surroundings
from peerpost.host import files


def default(surroundings: Surroundings) -> str:
    chosen = surroundings.environment.get("CLAUDE_CONFIG_DIR")
    return os.path.abspath(chosen or os.path.join(surroundings.home, ".claude"))


def find(surroundings: Surroundings) -> list[str]:
    return config_roots.find(surroundings, default(surroundings), ".claude")


def find_transcript(root: str, session_id: str, cwd: str | None = None) -> str | None:
    projects, name = os.path.join(root, "projects"), f"{session_id}.jsonl"
    if cwd and os.path.isfile(usual := os.path.join(project_folder(root, cwd), name)):
        return usual
    # A session that was resumed elsewhere, or entered a worktree, keeps its file where it began.
    with suppress(OSError):
        found = (os.path.join(folder.path, name) for folder in files.entries(projects))
        return max(filter(os.path.isfile, found), key=os.path.getmtime, default=None)
    return None


def project_folder(root: str, cwd: str) -> str:
    return os.path.join(root, "projects", re.sub("[^A-Za-z0-9]", "-", cwd))
