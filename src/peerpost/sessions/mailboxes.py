"""Sessions with no client behind them: scripts, MCP hosts and the person's terminal."""

import os
from contextlib import suppress

from peerpost.clients.protocol import Depth, Sighting
from peerpost.core import limits, names
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import MAILBOX
from peerpost.core.text import one_line, storable
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.sessions import naming, presence, reconciling
from peerpost.store.rows import SessionRow


def use(office: Office, given: str) -> SessionRow:
    """The mailbox of this name, made on first use."""
    short, dot, profile = given.rpartition(".")
    if dot and profile in office.profiles():  # the full address, as `whoami` prints it
        given = short
    if not (name := names.slug(given)):
        raise Refused(
            "bad-name", f"'{one_line(given, 40)}' makes no name. Use Latin letters or digits."
        )
    row = find(office, name) or _open(office, name, given)
    if (row.cwd, True) != (_cwd(), abs(office.now() - row.active_at) < limits.MINUTE_S):
        # Reading must work on a full disk too.
        with suppress(PeerpostError), office.store.unsynced_transaction():
            office.store.sessions.touch_mailbox(row.id, office.now(), _cwd())
    return row


def find(office: Office, name: str) -> SessionRow | None:
    held = naming.holding(office, name)
    if held and held.ends_at is None and (row := office.session(held.session)).client == MAILBOX:
        return row
    return office.store.sessions.by_alias(f"{MAILBOX}:{name}")


def _open(office: Office, name: str, given: str) -> SessionRow:
    if name != names.TERMINAL:
        presence.deepen(office, Depth.RECORDS)
    with office.store.transaction():
        if row := find(office, name):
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
        reconciling.record(office, MAILBOX, sighting)
        naming.give(office, new_id, name)
        return office.session(new_id)


def _cwd() -> str | None:
    try:
        return storable(os.getcwd())
    except OSError:
        return None


def retire(office: Office, name: str) -> None:
    """Take one of peerpost's own mailboxes off the list of running sessions."""
    if row := find(office, name):
        at = office.now() - limits.MAILBOX_IN_USE_S
        office.store.sessions.touch_mailbox(row.id, at, None)
