"""What is known of a hub between calls, and keeping it for this profile's other processes."""

from contextlib import suppress
from typing import NamedTuple

from peerpost.core.errors import PeerpostError
from peerpost.runtime.context import Runtime


class Remembered(NamedTuple):
    contacts: str | None = None  # the secrets of the hub's contact links, between spaces
    mark: str | None = None  # see hub/history.py
    route: str | None = None  # see routes.py


class Memory:
    """It ends with its client."""

    def __init__(self, known: Remembered | None = None) -> None:
        self._known = known or Remembered()

    def read(self) -> Remembered:
        return self._known

    def write(self, before: Remembered, now: Remembered) -> None:
        self._known = now


class StoredMemory(Memory):
    def __init__(self, runtime: Runtime, hub_id: int) -> None:
        self._store, self._hub = runtime.store, hub_id

    def read(self) -> Remembered:
        return Remembered(*self._store.spaces.hub_memory(self._hub) or ())

    def write(self, before: Remembered, now: Remembered) -> None:
        """What another process has written since `before` stands: the hub has yet to judge it."""
        with suppress(PeerpostError), self._store.unsynced_transaction():
            self._store.spaces.set_hub_memory(
                self._hub, before.mark, now.mark, before.route, now.route
            )
