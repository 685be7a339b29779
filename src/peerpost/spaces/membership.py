"""Storing a Space that an invite or a contact link names, and forgetting one."""

import json

from peerpost.core.errors import Refused
from peerpost.core.spaces.invites import Invite
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.spaces import connecting, directory_cache, keys, outbox, peers
from peerpost.spaces.collector_token import CollectorToken
from peerpost.spaces.connecting import StoredHubState
from peerpost.spaces.hub_client import HubClient, HubState, HubStateCache
from peerpost.store.space_rows import Hub, Space


def first_client(runtime: Runtime, to: Invite, contact: str | None) -> HubClient:
    """A client for the invite's hub, which shows `contact` as its contact link's secret."""
    known = HubState(contact)
    if hub := _hub_of(runtime, to):
        connecting.refuse_if_overtaken(runtime, hub.id)
        held = StoredHubState(runtime, hub.id).read()
        known = held._replace(contacts=" ".join(filter(None, (contact, held.contacts))))
    return HubClient(keys.of(runtime), [to.address], to.pin, state=HubStateCache(known))


def _hub_of(runtime: Runtime, invite: Invite) -> Hub | None:
    return next((each for each in runtime.store.spaces.hubs() if _is_same(each, invite)), None)


def known_space(runtime: Runtime, space: str) -> Space | None:
    return next((each for each in runtime.store.spaces.joined() if each.name == space), None)


def _is_same(hub: Hub, invite: Invite) -> bool:
    return hub.pin == invite.pin and (bool(hub.pin) or invite.address in json.loads(hub.addresses))


def check_hub(runtime: Runtime, invite: Invite) -> None:
    """Refuse a link that puts a known Space on another hub: anyone could have sent it."""
    known = known_space(runtime, invite.space)
    if known and (hub := runtime.store.spaces.hub(known.hub)) and not _is_same(hub, invite):
        raise Refused(
            "hub-changed",
            f"{invite.space} is known here on another hub, or with another certificate. If its "
            "operator has moved it or changed that, run `peerpost space add LINK --replace`.",
        )


def keep(runtime: Runtime, invite: Invite, client: HubClient, registered_name: str | None) -> None:
    """Store the invite's Space and its hub. With a registered name, the Space becomes the home."""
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
        if registered_name or not known_space(runtime, invite.space):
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
    directory_cache.drop(runtime)
    runtime.store.upkeep.finish_chore("publish", 0)
    for did in runtime.store.peers.dids():
        peers.readdress(runtime, did)


def forget(runtime: Runtime, space: str, why: str) -> None:
    """Drop the Space from this machine, and end the mail that has no hub left to carry it."""
    known = known_space(runtime, space)
    with runtime.store.transaction():
        runtime.store.spaces.drop_space(space)
        runtime.store.spaces.drop_unused_hubs()
        for delivery in runtime.store.peers.stranded_mail():
            outbox.end(runtime, delivery, f"{why} before a receipt came")
        if known and known.is_home:
            runtime.store.spaces.drop_shares(None)  # they were chosen for that Space
            _move_home(runtime)
