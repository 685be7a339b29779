"""From an address to the one session that was meant, or to a refusal. Nothing is guessed."""

from peerpost.clients import PACKAGES, traits_of
from peerpost.clients.protocol import Depth
from peerpost.core import addresses
from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL, slug
from peerpost.core.records import Note, is_remote
from peerpost.core.text import clock_time, count, one_line
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Purpose, Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import conversations, mailboxes, presence
from peerpost.sessions.roster import Describer, on_other_machines
from peerpost.store.rows import SessionRow


def anywhere(runtime: Runtime, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
    """Like `resolve`, for those who can do with a session on any machine."""
    address = addresses.checked(address)
    name = addresses.as_name(address.lower())
    is_other_profile = name and name.profile and name.profile != runtime.profiles()[0]
    if "@" in address or is_remote(address) or (is_other_profile and runtime.store.spaces.home()):
        return runtime.spaces.resolve(snapshot, address, purpose)
    return resolve(runtime, snapshot, address)


def local(runtime: Runtime, snapshot: Snapshot, address: str, what: str) -> Target:
    """Like `resolve`, but a session on another machine is refused for what it is."""
    target = anywhere(runtime, snapshot, address, "look")
    if is_remote(target.row.id):
        raise Refused(
            "not-allowed",
            f"{what} needs a session on this machine, and {runtime.address(target.row.id)} is on "
            "another. You can still write to it: an ask tells you if it stops.",
        )
    return target


def resolve(runtime: Runtime, snapshot: Snapshot, address: str) -> Target:
    """Look only as deep as needed, so that a send does not pay for every stopped session."""
    address = addresses.checked(address)
    name = addresses.as_name(address)
    if name and name.session == TERMINAL and not mailboxes.find(runtime, TERMINAL):
        mailboxes.use(runtime, TERMINAL)  # the person can be written to before they have written
    snapshot = presence.catch_up(runtime, snapshot)
    for depth in Depth:
        if depth > Depth.LIVE:
            snapshot = presence.deepen(runtime, snapshot, depth)
        found = answering(runtime, snapshot, address)
        if len(found) > 1:
            raise ambiguity(runtime, snapshot, address, found)
        if found and (depth > Depth.LIVE or listening.state_of(runtime, found[0].row) == "running"):
            return found[0]
    raise _unknown(runtime, snapshot, address)


def answering(runtime: Runtime, snapshot: Snapshot, address: str) -> list[Target]:
    """Every session that answers to the address."""
    name = addresses.as_name(spelling := address.lower())
    is_here = name and (not name.profile or name.profile in runtime.profiles())
    local = name.session if name and is_here else None
    found: dict[str, Target] = {}
    bearers: dict[str, Target] = {}
    prefixes = tuple(filter(None, (traits_of(client).alias_prefix for client in PACKAGES)))
    for id_ in dict.fromkeys([spelling, *map(spelling.removeprefix, prefixes)]):
        answerers = runtime.store.names.answerers(id_, local, address, runtime.now())
        for how, ends_at, session_id in answerers:
            row = presence.row_of(runtime, snapshot, session_id)
            if how == "id":
                is_earlier = row.client_id and id_ != row.client_id and not id_.startswith(prefixes)
                return [
                    Target(row, (conversations.continued(row.present_id),) if is_earlier else ())
                ]
            if how == "generated":
                bearers[row.id] = Target(row)
            else:
                nickname = local if how == "nickname" else None
                found[row.id] = Target(row, _renamed(runtime, row, nickname, ends_at), nickname)
    if found and spelling != address:
        raise Refused("bad-address", f"Names are lowercase: write {spelling}.")
    if found and name and name.profile:
        return list(found.values())
    shown = presence.showing(runtime, snapshot, address)
    others = {id_: Target(runtime.session(id_)) for id_ in shown if id_ not in found}
    # A generated name reaches nobody by itself, but it makes a present one ambiguous.
    return list((others | bearers | found).values()) if found or others else []


def _renamed(
    runtime: Runtime, row: SessionRow, nickname: str | None, ends_at: float | None
) -> tuple[Note, ...]:
    if not ends_at:
        return ()
    now_called, end = runtime.address(row.id), clock_time(ends_at)
    return (Note("renamed", f"{nickname} is now {now_called}; the old name works until {end}"),)


def ambiguity(runtime: Runtime, snapshot: Snapshot, address: str, found: list[Target]) -> Refused:
    return Refused(
        "ambiguous",
        f"{count(len(found), 'session')} answer to '{one_line(address, 80)}', or have done so. "
        "Use the full address of the one that you mean.",
        [*map(Describer(runtime, snapshot).row, (target.row for target in found))],
    )


def _unknown(runtime: Runtime, snapshot: Snapshot, address: str) -> Refused:
    from difflib import get_close_matches

    describe, shown = Describer(runtime, snapshot), one_line(address, 80)
    if address.lower() in runtime.profiles():
        sessions = map(describe.row, runtime.store.sessions.unstopped())
        message = f"{shown} is this profile, not a session. Name one of its sessions."
        return Refused("bad-address", message, list(sessions))
    if not any(character.isalnum() for character in address):
        return addresses.malformed(address)
    remote = [each for each in on_other_machines(runtime) if each.address != each.id]
    if any(address in (each.nickname, each.handle, each.remote_address) for each in remote):
        message = f"{shown} is on another machine, and this works only for sessions on this one."
        return Refused("unknown-address", message)
    known: dict[str, str] = dict(runtime.store.names.known())
    bare = address.partition(".")[0]
    wanted = slug(bare) or address
    near = [known[name] for name in get_close_matches(wanted, known, 3, 0.6)]
    near += [
        id_
        for name, id_ in known.items()
        if name.startswith(wanted) or id_.startswith(address.lower())
    ]
    near = runtime.store.names.bearers_of_generated(bare) + near
    candidates = [describe(id_) for id_ in list(dict.fromkeys(near))[:5]]
    namesakes = [each.address for each in remote if each.address.partition(".")[0] == bare]
    meant = [*namesakes, *(each.address for each in candidates)]
    hint = f"Did you mean {meant[0]}?" if meant else "`peerpost who --all` lists them."
    return Refused("unknown-address", f"No session answers to '{shown}'. {hint}", candidates)
