"""The record that each Claude Code process keeps of itself, in sessions/<pid>.json.

The .key files beside the records are credentials, and are never opened.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from peerpost.clients.kit import rows
from peerpost.clients.protocol import Sighting
from peerpost.core.names import slug
from peerpost.host import files, processes

SESSION_ID = "[0-9A-Za-z][0-9A-Za-z_-]{7,99}"
_SURFACES = {"claude-desktop": "desktop", "claude-desktop-3p": "desktop", "claude-vscode": "vscode"}
_ACTIVITIES = {"idle": "idle", "shell": "idle", "busy": "busy", "waiting": "needs-person"}


class Record(NamedTuple):
    path: str
    root: str
    pid: int
    started_at: float
    start_stamp: str | None
    updated_at: float
    pid_domain: str | None = None
    session_id: str = ""
    cwd: str | None = None
    surface: str | None = None
    version: str | None = None
    socket: str | None = None
    name: str | None = None
    name_source: str | None = None
    name_since: float = 0
    former_derived_names: Sequence[str] = ()
    activity: str | None = None
    activity_since: float | None = None
    awaits_permission: bool = False
    job: str | None = None  # it runs in the background, as this job
    parked_as: str | None = None  # its conversation has left it for this job; it is a mere window
    is_spare: bool = False  # it was started ahead of need, and has no conversation yet

    def sighting(self, state: processes.Liveness, process: str | None) -> Sighting:
        return Sighting(
            id=self.session_id,
            state=state,
            root=self.root,
            cwd=self.cwd,
            surface=self.surface,
            display_name=self.name,
            name_is_generated=self.name_source in ("derived", "auto", None),
            former_generated_names=self.former_derived_names,
            active_at=self.updated_at,
            activity=self.activity if process and not processes.is_suspended(process) else None,
            activity_since=self.activity_since,
            process=process,
            detail=self,
            sources=(self.path,),
        )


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
    """Read the record of that process. Raises OSError or ValueError."""
    path = path_of(root, pid)
    row = files.read_object(path)
    session_id = rows.text(row, "sessionId")
    if row.get("pid") != pid or not session_id or not re.fullmatch(SESSION_ID, session_id):
        raise ValueError("it is no Claude Code session record")
    started_at = rows.moment(row, "startedAt") or os.path.getmtime(path)
    entrypoint = rows.text(row, "entrypoint")
    return Record(
        path=path,
        root=root,
        pid=pid,
        session_id=session_id.lower(),
        cwd=rows.text(row, "cwd"),
        started_at=started_at,
        start_stamp=start_stamp_in(row),
        pid_domain=rows.text(row, "pidDomain"),
        surface="background" if row.get("kind") == "bg" else surface_of(entrypoint),
        version=rows.text(row, "version"),
        socket=rows.text(row, "messagingSocketPath"),
        name=rows.text(row, "name") if row.get("name") != row.get("jobId") else None,
        name_source=rows.text(row, "nameSource"),
        name_since=rows.moment(row, "nameSince") or started_at,
        former_derived_names=_former_derived_names(row, session_id),
        activity=_ACTIVITIES.get(rows.text(row, "status") or ""),
        activity_since=rows.moment(row, "statusUpdatedAt"),
        updated_at=rows.moment(row, "updatedAt") or started_at,
        awaits_permission=row.get("waitingFor") == "permission prompt",
        job=rows.text(row, "jobId"),
        parked_as=rows.text(row, "parkedJobId"),
        is_spare=row.get("spare") is True,
    )


def start_stamp_in(row: rows.Row) -> str | None:
    stamp = row.get("procStartFt") or row.get("procStart")
    return str(stamp) if stamp else None


def _former_derived_names(row: rows.Row, session_id: str) -> list[str]:
    """Pick out the former names that the client made up: the folder and two digits."""
    own = (each for each in rows.parts(row, "formerNames") if each.get("sessionId") == session_id)
    folder = slug(os.path.basename(rows.text(row, "cwd") or ""))
    names = (rows.text(each, "name") or "" for each in own)
    return [
        name for name in names if name[:-3] == folder and re.fullmatch("-[0-9a-f]{2}", name[-3:])
    ]
