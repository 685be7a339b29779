"""Who is calling. Identity comes from the client and from ancestry, never from what is said."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import BY_ENVIRONMENT, Depth, Identity, Origin, Sighting
from peerpost.core import names
from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.core.policy import Mode
from peerpost.runtime.context import Office
from peerpost.sessions import health, mailboxes, presence
from peerpost.store.rows import SessionRow

SUBAGENT_REFUSAL = (
    "A subagent cannot read its parent session's mail, ask or watch in its name, or rename it. "
    "Report to your parent instead."
)


class Caller(NamedTuple):
    id: str
    mode: Mode
    is_mailbox: bool
    agent: str | None = None  # the agent session that the call is made in, `--as` or not
    process: str | None = None
    subagent: bool = False


def of_command(office: Office, as_name: str | None = None) -> Caller:
    presence.scan(office)
    agent, mode = surrounding_agent(office)
    if agent and as_name is None:
        return Caller(
            agent.session_id, mode, False, agent.session_id, agent.process, agent.subagent
        )
    row = mailboxes.use(office, names.TERMINAL if as_name is None else as_name)
    if agent and row.id == getattr(mailboxes.find(office, names.TERMINAL), "id", None):
        raise Refused(
            "not-allowed",
            "That mailbox is the person's own, and this command runs inside an agent session or "
            "with its variables. Leave out --as, or choose another name.",
        )
    return Caller(row.id, mode, True, agent.session_id if agent else None)


def onlooker(office: Office) -> str | None:
    """The id that a command would act under, if it exists yet. The caller has scanned."""
    agent, _ = surrounding_agent(office)
    terminal = None if agent else mailboxes.find(office, names.TERMINAL)
    return agent.session_id if agent else terminal.id if terminal else None


def of_host(office: Office, as_name: str) -> Caller:
    """Any MCP host. A model drives it, and its mode is unknown."""
    presence.scan(office)
    agent, _ = surrounding_agent(office)
    return Caller(mailboxes.use(office, as_name).id, "asks", True, agent and agent.session_id)


def of_tool_call(office: Office, client: str, meta: Mapping[str, Any]) -> Caller:
    presence.scan(office)
    identity = identify(office, client, meta)
    if identity is None or not (row := office.find_session(identity.session_id)):
        raise EnvironmentFault(
            "unknown-caller",
            "peerpost cannot tell which session this is. Try again in a moment; if it stays so, "
            "run `peerpost doctor`.",
        )
    session_id, mode = row.id, _mode(office, row, identity)
    return Caller(session_id, mode, False, session_id, identity.process, identity.subagent)


def identify(office: Office, client: str, meta: Mapping[str, Any]) -> Identity | None:
    origin = Origin(office.ancestors, meta)
    return office.client(client).identify(origin, office.running.get(client, []))


def surrounding_client(office: Office) -> str | None:
    presence.scan(office)
    found = {client: each for client in PACKAGES if (each := identify(office, client, {}))}
    return min(found, key=lambda client: found[client].distance, default=None)


def surrounding_agent(office: Office) -> tuple[Identity | None, Mode]:
    found = [identify(office, client, {}) for client in PACKAGES]
    identity = min(filter(None, found), key=lambda each: each.distance, default=None)
    if identity is None:
        return None, "person"
    if identity.distance >= BY_ENVIRONMENT:
        presence.deepen(office, Depth.RECORDS)
    row = office.find_session(identity.session_id)
    if row is None or row.state == "stopped":
        # Something that a session started and left behind: not that session, nor its person.
        return None, "asks"
    return identity._replace(session_id=row.id), _mode(office, row, identity)


def _mode(office: Office, row: SessionRow, identity: Identity) -> Mode:
    running = office.live.get(row.id, [])
    own = next((each for each in running if identity.process in (None, each.process)), None)
    return mode_of(office, row, own)


def mode_of(office: Office, row: SessionRow, sighting: Sighting | None) -> Mode:
    """What a hook last reported, or else what the process was started with.

    Where no hook would report a change, the client says how much that leaves in doubt.
    """
    if sighting is None:
        return row.mode or "asks"
    intake = health.intake_of(office, row, sighting)
    is_reported = row.mode and row.mode_process == sighting.process and intake.mode != "unknown"
    return row.mode if row.mode and is_reported else intake.mode


def refuse_subagent(caller: Caller) -> None:
    if caller.subagent:
        raise Refused("not-allowed", SUBAGENT_REFUSAL)


def require_person(office: Office, what: str) -> None:
    """Refuse a command that runs in an agent session. It needs no store, which may be broken."""
    origin = Origin(office.ancestors, {})
    for client in PACKAGES:
        sightings = presence.survey_of(office, client, Depth.LIVE).sightings
        if office.client(client).identify(origin, [s for s in sightings if s.state == "running"]):
            raise Refused(
                "not-allowed",
                f"{what} is for people, and this command runs inside an agent session or with its "
                "variables. Run it in a terminal of your own.",
            )
