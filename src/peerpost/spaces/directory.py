"""A Space's directory, and remembering what it lists."""

import json
import logging
from dataclasses import asdict, replace
from itertools import islice

from peerpost.core.errors import Refused
from peerpost.core.records import Roster, Session
from peerpost.core.spaces import bounds, dids, shapes, wire
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions.roster import ORDER, Describer
from peerpost.spaces import (
    connecting,
    contacts,
    describing,
    directory_cache,
    keys,
    peers,
    registration,
)
from peerpost.spaces.hub_client import HubClient, OutOfReach
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Hub

_log = logging.getLogger(__name__)


def who(
    runtime: Runtime, snapshot: Snapshot, you: str | None, given: str | None, *, everyone: bool
) -> Roster:
    space = contacts.full_name(runtime, given or None)
    hub, own_did = contacts.hub_for(runtime, space), keys.of(runtime).did
    describe = Describer(runtime, snapshot, you)
    if you and (home := contacts.home(runtime)) and home.name == space:
        registration.introduce(runtime, describe(you))  # waits until the caller is listed
    with connecting.connected(runtime, hub) as client:
        listings = client.directory(space, stopped=everyone)
    sessions: list[Session] = []
    for start in range(0, len(listings), bounds.PAGE_ROWS):
        with runtime.store.unsynced_transaction():
            for listing in listings[start : start + bounds.PAGE_ROWS]:
                if listing.profile != own_did:
                    sessions.append(_listed(runtime, hub, listing))
                elif row := runtime.find_session(listing.card.id):
                    own = registration.as_published(runtime, describe.row(row), own_did)
                    sessions.append(own._replace(age_s=0))
    sessions.sort(key=lambda each: (ORDER.index(each.state), each.remote_address or ""))
    return Roster(sessions, [])


def _listed(runtime: Runtime, hub: Hub, listing: wire.Listing) -> Session:
    session = describing.session(runtime, remember(runtime, hub, listing))
    if peers.is_first_key(runtime, listing.space, listing.profile_name, listing.profile):
        return session
    return describing.with_new_key(session, listing.profile_name, listing.profile)


def remember(runtime: Runtime, hub: Hub, listing: wire.Listing) -> SessionRow:
    card, profile = listing.card, listing.profile
    with runtime.store.unsynced_transaction():
        peers.get(runtime, profile)
        runtime.store.peers.set_hub(profile, hub.id)
        if contacts.speaks_for(runtime, hub.id, listing.space):
            peers.name(runtime, profile, listing.space, listing.profile_name, is_vouched_for=True)
        return peers.remember(
            runtime,
            profile,
            card.id,
            nickname=card.nickname,
            handle=card.details.handle if card.details else None,
            state=card.state,
            age_s=listing.age_s,
            state_for_s=listing.state_for_s,
            details=asdict(card.details) if card.details else None,
        )


def refresh_workers(runtime: Runtime, hub: Hub, client: HubClient) -> None:
    """Look up each session that has an open task of ours. A machine that is off tells nobody."""
    for profile, session_id in runtime.store.peers.with_open_tasks(hub.id):
        if peers.is_listed(runtime, dids.of_session(profile, session_id)):
            for listing in client.find(wire.IdLookup(profile, session_id, reply=True)).matches:
                if (listing.profile, listing.card.id) == (profile, session_id):
                    remember(runtime, hub, listing)


class CacheKeeper:
    """Keeps the cache of the home Space's directory fresh. It runs in the link."""

    def __init__(self, runtime: Runtime, client: HubClient, space: str) -> None:
        self._runtime, self._client, self._own_did = runtime, client, keys.of(runtime).did
        empty = directory_cache.Cache(space, 0, 0, False, [])
        self._cache = directory_cache.read(runtime, space) or empty
        self._tried_at = self._cache.fetched_at
        self.is_wanted = True  # a link starts because someone is there

    def refresh_if_due(self) -> None:
        """After a failure the cache stands, and its readers show its age."""
        now = self._runtime.now()
        if abs(now - self._tried_at) < self._cache.pause_s(is_wanted=self.is_wanted):
            return
        self._tried_at = now
        try:
            self._cache = self._fetch(now)
            self.is_wanted = False
            if self._runtime.store.spaces.home() == self._cache.space:
                directory_cache.write(self._runtime, self._cache)
        except OutOfReach:
            self.is_wanted = True
        except OSError as error:
            _log.warning("The Space's directory cannot be saved: %s", error)

    def _fetch(self, now: float) -> directory_cache.Cache:
        space = self._cache.space
        try:
            pages = [*islice(self._client.directory_pages(space), bounds.DIRECTORY_PAGES_CACHED)]
        except Refused:  # this profile has lost its role, and is shown nobody
            pages = [wire.Directory([], None)]
        listed = [each for page in pages for each in page.listings]
        others = [asdict(e) for e in listed if e.profile != self._own_did and e.space == space]
        return directory_cache.Cache(space, now, len(listed), bool(pages[-1].next), others)


def recall(runtime: Runtime, address: str) -> None:
    """Remember the cached session at the address, so that mail for it can wait for the hub."""
    home = contacts.home(runtime)
    hub = home and runtime.store.spaces.hub(home.hub)
    if not (home and hub and (cache := directory_cache.read(runtime, home.name))):
        return
    age_s, name = max(0, runtime.now() - cache.fetched_at), address.partition("@")[0]
    for each in cache.listings:
        listing = shapes.decode(wire.Listing, json.dumps(each))
        card, heard_at = listing.card, cache.fetched_at - listing.age_s
        parts = filter(None, (card.nickname, card.details and card.details.handle))
        if name not in (f"{part}.{listing.profile_name}" for part in parts):
            continue
        known = [
            runtime.store.peers.session(dids.of_session(listing.profile, card.id)),
            *runtime.store.peers.sessions_called(listing.profile, name.partition(".")[0]),
        ]
        if all(other.heard_at < heard_at for other in known if other):
            heard_s, state_s = listing.age_s + age_s, listing.state_for_s + age_s
            remember(runtime, hub, replace(listing, age_s=heard_s, state_for_s=state_s))
