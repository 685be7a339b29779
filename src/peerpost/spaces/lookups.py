"""From a remote address to its session, by asking the hub or from what it said before."""

import re
import time
from contextlib import suppress
from difflib import get_close_matches

from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.records import Note
from peerpost.core.spaces import bounds, dids, wire
from peerpost.core.text import clock_time, one_line
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Purpose, Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence, resolving
from peerpost.spaces import connecting, contacts, describing, directory, keys, peers, sealing
from peerpost.spaces.hub_client import OutOfReach
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Hub

_NAMED = rf"({wire.NAME})\.({wire.NAME})(?:@({wire.NAME}(?:\.{wire.NAME})?))?"
# A session that was named a moment ago is published with its link's next survey.
_PUBLISHING_S = 1.5 * bounds.SURVEY_S


def resolve(runtime: Runtime, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
    """The session at a remote address. A local session that answers to it counts as well."""
    if address.startswith("did:"):
        return _by_did(runtime, snapshot, address, purpose)
    snapshot = presence.catch_up(runtime, snapshot)
    local = resolving.answering(runtime, snapshot, address)
    try:
        target = _by_name(runtime, snapshot, address, "look" if local else purpose)
    except Refused as refusal:
        if local and refusal.code != "key-changed":
            return resolving.resolve(runtime, snapshot, address)
        raise
    if others := [each for each in local if each.row.id != target.row.id]:
        raise resolving.ambiguity(runtime, snapshot, address, [target, *others])
    return target


def _by_name(runtime: Runtime, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
    if not (parts := re.fullmatch(_NAMED, address)):
        advice = "Write name.profile@space.organization, or a session's DID"
        if re.fullmatch(_NAMED, address.lower()):
            advice = f"Names are lowercase: write {address.lower()}"
        raise Refused("bad-address", f"'{one_line(address, 80)}' is not an address. {advice}.")
    lookup = wire.NameLookup(contacts.full_name(runtime, parts[3]), parts[2], parts[1])
    home = contacts.home(runtime)
    if home and (home.name, home.registered_name) == (lookup.space, lookup.profile):
        return resolving.resolve(runtime, snapshot, f"{lookup.name}.{runtime.profiles()[0]}")
    hub = contacts.hub_for(runtime, lookup.space)
    try:
        found = _ask(runtime, hub, lookup)
    except OutOfReach as trouble:
        if (known := _known_as(runtime, lookup)) is None:
            raise _not_known_yet(address, trouble) from None
        return Target(runtime.session(known), (), f"{lookup.name}.{lookup.profile}@{lookup.space}")
    if found.matches and found.matches[0].profile == keys.of(runtime).did:
        return resolving.resolve(runtime, snapshot, f"{lookup.name}.{runtime.profiles()[0]}")
    return _named(runtime, snapshot, hub, lookup, found, purpose)


def _ask(runtime: Runtime, hub: Hub, lookup: wire.NameLookup | wire.IdLookup) -> wire.Found:
    deadline = time.monotonic() + _PUBLISHING_S
    try:
        with connecting.connected(runtime, hub, bounds.LOOKUP_S) as client:
            while True:
                found = client.find(lookup)
                may_appear = found.space and found.may_send and not getattr(lookup, "reply", False)
                if found.matches or not may_appear or time.monotonic() > deadline:
                    break
                time.sleep(4 * limits.FAST_POLL_S)
    except OutOfReach as trouble:
        if trouble.code != "rate-limited":
            connecting.note_trouble(runtime, hub, trouble.message)
        raise
    connecting.note_trouble(runtime, hub, None)
    return found


def _named(
    runtime: Runtime,
    snapshot: Snapshot,
    hub: Hub,
    lookup: wire.NameLookup,
    found: wire.Found,
    purpose: Purpose,
) -> Target:
    address = f"{lookup.name}.{lookup.profile}@{lookup.space}"
    for listing in found.matches or found.others:
        peers.check_key(runtime, lookup.space, lookup.profile, listing.profile)
    if purpose == "send" and not found.may_send:
        raise _not_allowed(runtime, lookup.space)
    if not found.matches:
        if known := _known_as(runtime, lookup):
            if purpose == "look" and not peers.is_listed(runtime, known):
                return Target(runtime.session(known))
            _refuse_if_unlisted(runtime, known)
        raise _unknown(runtime, hub, lookup, found.others)
    targets = [_target(runtime, hub, listing, purpose) for listing in found.matches]
    if len(targets) > 1:
        raise resolving.ambiguity(runtime, snapshot, address, targets)
    # Under the name that was asked for too: the hub may have answered with another.
    if runtime.store.peers.known_key(lookup.space, lookup.profile) is None:
        did = found.matches[0].profile
        runtime.store.peers.set_known_key(lookup.space, lookup.profile, did)
    row, notes = targets[0].row, targets[0].notes
    if found.renamed_for_s is not None:
        end = clock_time(runtime.now() + found.renamed_for_s)
        text = f"{address} is now {runtime.address(row.id)}; the old name works until {end}"
        notes += (Note("renamed", text),)
    return Target(row, notes, address)


def _known_as(runtime: Runtime, lookup: wire.NameLookup) -> str | None:
    """The DID of the one session that this machine remembers under the name."""
    store = runtime.store
    peer = store.peers.called(lookup.space, lookup.profile)
    did = peer.did if peer and runtime.store.spaces.hub(peer.hub) else None
    known = store.peers.sessions_called(did, lookup.name)
    return known[0].session if len(known) == 1 else None


def _not_known_yet(address: str, trouble: OutOfReach) -> Refused:
    return Refused(
        "wrong-certificate" if trouble.code == "wrong-certificate" else "unknown-address",
        f"{address} is not known on this machine, and cannot be looked up. {trouble.message}",
    )


def _by_did(runtime: Runtime, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
    profile, session_id = dids.profile_of(address), dids.session_of(address).lower()
    if not (sealing.can_seal_to(profile) and re.fullmatch(dids.SESSION_ID, session_id)):
        raise Refused(
            "bad-address",
            f"'{one_line(address, 200)}' is no session's DID. That is its profile's did:key, a "
            "slash and its session id, as `peerpost whoami` shows it there.",
        )
    if profile == keys.of(runtime).did:
        if (target := resolving.resolve(runtime, snapshot, session_id)).row.id == session_id:
            return target
        raise Refused("unknown-address", f"This profile has no session with the id {session_id}.")
    peer, trouble = runtime.store.peers.get(profile), None
    if not (hubs := runtime.store.spaces.hubs()):
        raise contacts.not_joined()
    for hub in sorted(hubs, key=lambda each: not peer or each.id != peer.hub):
        try:
            found = _ask(runtime, hub, wire.IdLookup(profile, session_id))
        except OutOfReach as error:
            trouble = error
            continue
        if found.space and purpose == "send" and not found.may_send:
            raise _not_allowed(runtime, found.space)
        for listing in found.matches:
            if (listing.profile, listing.card.id) == (profile, session_id):
                return _target(runtime, hub, listing, purpose)
    row = runtime.find_session(dids.of_session(profile, session_id))
    if row and (purpose == "look" or (trouble and peer and runtime.store.spaces.hub(peer.hub))):
        return Target(row)
    if trouble:
        raise _not_known_yet(address, trouble)
    _refuse_if_unlisted(runtime, address)
    raise Refused(
        "unknown-address",
        f"No hub that this profile knows lists {address}. Its person may not have shared its "
        "folder. If it is in another organization, add that one's contact link with "
        "`peerpost space add LINK`.",
    )


def _refuse_if_unlisted(runtime: Runtime, session_did: str) -> None:
    """Refuse new mail to a session that is not shared, and is known here only since it wrote."""
    if not peers.is_listed(runtime, session_did) and (
        message_id := runtime.store.peers.last_message_from(session_did)
    ):
        raise Refused(
            "unknown-address",
            f"{runtime.address(session_did)} is not shared with a Space, and takes only replies. "
            f"Send this as a reply to its message {message_id}.",
        )


def for_reply(runtime: Runtime, snapshot: Snapshot, writer: SessionRow, message_id: str) -> Target:
    """The writer of a message, looked up at the hub that brought it. A reply needs no role."""
    profile, session_id = dids.profile_of(writer.id), dids.session_of(writer.id)
    hub_id = runtime.store.peers.hub_that_brought(profile, message_id)
    if (hub := runtime.store.spaces.hub(hub_id)) is None:
        return resolve(runtime, snapshot, writer.id, "send")
    # A hub is not told the id of a session that its own profile keeps from it.
    asked = session_id if peers.is_listed(runtime, writer.id) else wire.NO_SESSION
    with suppress(OutOfReach):
        found = _ask(runtime, hub, wire.IdLookup(profile, asked, reply=True))
        if found.space and not found.may_send:
            raise _not_allowed(runtime, found.space)
        for listing in found.matches:
            if (listing.profile, listing.card.id) == (profile, session_id):
                return _target(runtime, hub, listing, "send")
    return Target(writer)


def _target(runtime: Runtime, hub: Hub, listing: wire.Listing, purpose: Purpose) -> Target:
    if not sealing.can_seal_to(listing.profile):
        raise Refused("bad-address", "The hub lists a key that is none. Tell its operator.")
    row, card = directory.remember(runtime, hub, listing), listing.card
    if purpose == "send" and card.state == "stopped" and not card.resumable:
        text = "it has stopped and left nothing to resume. Write to another session"
        raise Refused(
            "stopped",
            f"{runtime.address(row.id)} gets nothing: {text}.",
            [describing.session(runtime, row)],
        )
    if card.successor and card.state == "stopped":
        heir = dids.of_session(listing.profile, card.successor)
        return Target(row, (Note("cleared", f"it was cleared, and its window is now {heir}"),))
    return Target(row)


def _not_allowed(runtime: Runtime, space: str) -> Refused:
    return Refused("not-allowed", wire.grant_advice(keys.of(runtime).did, space))


def _unknown(
    runtime: Runtime, hub: Hub, lookup: wire.NameLookup, others: list[wire.Listing]
) -> Refused:
    by_name = {each.card.nickname: each for each in others if each.card.nickname}
    near = [by_name[name] for name in get_close_matches(lookup.name, by_name, 3, 0.7)]
    candidates = [
        describing.session(runtime, directory.remember(runtime, hub, each)) for each in near
    ]
    hint = f"`peerpost who --all --space {lookup.space}` lists those that are shared."
    if candidates:
        hint = f"Did you mean {candidates[0].address}?"
    return Refused(
        "unknown-address",
        f"No session of {lookup.profile}@{lookup.space} answers to '{lookup.name}'. {hint}",
        candidates,
    )
