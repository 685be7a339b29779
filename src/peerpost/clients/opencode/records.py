"""The record that the plugin keeps of its process and its open sessions, in peerpost's folder."""

import re
from typing import NamedTuple

from peerpost.clients.kit import bridge, rows
from peerpost.clients.kit.discovery import option
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Sighting
from peerpost.core.names import GivenName
from peerpost.core.policy import Mode
from peerpost.host import processes

_SURFACES = {"run": "headless", "serve": "server", "web": "web", "acp": "acp"}


class Detail(NamedTuple):
    path: str  # of the record
    port: int
    mode: Mode
    obstacle: str | None  # why mail must not start a turn now


def surface_of(arguments: list[str]) -> str:
    """Tell from a command line how OpenCode was started."""
    command = next((word for word in arguments[1:] if not word.startswith("-")), "")
    return _SURFACES.get(command, "cli")


def session_named_in(arguments: list[str]) -> str | None:
    """The session that a command line opens."""
    return None if "--fork" in arguments else option(arguments, "-s", "--session")


def title_of(text: str | None) -> str | None:
    """None for the title that a session has until a model or a person gives it one."""
    return None if re.match(r"New session - \d{4}-", text or "") else text


def mode_in(session: Row) -> Mode:
    terms = rows.part(session, "terms")
    return terms["mode"] if terms.get("mode") in ("asks", "bypasses") else "unknown"


def client_mode_in(session: Row) -> str:
    """The name of the launcher's mode that comes closest, and is no wider."""
    terms, asks = rows.part(session, "terms"), mode_in(session) != "bypasses"
    if terms.get("agent") == "plan":
        return "plan-ask" if asks else "plan"
    return "ask" if asks else "auto" if terms.get("isAuto") else "default"


def sighting(record: Row, session: Row, state: processes.Liveness, path: str = "") -> Sighting:
    """Sight one of the record's sessions. Raises ValueError."""
    own_id, root = rows.text(session, "id"), rows.text(record, "database")
    if not own_id or not root:
        raise ValueError("it has a session with no id")
    since, named = rows.moment(session, "since"), rows.part(session, "named")
    name, named_at = rows.text(named, "name"), rows.moment(named, "at")
    return Sighting(
        id=own_id.lower(),
        state=state,
        root=root,
        cwd=rows.text(session, "directory"),
        surface=rows.text(record, "surface"),
        transcript=f"{root}#{own_id}",
        title=title_of(rows.text(session, "title")),
        active_at=since,
        activity=bridge.activity_in(session) if state == "running" else None,
        activity_since=since,
        process=bridge.process_in(record),
        given_names=[GivenName(name, named_at, "standing")] if name and named_at else [],
        sources=(path,),
        detail=Detail(
            path, bridge.port_in(record), mode_in(session), rows.text(session, "obstacle")
        ),
    )
