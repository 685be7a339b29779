"""The record that the extension keeps of its running session, in peerpost's own folder."""

from collections.abc import Iterable
from typing import NamedTuple

from peerpost.clients.kit import bridge, rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Sighting
from peerpost.core.names import GivenName
from peerpost.host import processes

_SURFACES = {"tui": "cli", "print": "headless", "json": "headless"}


class Record(NamedTuple):
    path: str
    session_id: str
    process: str
    root: str | None
    transcript: str | None
    header: Row
    names: list[Row]  # the latest of pi's `session_info` entries
    surface: str | None
    version: str | None
    port: int
    activity: str | None
    since: float
    escaped: bool
    closed_at: float | None  # the extension was shut down, though the process may live on
    is_reloading: bool

    def sighting(self, state: processes.Liveness) -> Sighting:
        return Sighting(
            id=self.session_id,
            state=state,
            root=self.root,
            cwd=rows.text(self.header, "cwd"),
            surface=self.surface,
            transcript=self.transcript,
            display_name=rows.text(self.names[-1], "name") if self.names else None,
            active_at=self.since or None,
            activity=self.activity if state == "running" else None,
            activity_since=self.since or None,
            process=self.process,
            given_names=given_names(self.header, self.names),
            detail=self,
            sources=(self.path,),
        )


def parse(row: Row, path: str) -> Record:
    """Make a record of what the extension wrote to `path`. Raises ValueError."""
    process, mode = bridge.process_in(row), rows.text(row, "mode")
    if not (session_id := rows.text(row, "id")):
        raise ValueError("it names no session")
    return Record(
        path=path,
        session_id=session_id,
        process=process,
        root=rows.text(row, "root"),
        transcript=rows.text(row, "transcript"),
        header=rows.part(row, "header"),
        names=rows.parts(row, "names"),
        surface=_SURFACES.get(mode or "", mode),
        version=rows.text(row, "version"),
        port=bridge.port_in(row),
        activity=bridge.activity_in(row),
        since=rows.moment(row, "since") or 0,
        escaped=row.get("escaped") is True,
        closed_at=rows.moment(row, "closed"),
        is_reloading=row.get("reloading") is True,
    )


def given_names(header: Row, entries: Iterable[Row]) -> list[GivenName]:
    """List the names in these entries. One from before a fork began is its parent's."""
    began_at = (rows.moment(header, "timestamp") or 0) if "parentSession" in header else 0
    return [
        GivenName(name, at, "given" if at >= began_at else "inherited")
        for entry in entries
        if (name := rows.text(entry, "name")) and (at := rows.moment(entry, "timestamp"))
    ]
