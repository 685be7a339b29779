"""A Space's directory, and remembering what it lists."""

from dataclasses import asdict

from peerpost.core.records import Roster, Session
from peerpost.core.spaces import bounds, dids, wire
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions.roster import ORDER, Describer
from peerpost.spaces import connecting, contacts, describing, keys, peers, registration
from peerpost.spaces.hub_client import HubClient
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Hub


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
    remark = (
        f"its profile is called {listing.profile_name}, as another key was before: a person "
        f"accepts this one with `peerpost space trust {listing.profile}`"
    )
    return session._replace(remarks=(*session.remarks, remark))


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
