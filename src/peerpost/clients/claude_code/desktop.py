"""The desktop app's own store, which has its ids, titles and archive. Known from public reports."""

import os
import re
import sys
from collections.abc import Iterator

from peerpost.clients.claude_code.registry import SESSION_ID
from peerpost.clients.kit import rows
from peerpost.clients.protocol import Sighting, Surroundings
from peerpost.core.names import Giving
from peerpost.host import files

_RECORD_BYTES = 8 * 1024 * 1024


def folder(surroundings: Surroundings) -> str:
    home, environment = surroundings.home, surroundings.environment
    bases = {
        "darwin": os.path.join(home, "Library", "Application Support"),
        "win32": environment.get("APPDATA") or os.path.join(home, "AppData", "Roaming"),
    }
    base = bases.get(sys.platform) or environment.get("XDG_CONFIG_HOME")
    return os.path.join(base or os.path.join(home, ".config"), "Claude", "claude-code-sessions")


def paths(store: str) -> Iterator[str]:
    """Raises OSError."""
    for account in files.entries(store):
        for organization in files.entries(account.path):
            for entry in files.entries(organization.path):
                if entry.name.startswith("local_") and entry.name.endswith(".json"):
                    yield entry.path


def read(path: str) -> Sighting | None:
    """None for a session that has not begun. Raises OSError or ValueError."""
    row = files.read_object(path, _RECORD_BYTES)
    own_id, session_id = rows.text(row, "sessionId"), rows.text(row, "cliSessionId")
    if not own_id or (session_id and not re.fullmatch(SESSION_ID, session_id)):
        raise ValueError("it is no record of the desktop app")
    if not session_id:
        return None
    title = rows.text(row, "title")
    givings = []
    if title and row.get("titleSource") == "user":
        givings.append(Giving(title, os.path.getmtime(path), "standing", "desktop"))
    return Sighting(
        id=session_id.lower(),
        state="stopped",
        cwd=rows.text(row, "cwd") or rows.text(row, "originCwd"),
        surface="desktop",
        title=title,
        archived=row.get("isArchived") is True,
        active_at=rows.moment(row, "lastActivityAt") or rows.moment(row, "createdAt"),
        givings=givings,
        aliases=[own_id.lower()],
    )
