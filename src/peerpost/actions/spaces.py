"""Joining Spaces, sharing with them and running them. Only people change any of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from peerpost.actions.calls import Call
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.settings import EVERYTHING
from peerpost.core.spaces import invites, wire
from peerpost.core.text import one_line
from peerpost.runtime import link_process
from peerpost.sessions import callers
from peerpost.spaces import connecting, contacts, keys, link, membership, peers, sealing, sharing
from peerpost.spaces.collector_token import CollectorToken
from peerpost.spaces.hub_client import HubClient, OutOfReach


class Joined(NamedTuple):
    standing: wire.Standing
    home: str | None  # this profile's home Space, which need not be the one that it has joined
    why_unshared: str | None  # why no folder was added to what is shared


class Shared(NamedTuple):
    space: str
    folders: list[str]
    sessions: list[str]
    described: list[tuple[str, str | None]]  # each thing in words, and what keeps it unlisted


def join(call: Call, text: str, paths: tuple[str, ...]) -> Joined:
    """Redeem an invite. If the Space becomes the home, share the paths, or else this repository."""
    runtime = call.runtime
    named = [sharing.checked(runtime, path) for path in paths]
    folders, why_unshared = (named, None) if named else sharing.repository_here(runtime)
    callers.require_person(runtime, "Joining a Space")
    invite = invites.parse(text)
    if invite.secret is None:
        raise Refused("bad-invite", wire.NOT_AN_INVITE)
    membership.check_hub(runtime, invite)
    home, name = runtime.store.spaces.home(), runtime.profiles()[0]
    has_home = home not in (None, invite.space)
    with membership.first_client(runtime, invite, None) as client:
        standing = client.join(invite.secret, name, keeps_home=has_home)
    if standing.space != invite.space:
        raise Refused("bad-invite", "The hub answered for another Space. Ask for a new invite.")
    is_home = not has_home and standing.role in wire.INSIDERS
    with runtime.store.transaction():
        membership.keep(runtime, invite, client, registered_name=name if is_home else None)
        if is_home:
            sharing.add(runtime, folders)
    return Joined(standing, runtime.store.spaces.home(), why_unshared)


def add(call: Call, text: str, *, replace: bool) -> wire.Standing:
    """Learn of a Space from its contact link. With `replace`, its hub may have changed."""
    runtime = call.runtime
    callers.require_person(runtime, "Adding a contact link")
    contact = invites.parse(text)
    replaced = membership.known_space(runtime, contact.space) if replace else None
    if not replaced:
        membership.check_hub(runtime, contact)
    with membership.first_client(runtime, contact, contact.secret) as client:
        standing = client.standing(contact.space)
    with runtime.store.transaction():
        if replaced:
            runtime.store.spaces.replace_hub(
                replaced.hub, json.dumps(client.addresses), contact.pin
            )
        membership.keep(runtime, contact, client, registered_name=None)
        if standing.contact:  # never the secret as it was given, which may be an invite's
            runtime.store.spaces.set_contact(contact.space, standing.contact)
    return standing


def leave(call: Call, given: str | None, *, force: bool) -> str:
    callers.require_person(call.runtime, "Leaving a Space")
    space = contacts.full_name(call.runtime, given)
    try:
        with _hub_of(call, space) as (hub, _):
            hub.leave(space)
    except PeerpostError as error:
        if not force:
            error.message += " To leave without telling the hub, add --force."
            raise
    membership.forget(call.runtime, space, f"this profile left {space}")
    return space


def share(call: Call, path: str) -> None:
    callers.require_person(call.runtime, "Sharing a folder")
    contacts.full_name(call.runtime, None)  # refuses a profile with no home
    sharing.add(call.runtime, [sharing.checked(call.runtime, path)])


def unshare(call: Call, path: str) -> None:
    callers.require_person(call.runtime, "Unsharing a folder")
    contacts.full_name(call.runtime, None)
    sharing.remove(call.runtime, path)


def shared(call: Call) -> Shared:
    """What the home Space can list and write to."""
    runtime, home = call.runtime, contacts.full_name(call.runtime, None)
    shares = sharing.current(runtime)
    places: list[tuple[str, str | None]] = [("every mailbox", None)]
    for folder in shares.folders:
        if folder == EVERYTHING:
            places.append(("every session outside isolated_repos", None))
        else:
            places.append((f"the sessions in {folder}", folder))
    for row in map(runtime.session, shares.sessions):
        what = f"{runtime.address(row.id)} in {row.cwd}, which had exchanged mail through it"
        places.append((what, row.cwd))
    described = [(what, sharing.obstacle(runtime, place)) for what, place in places]
    return Shared(home, shares.folders, shares.sessions, described)


def wait_for_directory(call: Call) -> bool:
    """Give the link a moment to tell the hub what is shared now. Whether it has."""
    runtime = call.runtime
    link_process.ring_link(runtime, to_survey=True)
    link_process.wait_for_link(runtime, lambda: sharing.is_hub_up_to_date(runtime, call.snapshot))
    return sharing.is_hub_up_to_date(runtime, call.snapshot)


def create(call: Call, name: str) -> str:
    with _hub_of(call, name, "Creating a Space") as (hub, space):
        hub.create_space(space)
    return space


def invite(call: Call, given: str | None, terms: wire.NewInvite) -> str:
    with _hub_of(call, given, "Inviting") as (hub, space):
        return hub.invite(space, terms)


def members(call: Call, given: str | None) -> tuple[str, list[wire.Member]]:
    with _hub_of(call, given) as (hub, space):
        return space, sorted(hub.members(space), key=lambda each: (each.role, each.name or ""))


def audit(call: Call, given: str | None) -> tuple[str, list[wire.AuditRow]]:
    with _hub_of(call, given) as (hub, space):
        return space, hub.audit(space)


def set_role(
    call: Call, given: str | None, profile: str, role: wire.Role | None
) -> tuple[str, str]:
    """Grant a role, or with None revoke it. Gives the Space and the profile's DID."""
    did = _checked_did(profile)
    with _hub_of(call, given, "Granting a role" if role else "Revoking a role") as (hub, space):
        hub.grant(space, did, role) if role else hub.revoke(space, did)
    return space, did


def set_listed(call: Call, given: str | None, *, listed: bool) -> str:
    with _hub_of(call, given, "Changing a Space") as (hub, space):
        hub.set_listed(space, listed)
    return space


def contact_link(call: Call, given: str | None, *, replace: bool) -> str:
    """The Space's contact link. With its hub out of reach, the one that this profile last knew."""
    runtime, space = call.runtime, contacts.full_name(call.runtime, given)
    known, hub = membership.known_space(runtime, space), contacts.hub_for(runtime, space)
    contact = known.contact if known else None
    try:
        with _hub_of(call, space, "Replacing a contact link" if replace else None) as (client, _):
            contact = (client.replace_link(space) if replace else client.standing(space)).contact
    except OutOfReach:
        if replace or contact is None:
            raise
    runtime.store.spaces.set_contact(space, contact)
    return str(invites.Invite(json.loads(hub.addresses)[0], space, hub.pin, contact))


def trust(call: Call, given: str) -> str:
    """Let this key have the name that its hub gives it, and give that name."""
    runtime = call.runtime
    callers.require_person(runtime, "Accepting a changed key")
    did = _checked_did(given)
    for hub in runtime.store.spaces.hubs():
        with suppress(OutOfReach), connecting.connected(runtime, hub) as client:
            found = client.find(wire.IdLookup(did, wire.NO_SESSION))
            space, name = found.space, found.profile_name
            if space and name and contacts.speaks_for(runtime, hub.id, space):
                peers.trust(runtime, did, space, name)
                return f"{name}@{space}"
    raise Refused(
        "unknown-address",
        f"No hub that can be reached lists {did}. Check it, and that its Space has been added.",
    )


def take_over(call: Call) -> None:
    """Make this copy of the state folder the profile. Any other stops when it next calls a hub."""
    runtime, store = call.runtime, call.runtime.store
    callers.require_person(runtime, "Taking a profile over")
    if not (hubs := store.spaces.hubs()):
        raise contacts.not_joined()
    for hub in hubs:
        CollectorToken(runtime.folder, hub.id).take_over()
    with store.transaction():
        for hub in hubs:  # the link then connects anew
            store.spaces.replace_hub(hub.id, hub.addresses, hub.pin)
        store.notices.withdraw_copy_notices()
        link_process.ring_link(runtime, to_survey=True)


def become_new_profile(call: Call) -> str | None:
    """Forget every Space and set the key aside, and give the path where it now lies.

    No hub is told, so another copy of the state folder keeps its roles.
    """
    runtime, store = call.runtime, call.runtime.store
    link_process.starts_link = False  # a link started now would overtake the other copy
    callers.require_person(runtime, "Becoming a new profile")
    with store.transaction():
        for space in store.spaces.joined():
            membership.forget(runtime, space.name, "this machine became a new profile")
        store.peers.drop_reply_passes()
        store.notices.withdraw_copy_notices()
    return keys.set_aside(runtime.folder)


def run_link(call: Call, *, until_idle: bool) -> None:
    if not call.runtime.store.spaces.hubs():
        raise contacts.not_joined()
    keys.of(call.runtime)  # an unreadable key is refused here, and not in each of the threads
    link.run(call.runtime, until_idle=until_idle)


@contextmanager
def _hub_of(
    call: Call, given: str | None, change: str | None = None
) -> Iterator[tuple[HubClient, str]]:
    """A client for the Space's hub, and its full name. A `change` is refused to an agent."""
    if change:
        callers.require_person(call.runtime, change)
    space = contacts.full_name(call.runtime, given)
    with connecting.connected(call.runtime, contacts.hub_for(call.runtime, space)) as client:
        yield client, space


def _checked_did(given: str) -> str:
    if not sealing.can_seal_to(did := given.strip()):
        raise Refused(
            "bad-address",
            f"'{one_line(given, 80)}' is no profile's DID. `peerpost profile --json` shows it on "
            "that machine, and `peerpost space members` lists those that have a role.",
        )
    return did
