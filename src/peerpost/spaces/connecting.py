"""A client for a hub that this profile knows, and keeping what it learns for other processes."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import bounds
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts, keys
from peerpost.spaces.hub_client import HubClient, HubState, HubStateCache, Transports
from peerpost.store.space_rows import Hub

_idle: dict[object, Transports] = {}


class StoredHubState(HubStateCache):
    def __init__(self, runtime: Runtime, hub_id: int) -> None:
        self._store, self._hub = runtime.store, hub_id

    def read(self) -> HubState:
        return HubState(*self._store.spaces.hub_state(self._hub) or ())

    def write(self, before: HubState, now: HubState) -> None:
        """What another process has written since `before` stands: the hub has yet to judge it."""
        with suppress(PeerpostError), self._store.unsynced_transaction():
            self._store.spaces.set_hub_mark(self._hub, before.mark, now.mark)
            self._store.spaces.set_hub_route(self._hub, before.route, now.route)


@contextmanager
def connected(runtime: Runtime, to: Hub, timeout_s: float = bounds.ANSWER_S) -> Iterator[HubClient]:
    """Its connection stays open for this process's next call: a handshake costs several sends."""
    refuse_if_overtaken(runtime, to.id)
    owner = os.getpid(), runtime.folder, to.id, to.pin  # a forked child must make its own
    transports, place = _idle.pop(owner, {}), (json.loads(to.addresses), to.pin, to.token)
    client = HubClient(
        keys.of(runtime), *place, timeout_s, StoredHubState(runtime, to.id), transports
    )
    with ExitStack() as closing:
        closing.enter_context(client)
        try:
            yield client
        finally:
            keep_login(runtime, to, client)
        if _idle.setdefault(owner, transports) is transports:
            closing.pop_all()


def refuse_if_overtaken(runtime: Runtime, hub_id: int) -> None:
    if contacts.is_overtaken(runtime.folder, hub_id):
        raise Refused("profile-copied", contacts.COPIED)


def keep_login(runtime: Runtime, to: Hub, client: HubClient) -> Hub:
    """Store the client's token and the address that answered, for the next command to use."""
    if client.token in (None, to.token):
        return to
    now = to._replace(addresses=json.dumps(client.addresses), token=client.token)
    with suppress(PeerpostError), runtime.store.unsynced_transaction():
        runtime.store.spaces.set_hub_login(now.id, now.generation, now.addresses, now.token)
    return now


def note_trouble(runtime: Runtime, at: Hub, trouble: str | None) -> None:
    """Store why the hub cannot be used, or with None that it can. Receipts and doctor show it."""
    if (now := runtime.store.spaces.hub(at.id)) and now.trouble != trouble:
        with runtime.store.unsynced_transaction():
            runtime.store.spaces.set_hub_trouble(at.id, at.generation, trouble)
