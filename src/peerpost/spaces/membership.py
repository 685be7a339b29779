"""Joining, adding and leaving Spaces, and an admin's say in them. Only people change any of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import invites, wire
from peerpost.core.spaces.invites import Invite
from peerpost.core.text import one_line
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers
from peerpost.spaces import connecting, contacts, keys, outbox, peers, sealing, sharing
from peerpost.spaces.collector_token import CollectorToken
from peerpost.spaces.connecting import StoredHubState
from peerpost.spaces.hub_client import HubClient, HubState, HubStateCache, OutOfReach
from peerpost.store.space_rows import Hub, Space


def join(runtime: Runtime, text: str, folders: list[str]) -> wire.Standing:
    """Redeem an invite, and share the folders if the Space becomes this profile's home."""
    callers.require_person(runtime, "Joining a Space")
    invite = invites.parse(text)
    if invite.secret is None:
        raise Refused("bad-invite", wire.NOT_AN_INVITE)
    _check_hub(runtime, invite)
    home, name = contacts.home(runtime), runtime.profiles()[0]
    with _first_call(runtime, invite, None) as client:
        has_home = home is not None and home.name != invite.space
        standing = client.join(invite.secret, name, keeps_home=has_home)
    if standing.space != invite.space:
        raise Refused("bad-invite", "The hub answered for another Space. Ask for a new invite.")
    is_home = not has_home and standing.role in wire.INSIDERS
    with runtime.store.transaction():
        _keep(runtime, invite, client, registered_name=name if is_home else None)
        if is_home:
            sharing.add(runtime, folders)
    return standing


def add(runtime: Runtime, text: str, *, replace: bool) -> wire.Standing:
    callers.require_person(runtime, "Adding a contact link")
    link = invites.parse(text)
    known = _known(runtime, link.space)
    if not (replace and known):
        _check_hub(runtime, link)
    with _first_call(runtime, link, link.secret) as client:
        standing = client.standing(link.space)
    with runtime.store.transaction():
        if replace and known:
            addresses = json.dumps(client.addresses)
            runtime.store.spaces.replace_hub(known.hub, addresses, link.pin)
        _keep(runtime, link, client, registered_name=None)
        if standing.contact:  # never the secret as it was given, which may be an invite's
            runtime.store.spaces.set_contact(link.space, standing.contact)
    return standing


def _first_call(runtime: Runtime, to: Invite, contact: str | None) -> HubClient:
    known = HubState(contact)
    if hub := _hub_of(runtime, to):
        connecting.refuse_if_overtaken(runtime, hub.id)
        held = StoredHubState(runtime, hub.id).read()
        known = held._replace(contacts=" ".join(filter(None, (contact, held.contacts))))
    return HubClient(keys.of(runtime), [to.address], to.pin, state=HubStateCache(known))


def _hub_of(runtime: Runtime, invite: Invite) -> Hub | None:
    return next((each for each in runtime.store.spaces.hubs() if _is_same(each, invite)), None)


def _known(runtime: Runtime, space: str) -> Space | None:
    return next((each for each in runtime.store.spaces.joined() if each.name == space), None)


def _is_same(hub: Hub, invite: Invite) -> bool:
    return hub.pin == invite.pin and (bool(hub.pin) or invite.address in json.loads(hub.addresses))


def _check_hub(runtime: Runtime, invite: Invite) -> None:
    """Or a link from anyone could send this profile's mail for a Space to another hub."""
    known = _known(runtime, invite.space)
    if known and (hub := runtime.store.spaces.hub(known.hub)) and not _is_same(hub, invite):
        raise Refused(
            "hub-changed",
            f"{invite.space} is known here on another hub, or with another certificate. If its "
            "operator has moved it or changed that, run `peerpost space add LINK --replace`.",
        )


def _keep(runtime: Runtime, invite: Invite, client: HubClient, registered_name: str | None) -> None:
    store = runtime.store
    with store.transaction():
        addresses = json.dumps(client.addresses)
        hub = _hub_of(runtime, invite)
        hub_id = hub.id if hub else store.spaces.add_hub(addresses, invite.pin)
        if hub is None:  # the hub may still have this profile's turn from before it left
            CollectorToken(runtime.folder, hub_id).take_over()
        stored = StoredHubState(runtime, hub_id)
        stored.write(stored.read(), client.state.read())
        if hub and invite.address not in json.loads(hub.addresses):
            store.spaces.replace_hub(hub.id, addresses, invite.pin)
        if registered_name or not _known(runtime, invite.space):
            store.spaces.set_space(
                name=invite.space,
                hub=hub_id,
                is_home=registered_name is not None,
                registered_name=registered_name,
            )
        if registered_name:
            _move_home(runtime)
        link_process.ring_link(runtime, to_survey=True)


def _move_home(runtime: Runtime) -> None:
    runtime.store.spaces.drop_published(None)
    runtime.store.upkeep.finish_chore("publish", 0)
    for did in runtime.store.peers.dids():
        peers.readdress(runtime, did)


def leave(runtime: Runtime, given: str | None, *, force: bool) -> str:
    callers.require_person(runtime, "Leaving a Space")
    space = contacts.full_name(runtime, given)
    try:
        with connecting.connected(runtime, contacts.hub_for(runtime, space)) as client:
            client.leave(space)
    except PeerpostError as error:
        if not force:
            error.message += " To leave without telling the hub, add --force."
            raise
    forget(runtime, space, f"this profile left {space}")
    return space


def forget(runtime: Runtime, space: str, why: str) -> None:
    """Drop the Space from this machine, and end the mail that has no hub left to carry it."""
    known = _known(runtime, space)
    with runtime.store.transaction():
        runtime.store.spaces.drop_space(space)
        runtime.store.spaces.drop_unused_hubs()
        for delivery in runtime.store.peers.stranded_mail():
            outbox.end(runtime, delivery, f"{why} before a receipt came")
        if known and known.is_home:
            runtime.store.spaces.drop_shares(None)  # they were chosen for that Space
            _move_home(runtime)


@contextmanager
def at(
    runtime: Runtime, given: str | None, change: str | None = None
) -> Iterator[tuple[HubClient, str]]:
    """The Space's hub and its full name. `change` says what a person is needed for."""
    if change:
        callers.require_person(runtime, change)
    space = contacts.full_name(runtime, given)
    with connecting.connected(runtime, contacts.hub_for(runtime, space)) as client:
        yield client, space


def contact_link(runtime: Runtime, given: str | None, *, replace: bool) -> str:
    """With the hub out of reach, it has the secret that this profile last knew."""
    space = contacts.full_name(runtime, given)
    known, hub = _known(runtime, space), contacts.hub_for(runtime, space)
    contact = known.contact if known else None
    try:
        with at(runtime, space, "Replacing a contact link" if replace else None) as (client, _):
            contact = (client.replace_link(space) if replace else client.standing(space)).contact
    except OutOfReach:
        if replace or contact is None:
            raise
    runtime.store.spaces.set_contact(space, contact)
    return str(Invite(json.loads(hub.addresses)[0], space, hub.pin, contact))


def checked_did(given: str) -> str:
    if not sealing.can_seal_to(did := given.strip()):
        raise Refused(
            "bad-address",
            f"'{one_line(given, 80)}' is no profile's DID. `peerpost profile --json` shows it on "
            "that machine, and `peerpost space members` lists those that have a role.",
        )
    return did


def trust(runtime: Runtime, given: str) -> str:
    """Let this key have the name that its hub gives it. Returns that name."""
    callers.require_person(runtime, "Accepting a changed key")
    did = checked_did(given)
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
