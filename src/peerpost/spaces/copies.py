"""A person's two ways on, once the state folder has been copied."""

from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.sessions import callers
from peerpost.spaces import contacts, keys, membership
from peerpost.spaces.turns import Turns


def take_over(office: Office) -> None:
    """Make this copy the profile. Any other stops when it next calls a hub."""
    callers.require_person(office, "Taking a profile over")
    if not (hubs := contacts.hubs(office)):
        raise contacts.not_joined()
    for hub in hubs:
        Turns(office.folder, hub.id).take_over()
    with office.store.transaction():
        for hub in hubs:  # the link then opens its lines anew
            office.store.spaces.replace_hub(hub.id, hub.addresses, hub.pin)
        office.store.notices.withdraw_copy_notices()
        elsewhere.ring_link(office, to_survey=True)


def become_new_profile(office: Office) -> str | None:
    """Forget every Space and take a new key. No hub is told, so the other copy keeps its roles.

    Gives the path where the old key now lies.
    """
    elsewhere.starts_link = False  # a link started now would overtake the other copy
    callers.require_person(office, "Becoming a new profile")
    with office.store.transaction():
        for space in contacts.spaces(office):
            membership.forget(office, space.name, "this machine became a new profile")
        office.store.peers.drop_reply_passes()
        office.store.notices.withdraw_copy_notices()
    return keys.set_aside(office.folder)
