"""Who is calling. Identity comes from the client and from ancestry, never from what is said."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import BY_ENVIRONMENT, Depth, Identity, Origin, Sighting
from peerpost.core import names
from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.core.policy import Mode
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, mailboxes, presence, surveying
from peerpost.store.rows import SessionRow

SUBAGENT_REFUSAL = (
    "A subagent cannot read its parent session's mail, ask or watch in its name, or rename it. "
    "Nor can it start, resume or stop sessions. Report to your parent instead."
)


class Caller(NamedTuple):
    id: str
    mode: Mode
    is_mailbox: bool
    agent: str | None = None  # the agent session that the call is made in, `--as` or not
    process: str | None = None
    subagent: bool = False
    folder: str | None = None  # of an MCP host


def of_command(runtime: Runtime, snapshot: Snapshot, as_name: str | None = None) -> Caller:
    agent, mode = surrounding_agent(runtime, snapshot)
    if agent and as_name is None:
        return Caller(
            agent.session_id, mode, False, agent.session_id, agent.process, agent.subagent
        )
    row = mailboxes.use(runtime, names.TERMINAL if as_name is None else as_name)
    if agent and row.id == getattr(mailboxes.find(runtime, names.TERMINAL), "id", None):
        raise Refused(
            "not-allowed",
            "That mailbox is the person's own, and this command runs inside an agent session or "
            "with its variables. Leave out --as, or choose another name.",
        )
    return Caller(row.id, mode, True, agent.session_id if agent else None)


def onlooker(runtime: Runtime, snapshot: Snapshot) -> str | None:
    """The id that a command would act under, if it exists yet."""
    agent, _ = surrounding_agent(runtime, snapshot)
    terminal = None if agent else mailboxes.find(runtime, names.TERMINAL)
    return agent.session_id if agent else terminal.id if terminal else None


def of_host(runtime: Runtime, snapshot: Snapshot, as_name: str) -> Caller:
    """Any MCP host. A model drives it, and its mode is unknown."""
    agent, mode = surrounding_agent(runtime, snapshot)
    mailbox = Caller(mailboxes.use(runtime, as_name).id, "asks", True, agent and agent.session_id)
    # It works where it started us. What a session has left behind has no folder.
    return mailbox._replace(folder=os.getcwd() if mode == "person" else None)


def of_tool_call(
    runtime: Runtime, snapshot: Snapshot, client: str, meta: Mapping[str, Any]
) -> Caller:
    identity = identify(runtime, snapshot, client, meta)
    if identity is None or not (row := runtime.find_session(identity.session_id)):
        raise EnvironmentFault(
            "unknown-caller",
            "peerpost cannot tell which session this is. Try again in a moment; if it stays so, "
            "run `peerpost doctor`.",
        )
    session_id, mode = row.id, _mode(runtime, snapshot, row, identity)
    return Caller(session_id, mode, False, session_id, identity.process, identity.subagent)


def identify(
    runtime: Runtime, snapshot: Snapshot, client: str, meta: Mapping[str, Any]
) -> Identity | None:
    origin = Origin(runtime.ancestors, meta)
    return runtime.client(client).identify(origin, snapshot.around(client, origin))


def surrounding_client(runtime: Runtime) -> str | None:
    snapshot = presence.look_at(runtime)
    found = {
        client: each for client in PACKAGES if (each := identify(runtime, snapshot, client, {}))
    }
    return min(found, key=lambda client: found[client].distance, default=None)


def surrounding_agent(runtime: Runtime, snapshot: Snapshot) -> tuple[Identity | None, Mode]:
    found = [identify(runtime, snapshot, client, {}) for client in PACKAGES]
    identity = min(filter(None, found), key=lambda each: each.distance, default=None)
    if identity is None:
        return None, "person"
    row = runtime.find_session(identity.session_id)
    if not (row and row.id in snapshot.live):
        if identity.distance >= BY_ENVIRONMENT:
            presence.scan(runtime, Depth.RECORDS)
        row = runtime.find_session(identity.session_id)
    if row is None or row.state == "stopped":
        # Something that a session started and left behind: not that session, nor its person.
        return None, "asks"
    return identity._replace(session_id=row.id), _mode(runtime, snapshot, row, identity)


def _mode(runtime: Runtime, snapshot: Snapshot, row: SessionRow, identity: Identity) -> Mode:
    running = snapshot.live.get(row.id, [])
    own = next((each for each in running if identity.process in (None, each.process)), None)
    return mode_of(runtime, snapshot, row, own)


def mode_of(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting | None
) -> Mode:
    """What a hook last reported, or else what the process was started with.

    Where no hook would report a change, the client says how much that leaves in doubt.
    """
    if sighting is None:
        return row.mode or "asks"
    access = health.access_of(runtime, snapshot, row, sighting)
    is_reported = row.mode and row.mode_process == sighting.process and access.mode != "unknown"
    return row.mode if row.mode and is_reported else access.mode


def refuse_subagent(caller: Caller) -> None:
    if caller.subagent:
        raise Refused("not-allowed", SUBAGENT_REFUSAL)


def require_person(runtime: Runtime, what: str) -> None:
    """Refuse a command that runs in an agent session. It needs no store, which may be broken."""
    origin = Origin(runtime.ancestors, {})
    for client in PACKAGES:
        sightings = surveying.survey_of(runtime, client, Depth.LIVE).sightings
        if runtime.client(client).identify(origin, [s for s in sightings if s.state == "running"]):
            raise Refused(
                "not-allowed",
                f"{what} is for people, and this command runs inside an agent session or with its "
                "variables. Run it in a terminal of your own.",
            )
