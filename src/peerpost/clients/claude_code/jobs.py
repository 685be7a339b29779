"""Background sessions. A supervisor process runs them, and keeps jobs/<short id>/state.json."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.claude_code import registry
from peerpost.clients.claude_code.registry import SESSION_ID, Record
from peerpost.clients.claude_code.sources import SUPERVISOR_LOCK
from peerpost.clients.kit import rows
from peerpost.core.names import GivenName
from peerpost.host import files


class Job(NamedTuple):
    short_id: str
    first_id: str  # of the session that it began with
    session_id: str  # another after /clear
    cwd: str | None
    created_at: float
    flags: list[str]  # as on a command line, which its process lacks
    name: str | None  # only one that a person gave to this very conversation
    moved_from: str | None  # the client drops this at the first prompt
    is_from_terminal: bool
    has_ended: bool
    dialog: str | None  # what it waits for, where that keeps it from starting
    was_stopped: bool = False  # by `claude stop`, before it was done
    failure: str | None = None

    def given_names(self, at: float) -> list[GivenName]:
        is_own = self.name and self.session_id == self.first_id
        return [GivenName(self.name or "", at, "standing")] if is_own else []


def read(root: str, short_id: str | None) -> Job | None:
    if not (short_id and short_id.isalnum()):
        return None
    row = rows.from_file(os.path.join(root, "jobs", short_id, "state.json"))
    if not (first_id := _id_in(row, "sessionId")):
        return None
    is_copy = "forkParentSessionId" in row or "copiedFromSessionId" in row
    flags = row.get("respawnFlags")
    return Job(
        short_id=short_id,
        first_id=first_id,
        session_id=_id_in(row, "resumeSessionId") or first_id,
        cwd=rows.text(row, "cwd"),
        created_at=rows.moment(row, "createdAt") or 0,
        flags=[*map(str, flags)] if isinstance(flags, list) else [],
        name=rows.text(row, "name") if row.get("nameSource") == "user" and not is_copy else None,
        moved_from=_id_in(row, "movedFromSessionId"),
        is_from_terminal=row.get("interactiveLineage") is True and not is_copy,
        has_ended=row.get("state") in ("stopped", "done", "failed"),
        dialog=rows.text(row, "needs") if row.get("state") == "blocked" else None,
        was_stopped=row.get("state") == "stopped",
        failure=(rows.text(row, "detail") or "no cause") if row.get("state") == "failed" else None,
    )


def _id_in(row: rows.Row, key: str) -> str | None:
    found = rows.text(row, key)
    return found.lower() if found and re.fullmatch(SESSION_ID, found) else None


def all_in(root: str, without: set[str | None]) -> Iterator[Job]:
    with suppress(OSError):
        for entry in files.entries(os.path.join(root, "jobs")):
            if entry.name not in without and (job := read(root, entry.name)):
                yield job


def supervisor(root: str) -> Record | None:
    """What the supervisor's lock file says of its process. A copy of the root has none."""
    path = os.path.join(root, SUPERVISOR_LOCK)
    with suppress(OSError, ValueError):
        row = files.read_object(path)
        pid, started_at = row.get("pid"), rows.moment(row, "startedAt")
        own_root = os.path.dirname(rows.text(row, "logPath") or path)
        if type(pid) is int and started_at and os.path.samefile(own_root, root):
            return Record(path, root, pid, started_at, registry.start_stamp_in(row), started_at)
    return None
