"""Where pi keeps its settings and its transcripts."""

import os
from collections.abc import Iterator
from contextlib import suppress

from peerpost.clients.kit import rows
from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.pi import entries
from peerpost.clients.protocol import Surroundings
from peerpost.host import files

ROOTS = ConfigRoots("pi", "PI_CODING_AGENT_DIR", (".pi", "agent"), expands_tilde=True)
default, find, command = ROOTS.default, ROOTS.find, ROOTS.command


def settings(root: str) -> rows.Row:
    return rows.from_file(os.path.join(root, "settings.json"))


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
    """List every folder that may hold this root's transcripts. Raises OSError."""
    usual = [entry.path for entry in files.entries(os.path.join(root, "sessions"))]
    return usual + chosen_folders(surroundings, root)


def transcripts(folder: str) -> Iterator[tuple[str, str]]:
    """Each session's id and file. Raises OSError."""
    for entry in files.entries(folder):
        is_transcript = entry.name.endswith(".jsonl") and entry.is_file()
        if is_transcript and (session_id := entries.id_in_name(entry.name) or _id_in(entry.path)):
            yield session_id, entry.path


def _id_in(path: str) -> str | None:
    """Read the session's id from the header, for a file that `/import` left under any name."""
    with suppress(OSError):
        header = entries.header(path)
        if header.get("type") == "session" and (pi_id := rows.text(header, "id")):
            return entries.session_id_of(pi_id, rows.text(header, "timestamp") or "")
    return None


def find_transcript(surroundings: Surroundings, session_id: str) -> str | None:
    for root in find(surroundings):
        with suppress(OSError):
            for folder in all_folders(surroundings, root):
                if path := dict(transcripts(folder)).get(session_id):
                    return path
    return None
