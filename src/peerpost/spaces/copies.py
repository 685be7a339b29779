"""A person's two ways on, once the state folder has been copied."""

from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers
from peerpost.spaces import contacts, keys, membership
from peerpost.spaces.collector_token import CollectorToken


def take_over(runtime: Runtime) -> None:
    """Make this copy the profile. Any other stops when it next calls a hub."""
    callers.require_person(runtime, "Taking a profile over")
    if not (hubs := runtime.store.spaces.hubs()):
        raise contacts.not_joined()
    for hub in hubs:
        CollectorToken(runtime.folder, hub.id).take_over()
    with runtime.store.transaction():
        for hub in hubs:  # the link then connects anew
            runtime.store.spaces.replace_hub(hub.id, hub.addresses, hub.pin)
        runtime.store.notices.withdraw_copy_notices()
        link_process.ring_link(runtime, to_survey=True)


def become_new_profile(runtime: Runtime) -> str | None:
    """Forget every Space and take a new key. No hub is told, so the other copy keeps its roles.

    Gives the path where the old key now lies.
    """
    link_process.starts_link = False  # a link started now would overtake the other copy
    callers.require_person(runtime, "Becoming a new profile")
    with runtime.store.transaction():
        for space in runtime.store.spaces.joined():
            membership.forget(runtime, space.name, "this machine became a new profile")
        runtime.store.peers.drop_reply_passes()
        runtime.store.notices.withdraw_copy_notices()
    return keys.set_aside(runtime.folder)
