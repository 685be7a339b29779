"""The desktop app's own store, which has its ids, titles and archive. Known from public reports."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from peerpost.clients.claude_code.registry import SESSION_ID
from peerpost.clients.kit import rows
from peerpost.clients.protocol import Sighting, Surroundings
from peerpost.core.names import GivenName
from peerpost.host import files

RING = "peerpost: mail waits for you, and follows by itself."
_STORE = "claude-code-sessions"
_RECORD_BYTES = 8 * 1024 * 1024


def stores(surroundings: Surroundings) -> list[str]:
    """Find the app's stores. Where they lie depends on the system, the build and the provider."""
    from glob import escape, glob

    home, environment = surroundings.home, surroundings.environment
    local = environment.get("LOCALAPPDATA") or os.path.join(home, "AppData", "Local")
    bases = [
        environment.get("APPDATA") or os.path.join(home, "AppData", "Roaming"),
        local,
        os.path.join(home, "Library", "Application Support"),
        environment.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"),
    ]
    patterns = [os.path.join(escape(base), "Claude*") for base in bases] + [
        os.path.join(escape(local), "Packages", "*Claude*", "LocalCache", "*", "Claude*"),
        os.path.join(escape(local), "Claude*-Data", "claude_*"),
        os.path.join(escape(local), "Claude*-Data", "claude_*", "Claude*"),
    ]
    return sorted({found for each in patterns for found in glob(os.path.join(each, _STORE))})


def newest(paths: Iterable[str]) -> list[str]:
    """Keep the latest copy of each record: an app that moves its store can leave old ones."""
    dated: dict[str, tuple[float, str]] = {}
    for path in paths:
        with suppress(OSError):
            name, found = os.path.basename(path), (os.path.getmtime(path), path)
            dated[name] = max(dated.get(name, found), found)
    return [path for _, path in dated.values()]


def paths(store: str) -> list[str]:
    """List the session records in a store. Raises OSError."""
    return [
        entry.path
        for account in files.entries(store)
        for organization in files.entries(account.path)
        for entry in files.entries(organization.path)
        if entry.name.startswith("local_") and entry.name.endswith(".json")
    ]


def read(path: str) -> Sighting | None:
    """Sight a record's session, or give None if it has not begun. Raises OSError or ValueError."""
    row = files.read_object(path, _RECORD_BYTES)
    own_id, session_id = rows.text(row, "sessionId"), rows.text(row, "cliSessionId")
    if not own_id or (session_id and not re.fullmatch(SESSION_ID, session_id)):
        raise ValueError("it is no record of the desktop app")
    if not session_id:
        return None
    title = rows.text(row, "title")
    given_names = []
    if title and row.get("titleSource") == "user":
        given_names.append(GivenName(title, os.path.getmtime(path), "standing", "desktop"))
    return Sighting(
        id=session_id.lower(),
        state="stopped",
        cwd=rows.text(row, "cwd") or rows.text(row, "originCwd"),
        surface="desktop",
        title=title,
        archived=row.get("isArchived") is True,
        active_at=rows.moment(row, "lastActivityAt") or rows.moment(row, "createdAt"),
        given_names=given_names,
        aliases=[own_id.lower()],
    )
