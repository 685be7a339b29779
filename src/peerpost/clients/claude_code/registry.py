"""The record that each Claude Code process keeps of itself, in sessions/<pid>.json.

The .key files beside the records are credentials, and are never opened.
"""

import os
import re
from typing import NamedTuple

from peerpost.clients.kit import rows
from peerpost.core.names import slug
from peerpost.host import files

SESSION_ID = "[0-9A-Za-z][0-9A-Za-z_-]{7,99}"
_SURFACES = {"claude-desktop": "desktop", "claude-vscode": "vscode"}
_ACTIVITIES = {"idle": "idle", "shell": "idle", "busy": "busy", "waiting": "needs-person"}


class Record(NamedTuple):
    path: str
    root: str
    pid: int
    session_id: str
    cwd: str | None
    started_at: float
    start_stamp: str | None
    pid_domain: str | None
    surface: str | None
    version: str | None
    socket: str | None
    name: str | None
    name_source: str | None
    name_since: float
    former_derived_names: list[str]
    activity: str | None
    activity_since: float | None
    updated_at: float


def pid_in(file_name: str) -> int | None:
    stem, _, extension = file_name.partition(".")
    return int(stem) if extension == "json" and stem.isascii() and stem.isdigit() else None


def path_of(root: str, pid: int) -> str:
    return f"{root}{os.sep}sessions{os.sep}{pid}.json"


def surface_of(entrypoint: str | None) -> str | None:
    if entrypoint and entrypoint.startswith("sdk-"):
        return "headless"
    return _SURFACES.get(entrypoint or "", entrypoint)


def read(root: str, pid: int) -> Record:
    """Raises OSError or ValueError."""
    path = path_of(root, pid)
    row = files.read_object(path)
    session_id = rows.text(row, "sessionId")
    if row.get("pid") != pid or not session_id or not re.fullmatch(SESSION_ID, session_id):
        raise ValueError("it is no Claude Code session record")
    started_at = rows.moment(row, "startedAt") or os.path.getmtime(path)
    start_stamp = row.get("procStartFt") or row.get("procStart")
    return Record(
        path=path,
        root=root,
        pid=pid,
        session_id=session_id.lower(),
        cwd=rows.text(row, "cwd"),
        started_at=started_at,
        start_stamp=str(start_stamp) if start_stamp else None,
        pid_domain=rows.text(row, "pidDomain"),
        surface=surface_of(rows.text(row, "entrypoint")),
        version=rows.text(row, "version"),
        socket=rows.text(row, "messagingSocketPath"),
        name=rows.text(row, "name"),
        name_source=rows.text(row, "nameSource"),
        name_since=rows.moment(row, "nameSince") or started_at,
        former_derived_names=_former_derived_names(row, session_id),
        activity=_ACTIVITIES.get(rows.text(row, "status") or ""),
        activity_since=rows.moment(row, "statusUpdatedAt"),
        updated_at=rows.moment(row, "updatedAt") or started_at,
    )


def _former_derived_names(row: rows.Row, session_id: str) -> list[str]:
    """The list does not say who chose a name; a derived one is the folder and two digits."""
    own = (each for each in rows.parts(row, "formerNames") if each.get("sessionId") == session_id)
    folder = slug(os.path.basename(rows.text(row, "cwd") or ""))
    names = (rows.text(each, "name") or "" for each in own)
    return [
        name for name in names if name[:-3] == folder and re.fullmatch("-[0-9a-f]{2}", name[-3:])
    ]
