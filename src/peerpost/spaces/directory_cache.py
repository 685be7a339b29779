"""The home Space's running sessions as the link last fetched them, for views that must not wait.

It is a file that can be deleted at any time. Listing a session here does not make its profile a
contact, and the store does not grow with every session that a colleague has ever run.
"""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

from peerpost.core.records import Session, SpaceListing
from peerpost.core.spaces import bounds, dids
from peerpost.host import files
from peerpost.runtime.context import Runtime
from peerpost.spaces import describing, peers
from peerpost.store.space_rows import Peer, RemoteSession

_MOST_BYTES = 16 * 1024 * 1024


class Cache(NamedTuple):
    space: str
    fetched_at: float
    rows: int  # that the hub sent, with this profile's own
    has_more: bool
    listings: list[dict[str, Any]]  # each a wire.Listing, whose library is too slow to load

    def pause_s(self, *, is_wanted: bool) -> float:
        """How long it stands. That grows with the Space, so each member costs its hub the same."""
        pause_s = max(bounds.DIRECTORY_S, self.rows / bounds.DIRECTORY_ROWS_PER_S)
        return pause_s / bounds.DIRECTORY_HASTE if is_wanted else pause_s


def _path(runtime: Runtime) -> str:
    return os.path.join(runtime.folder, "directory.json")


def read(runtime: Runtime, space: str) -> Cache | None:
    with suppress(OSError, ValueError, TypeError):
        cache = Cache(**files.read_object(_path(runtime), _MOST_BYTES))
        return cache if cache.space == space else None
    return None


def write(runtime: Runtime, cache: Cache) -> None:
    files.replace(_path(runtime), json.dumps(cache._asdict()).encode())


def drop(runtime: Runtime) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(runtime))


def listing(runtime: Runtime, space: str) -> SpaceListing:
    if (cache := read(runtime, space)) is None:
        return SpaceListing(space, [], None, has_more=False, is_due=True)
    age_s = abs(runtime.now() - cache.fetched_at)
    sessions = [_session(runtime, cache, each) for each in cache.listings]
    is_due = age_s >= cache.pause_s(is_wanted=True)
    return SpaceListing(space, sessions, age_s, cache.has_more, is_due)


def _session(runtime: Runtime, cache: Cache, listed: dict[str, Any]) -> Session:
    profile, name, card = listed["profile"], listed["profile_name"], listed["card"]
    details, heard_at = card["details"] or {}, cache.fetched_at - listed["age_s"]
    did = dids.of_session(profile, card["id"])
    known = RemoteSession(
        did, profile, card["nickname"], details.get("handle"), heard_at, json.dumps(details), "[]"
    )
    is_first_key = peers.is_first_key(runtime, cache.space, name, profile)
    peer = Peer(profile, cache.space, name if is_first_key else None, True, None, None, 0, 0, None)
    # In a large Space the pause alone would make every session look silent.
    silence_s = bounds.SILENCE_S + cache.pause_s(is_wanted=False) - bounds.DIRECTORY_S
    session = describing.from_facts(runtime, known, peer, card["state"], heard_at, silence_s)
    return session if is_first_key else describing.with_new_key(session, name, profile)
