"""From an address to the one session that was meant, or to a refusal. Nothing is guessed."""

from typing import NamedTuple

from peerpost.clients.protocol import Depth
from peerpost.core import addresses
from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL, slug
from peerpost.core.records import Note
from peerpost.core.text import clock_time, count, one_line
from peerpost.office import callers, presence
from peerpost.office.context import Office
from peerpost.office.roster import Describer
from peerpost.store.rows import SessionRow


class Target(NamedTuple):
    row: SessionRow
    notes: tuple[Note, ...] = ()
    nickname: str | None = None  # the one that it was reached under
    in_group: bool = False


def resolve(office: Office, address: str) -> Target:
    """Look only as deep as needed, so that a send does not pay for every stopped session."""
    address = addresses.checked(address)
    name = addresses.as_name(address)
    if name and name.session == TERMINAL and not callers.find_mailbox(office, TERMINAL):
        callers.mailbox(office, TERMINAL)  # the person can be written to before they have written
    for depth in Depth:
        presence.deepen(office, depth)
        found = answering(office, address)
        if len(found) > 1 and depth > Depth.NAMES:
            raise ambiguity(office, address, found)
        if len(found) == 1 and (depth > Depth.LIVE or presence.still_runs(office, found[0].row)):
            return found[0]
    raise _unknown(office, address)


def answering(office: Office, address: str) -> list[Target]:
    """Every session that answers to the address, as of the last scan."""
    store = office.store
    for spelling in addresses.as_ids(address):
        if row := store.row(SessionRow, "session_by_id_or_alias", id=spelling):
            return [Target(row)]
    name = addresses.as_name(address)
    if name is None and _by_name(office, addresses.as_name(address.lower())):
        raise Refused("bad-address", f"Names are lowercase: write {address.lower()}.")
    found = _by_name(office, name)
    if not (found and name and name.profile):
        others = [id_ for id_, group in office.live.items() if group[0].display_name == address]
        if found or others:
            others += store.values("bearers_of_generated_name", name=address)
        found = {id_: Target(office.session(id_)) for id_ in others} | found
    return list(found.values())


def _by_name(office: Office, name: addresses.Name | None) -> dict[str, Target]:
    if name is None or (name.profile and name.profile not in office.profiles()):
        return {}
    found = {}
    called = office.store.tuples("sessions_called", name=name.session, now=office.now())
    for nickname, ends_at, *columns in called:
        row = SessionRow(*columns)
        notes: tuple[Note, ...] = ()
        if ends_at:
            now_called, end = office.address(row.id), clock_time(ends_at)
            text = f"{nickname} is now {now_called}; the old name works until {end}"
            notes = (Note("renamed", text),)
        found[row.id] = Target(row, notes, nickname)
    return found


def ambiguity(office: Office, address: str, found: list[Target]) -> Refused:
    return Refused(
        "ambiguous",
        f"{count(len(found), 'session')} answer to '{one_line(address, 80)}', or have done so. "
        "Use the full address of the one that you mean.",
        [*map(Describer(office).row, (target.row for target in found))],
    )


def _unknown(office: Office, address: str) -> Refused:
    from difflib import get_close_matches

    describe, shown = Describer(office), one_line(address, 80)
    if address.lower() in office.profiles():
        sessions = map(describe.row, office.store.rows(SessionRow, "unstopped_sessions"))
        message = f"{shown} is this profile, not a session. Name one of its sessions."
        return Refused("bad-address", message, list(sessions))
    if not any(character.isalnum() for character in address):
        return addresses.malformed(address)
    known: dict[str, str] = dict(office.store.tuples("known_names"))
    bare = address.partition(".")[0]
    wanted = slug(bare) or address
    near = [known[name] for name in get_close_matches(wanted, known, 3, 0.6)]
    near += [
        id_
        for name, id_ in known.items()
        if name.startswith(wanted) or id_.startswith(address.lower())
    ]
    near = office.store.values("bearers_of_generated_name", name=bare) + near
    candidates = [describe(id_) for id_ in list(dict.fromkeys(near))[:5]]
    hint = (
        f"Did you mean {candidates[0].address}?"
        if candidates
        else "`peerpost who --all` lists them."
    )
    return Refused("unknown-address", f"No session answers to '{shown}'. {hint}", candidates)
