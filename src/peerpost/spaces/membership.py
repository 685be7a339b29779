"""Joining, adding and leaving Spaces, and an admin's say in them. Only people change any of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import invites, wire
from peerpost.core.spaces.invites import Invite
from peerpost.core.text import one_line
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.sessions import callers
from peerpost.spaces import contacts, outbox, peers, sealing, sharing
from peerpost.spaces.hub_client import HubClient, OutOfReach
from peerpost.spaces.memory import Memory, Remembered, StoredMemory
from peerpost.spaces.turns import Turns
from peerpost.store.space_rows import Hub, Space


def join(office: Office, text: str, folders: list[str]) -> wire.Standing:
    """Redeem an invite, and share the folders if the Space becomes this profile's home."""
    callers.require_person(office, "Joining a Space")
    invite = invites.parse(text)
    if invite.secret is None:
        raise Refused("bad-invite", wire.NOT_AN_INVITE)
    _check_hub(office, invite)
    home, name = contacts.home(office), office.profiles()[0]
    with _first_call(office, invite, None) as client:
        has_home = home is not None and home.name != invite.space
        standing = client.join(invite.secret, name, keeps_home=has_home)
    if standing.space != invite.space:
        raise Refused("bad-invite", "The hub answered for another Space. Ask for a new invite.")
    is_home = not has_home and standing.role in wire.INSIDERS
    with office.store.transaction():
        _keep(office, invite, client, registered_name=name if is_home else None)
        if is_home:
            sharing.add(office, folders)
    return standing


def add(office: Office, text: str, *, replace: bool) -> wire.Standing:
    callers.require_person(office, "Adding a contact link")
    link = invites.parse(text)
    known = _known(office, link.space)
    if not (replace and known):
        _check_hub(office, link)
    with _first_call(office, link, link.secret) as client:
        standing = client.standing(link.space)
    with office.store.transaction():
        if replace and known:
            addresses = json.dumps(client.addresses)
            office.store.spaces.replace_hub(known.hub, addresses, link.pin)
        _keep(office, link, client, registered_name=None)
        if standing.contact:  # never the secret as it was given, which may be an invite's
            office.store.spaces.set_contact(link.space, standing.contact)
    return standing


def _first_call(office: Office, to: Invite, contact: str | None) -> HubClient:
    known = Remembered(contact)
    if hub := _hub_of(office, to):
        Turns(office.folder, hub.id).check()
        held = StoredMemory(office, hub.id).read()
        known = held._replace(contacts=" ".join(filter(None, (contact, held.contacts))))
    return HubClient(contacts.key(office), [to.address], to.pin, memory=Memory(known))


def _hub_of(office: Office, invite: Invite) -> Hub | None:
    return next((each for each in contacts.hubs(office) if _is_same(each, invite)), None)


def _known(office: Office, space: str) -> Space | None:
    return next((each for each in contacts.spaces(office) if each.name == space), None)


def _is_same(hub: Hub, invite: Invite) -> bool:
    return hub.pin == invite.pin and (bool(hub.pin) or invite.address in json.loads(hub.addresses))


def _check_hub(office: Office, invite: Invite) -> None:
    """Or a link from anyone could send this profile's mail for a Space to another hub."""
    known = _known(office, invite.space)
    if known and (hub := contacts.hub(office, known.hub)) and not _is_same(hub, invite):
        raise Refused(
            "hub-changed",
            f"{invite.space} is known here on another hub, or with another certificate. If its "
            "operator has moved it or changed that, run `peerpost space add LINK --replace`.",
        )


def _keep(office: Office, invite: Invite, client: HubClient, registered_name: str | None) -> None:
    store = office.store
    with store.transaction():
        addresses = json.dumps(client.addresses)
        hub = _hub_of(office, invite)
        hub_id = hub.id if hub else store.spaces.add_hub(addresses, invite.pin)
        if hub is None:  # the hub may still have this profile's turn from before it left
            Turns(office.folder, hub_id).take_over()
        memory = StoredMemory(office, hub_id)
        memory.write(memory.read(), client.memory.read())
        if hub and invite.address not in json.loads(hub.addresses):
            store.spaces.replace_hub(hub.id, addresses, invite.pin)
        if registered_name or not _known(office, invite.space):
            store.spaces.set_space(
                name=invite.space,
                hub=hub_id,
                is_home=registered_name is not None,
                registered_name=registered_name,
            )
        if registered_name:
            _move_home(office)
        elsewhere.ring_link(office, to_survey=True)


def _move_home(office: Office) -> None:
    office.store.spaces.drop_published(None)
    office.store.upkeep.finish_chore("publish", 0)
    for did in office.store.peers.dids():
        peers.readdress(office, did)


def leave(office: Office, given: str | None, *, force: bool) -> str:
    callers.require_person(office, "Leaving a Space")
    space = contacts.full_name(office, given)
    try:
        with contacts.connected(office, contacts.hub_for(office, space)) as client:
            client.leave(space)
    except PeerpostError as error:
        if not force:
            error.message += " To leave without telling the hub, add --force."
            raise
    forget(office, space, f"this profile left {space}")
    return space


def forget(office: Office, space: str, why: str) -> None:
    """Drop the Space from this machine, and end the mail that has no hub left to carry it."""
    known = _known(office, space)
    with office.store.transaction():
        office.store.spaces.drop_space(space)
        office.store.spaces.drop_unused_hubs()
        for delivery in office.store.peers.stranded_mail():
            outbox.end(office, delivery, f"{why} before a receipt came")
        if known and known.is_home:
            office.store.spaces.drop_shares(None)  # they were chosen for that Space
            _move_home(office)


@contextmanager
def at(
    office: Office, given: str | None, change: str | None = None
) -> Iterator[tuple[HubClient, str]]:
    """The Space's hub and its full name. `change` says what a person is needed for."""
    if change:
        callers.require_person(office, change)
    space = contacts.full_name(office, given)
    with contacts.connected(office, contacts.hub_for(office, space)) as client:
        yield client, space


def contact_link(office: Office, given: str | None, *, replace: bool) -> str:
    """With the hub out of reach, it has the secret that this profile last knew."""
    space = contacts.full_name(office, given)
    known, hub = _known(office, space), contacts.hub_for(office, space)
    contact = known.contact if known else None
    try:
        with at(office, space, "Replacing a contact link" if replace else None) as (client, _):
            contact = (client.replace_link(space) if replace else client.standing(space)).contact
    except OutOfReach:
        if replace or contact is None:
            raise
    office.store.spaces.set_contact(space, contact)
    return str(Invite(json.loads(hub.addresses)[0], space, hub.pin, contact))


def checked_did(given: str) -> str:
    if not sealing.can_seal_to(did := given.strip()):
        raise Refused(
            "bad-address",
            f"'{one_line(given, 80)}' is no profile's DID. `peerpost profile --json` shows it on "
            "that machine, and `peerpost space members` lists those that have a role.",
        )
    return did


def trust(office: Office, given: str) -> str:
    """Let this key have the name that its hub gives it. Returns that name."""
    callers.require_person(office, "Accepting a changed key")
    did = checked_did(given)
    for hub in contacts.hubs(office):
        with suppress(OutOfReach), contacts.connected(office, hub) as client:
            found = client.find(wire.IdLookup(did, wire.NO_SESSION))
            space, name = found.space, found.profile_name
            if space and name and contacts.speaks_for(office, hub.id, space):
                peers.trust(office, did, space, name)
                return f"{name}@{space}"
    raise Refused(
        "unknown-address",
        f"No hub that can be reached lists {did}. Check it, and that its Space has been added.",
    )
