"""Sessions with no client behind them: scripts, MCP hosts and the person's terminal."""

import os
from contextlib import suppress

from peerpost.clients.protocol import Depth, Sighting
from peerpost.core import limits, names
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import MAILBOX
from peerpost.core.text import one_line, storable
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import naming, presence, reconciling
from peerpost.store.rows import SessionRow


def use(runtime: Runtime, given: str) -> SessionRow:
    """The mailbox of this name, made on first use."""
    short, dot, profile = given.rpartition(".")
    if dot and profile in runtime.profiles():  # the full address, as `whoami` prints it
        given = short
    if not (name := names.slug(given)):
        raise Refused(
            "bad-name", f"'{one_line(given, 40)}' makes no name. Use Latin letters or digits."
        )
    row = find(runtime, name) or _open(runtime, name, given)
    if (row.cwd, True) != (_cwd(), abs(runtime.now() - row.active_at) < limits.MINUTE_S):
        # Reading must work on a full disk too.
        with suppress(PeerpostError), runtime.store.unsynced_transaction():
            runtime.store.sessions.touch_mailbox(row.id, runtime.now(), _cwd())
    return row


def find(runtime: Runtime, name: str) -> SessionRow | None:
    held = naming.holding(runtime, name)
    if held and held.ends_at is None and (row := runtime.session(held.session)).client == MAILBOX:
        return row
    return runtime.store.sessions.by_alias(f"{MAILBOX}:{name}")


def _open(runtime: Runtime, name: str, given: str) -> SessionRow:
    live = presence.scan(runtime, Depth.RECORDS).live if name != names.TERMINAL else {}
    with runtime.store.transaction():
        if row := find(runtime, name):
            return row
        held = naming.holding(runtime, name)
        shown = (id_ for id_, group in live.items() if group[0].display_name == name)
        rival_id = held.session if held else next(shown, storable(given.lower()))
        if rival := runtime.find_session(rival_id) or naming.rival_for(runtime, "", name):
            raise Refused(
                "name-held",
                f"{one_line(given, 80)} belongs to session {rival.id} "
                f"({listening.state_of(runtime, rival)}). Choose another name for --as.",
            )
        digits = os.urandom(16).hex()
        new_id = "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
        sighting = Sighting(new_id, "running", cwd=_cwd(), aliases=[f"{MAILBOX}:{name}"])
        reconciling.record(runtime, MAILBOX, sighting)
        naming.give(runtime, new_id, name)
        return runtime.session(new_id)


def _cwd() -> str | None:
    try:
        return storable(os.getcwd())
    except OSError:
        return None


def retire(runtime: Runtime, name: str) -> None:
    """Take one of peerpost's own mailboxes off the list of running sessions."""
    if row := find(runtime, name):
        at = runtime.now() - limits.MAILBOX_IN_USE_S
        runtime.store.sessions.touch_mailbox(row.id, at, None)
