"""Who is calling. Identity comes from the client and from ancestry, never from what is said."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import BY_ENVIRONMENT, Depth, Identity, Origin, Sighting
from peerpost.core import limits, names
from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused
from peerpost.core.policy import Mode
from peerpost.core.records import MAILBOX
from peerpost.core.text import one_line, storable
from peerpost.office import listening, naming, presence
from peerpost.office.context import Office
from peerpost.store.rows import SessionRow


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
    row = mailbox(office, names.TERMINAL if as_name is None else as_name)
    if agent and row.id == getattr(find_mailbox(office, names.TERMINAL), "id", None):
        raise Refused(
            "not-allowed",
            "That mailbox is the person's own, and this command runs inside an agent session or "
            "with its variables. Leave out --as, or choose another name.",
        )
    return Caller(row.id, mode, True, agent.session_id if agent else None)


def onlooker(office: Office) -> str | None:
    """The id that a command would act under, if it exists yet. The caller has scanned."""
    agent, _ = surrounding_agent(office)
    terminal = None if agent else find_mailbox(office, names.TERMINAL)
    return agent.session_id if agent else terminal.id if terminal else None


def of_host(office: Office, as_name: str) -> Caller:
    """Any MCP host. A model drives it, and its mode is unknown."""
    office.scanned_depth = 0
    return Caller(mailbox(office, as_name).id, "asks", True)


def of_tool_call(
    office: Office, client: str, meta: Mapping[str, Any], depth: Depth = Depth.LIVE
) -> Caller:
    office.scanned_depth = 0
    presence.deepen(office, depth)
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
    return identity, _mode(office, row, identity)


def _mode(office: Office, row: SessionRow, identity: Identity) -> Mode:
    running = office.live.get(row.id, [])
    own = next((each for each in running if identity.process in (None, each.process)), None)
    return mode_of(office, row, own)


def mode_of(office: Office, row: SessionRow, sighting: Sighting | None) -> Mode:
    """The last known mode: what a hook reported, or else what the process was started with."""
    if sighting and (row.mode is None or row.mode_process != sighting.process):
        return office.client(row.client).intake(sighting, has_courier=True).mode
    return (
        "bypasses" if row.mode == "bypasses" else "unguarded" if row.mode == "unguarded" else "asks"
    )


def require_person(office: Office, what: str) -> None:
    presence.scan(office)
    if surrounding_agent(office)[1] != "person":
        raise Refused(
            "not-allowed",
            f"{what} is for people, and this command runs inside an agent session or with its "
            "variables. Run it in a terminal of your own.",
        )


def mailbox(office: Office, given: str) -> SessionRow:
    """The mailbox of this name, made on first use."""
    short, dot, profile = given.rpartition(".")
    if dot and profile in office.profiles():  # the full address, as `whoami` prints it
        given = short
    if not (name := names.slug(given)):
        raise Refused(
            "bad-name", f"'{one_line(given, 40)}' makes no name. Use Latin letters or digits."
        )
    row = find_mailbox(office, name) or _open_mailbox(office, name, given)
    if (row.cwd, True) != (_cwd(), abs(office.now() - row.active_at) < limits.MINUTE_S):
        # Reading must work on a full disk too.
        with suppress(PeerpostError), office.store.unsynced_transaction():
            office.store.write("touch_mailbox", id=row.id, at=office.now(), cwd=_cwd())
    return row


def find_mailbox(office: Office, name: str) -> SessionRow | None:
    held = naming.holding(office, name)
    if held and held.ends_at is None and (row := office.session(held.session)).client == MAILBOX:
        return row
    return office.store.row(SessionRow, "session_by_alias", alias=f"{MAILBOX}:{name}")


def _open_mailbox(office: Office, name: str, given: str) -> SessionRow:
    if name != names.TERMINAL:
        presence.deepen(office, Depth.RECORDS)
    with office.store.transaction():
        if row := find_mailbox(office, name):
            return row
        held = naming.holding(office, name)
        shown = (id_ for id_, group in office.live.items() if group[0].display_name == name)
        rival_id = held.session if held else next(shown, storable(given.lower()))
        if rival := office.find_session(rival_id) or naming.rival_for(office, "", name):
            raise Refused(
                "name-held",
                f"{one_line(given, 80)} belongs to session {rival.id} "
                f"({listening.state_of(office, rival)}). Choose another name for --as.",
            )
        digits = os.urandom(16).hex()
        new_id = "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
        sighting = Sighting(new_id, "running", cwd=_cwd(), aliases=[f"{MAILBOX}:{name}"])
        presence.record(office, MAILBOX, sighting)
        naming.give(office, new_id, name)
        return office.session(new_id)


def _cwd() -> str | None:
    try:
        return storable(os.getcwd())
    except OSError:
        return None


def retire(office: Office, name: str) -> None:
    """Take one of peerpost's own mailboxes off the list of running sessions."""
    if row := find_mailbox(office, name):
        at = office.now() - limits.MAILBOX_IN_USE_S
        office.store.write("touch_mailbox", id=row.id, at=at, cwd=None)
