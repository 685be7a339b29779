"""Where pi keeps its settings and its transcripts."""

import os
from collections.abc import Iterator
from contextlib import suppress

from peerpost.clients.kit import config_roots, rows
from peerpost.clients.pi import entries, ids
from peerpost.clients.protocol import Surroundings
from peerpost.host import files


def default(surroundings: Surroundings) -> str:
    chosen = surroundings.environment.get("PI_CODING_AGENT_DIR")
    usual = os.path.join(surroundings.home, ".pi", "agent")
    return os.path.abspath(os.path.expanduser(chosen)) if chosen else usual


def find(surroundings: Surroundings) -> list[str]:
    return config_roots.find(surroundings, default(surroundings), ".pi", "agent")


def settings(root: str) -> rows.Row:
    try:
        return files.read_object(os.path.join(root, "settings.json"))
    except (OSError, ValueError):
        return {}


def folder_for(root: str, cwd: str) -> str:
    """Where sessions that began in `cwd` are kept, unless the person chose another place."""
    inner = cwd[1:] if cwd[:1] in "/\\" else cwd
    for separator in "/\\:":
        inner = inner.replace(separator, "-")
    return os.path.join(root, "sessions", f"--{inner}--")


def chosen_folders(surroundings: Surroundings, root: str, cwd: str | None = None) -> list[str]:
    """Places that the person chose. A relative one is below each session's own folder."""
    variable = surroundings.environment.get("PI_CODING_AGENT_SESSION_DIR")
    given = filter(None, [variable, rows.text(settings(root), "sessionDir")])
    paths = (os.path.join(cwd or "", os.path.expanduser(path)) for path in given)
    return [path for path in paths if os.path.isabs(path)]


def all_folders(surroundings: Surroundings, root: str) -> list[str]:
    """Raises OSError."""
    usual = [entry.path for entry in files.entries(os.path.join(root, "sessions"))]
    return usual + chosen_folders(surroundings, root)


def transcripts(folder: str) -> Iterator[tuple[str, str]]:
    """Each session's id and file. Raises OSError."""
    for entry in files.entries(folder):
        is_transcript = entry.name.endswith(".jsonl") and entry.is_file()
        if is_transcript and (session_id := ids.of_file(entry.name) or _id_in(entry.path)):
            yield session_id, entry.path


def _id_in(path: str) -> str | None:
    """`/import` keeps the name of the file that it was given."""
    with suppress(OSError):
        header = entries.header(path)
        if header.get("type") == "session" and (pi_id := rows.text(header, "id")):
            return ids.ours(pi_id, rows.text(header, "timestamp") or "")
    return None


def find_transcript(surroundings: Surroundings, session_id: str) -> str | None:
    for root in find(surroundings):
        with suppress(OSError):
            for folder in all_folders(surroundings, root):
                if path := dict(transcripts(folder)).get(session_id):
                    return path
    return None
