"""What is remembered of other profiles and their sessions, and how they are called here.

A name stays with the first key that was seen under it. Until a person accepts another, the
newcomer is shown by its DID and is not reached by that name.
"""

import json
from typing import Any

from peerpost.core.errors import Refused
from peerpost.core.records import REMOTE
from peerpost.core.spaces import dids
from peerpost.runtime.context import Office
from peerpost.spaces import contacts
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Peer, RemoteSession

_ADDRESSES_KEPT = 12


def find(office: Office, did: str) -> Peer | None:
    return office.store.peers.get(did)


def get(office: Office, did: str) -> Peer:
    if find(office, did) is None:
        office.store.peers.add(did)
    peer = office.store.peers.get(did)
    assert peer
    return peer


def is_first_key(office: Office, space: str, name: str, did: str) -> bool:
    return office.store.peers.known_key(space, name) in (None, did)


def check_key(office: Office, space: str, name: str, did: str) -> None:
    if not is_first_key(office, space, name, did):
        known = office.store.peers.known_key(space, name)
        raise Refused(
            "key-changed",
            f"{name}@{space} now has the key {did}, and had {known} at first contact. Nothing was "
            "sent. If `peerpost profile --json` on that machine shows the new one, a person here "
            f"accepts it with: `peerpost space trust {did}`",
        )


def name(office: Office, did: str, space: str, called: str, *, is_vouched_for: bool) -> None:
    store, before = office.store, get(office, did)
    if (before.space, before.name, before.is_vouched_for) == (space, called, is_vouched_for):
        return
    if is_first_key(office, space, called, did):
        store.peers.set_known_key(space, called, did)
        store.peers.set_name(did=did, space=space, name=called, is_vouched_for=is_vouched_for)
        readdress(office, did)


def trust(office: Office, did: str, space: str, called: str) -> None:
    with office.store.transaction():
        earlier = office.store.peers.known_key(space, called)
        was = find(office, earlier) if earlier else None
        if was and (was.space, was.name) == (space, called):
            office.store.peers.set_name(did=was.did, space=None, name=None, is_vouched_for=False)
            readdress(office, was.did)
        office.store.peers.set_known_key(space, called, did)
        name(office, did, space, called, is_vouched_for=True)


def remember(
    office: Office,
    profile: str,
    session_id: str,
    *,
    nickname: str | None,
    handle: str | None,
    state: str,
    age_s: float,
    state_for_s: float | None = None,
    details: dict[str, Any] | None = None,
) -> SessionRow:
    """Facts that are older than those already known change nothing."""
    store, did, now = office.store, dids.of_session(profile, session_id), office.now()
    with store.transaction():
        get(office, profile)
        before = store.peers.session(did)
        if before is None:
            store.sessions.add(id=did, client=REMOTE, handle=did, state="unknown", at=now)
            before = RemoteSession(did, profile, None, None, 0, "{}", "[]")
        elif state_for_s is None and now - age_s < before.heard_at <= now:
            return office.session(did)
        if nickname and nickname != before.nickname:
            for other in store.peers.sessions_called(profile, nickname):
                _save(office, other._replace(nickname=None))
        known = json.loads(before.details) if state_for_s is None else {}
        facts = json.dumps(known | (details or {}))
        _save(
            office, RemoteSession(did, profile, nickname, handle, now - age_s, facts, before.called)
        )
        since = now - (age_s if state_for_s is None else state_for_s)
        store.peers.set_remote_state(
            id=did,
            state="stopped" if state == "archived" else state,
            since=since,
            active_at=now - age_s if state == "running" else since,
            archived=state == "archived",
        )
    return office.session(did)


def is_listed(office: Office, session_did: str) -> bool:
    """False for a session that wrote to this profile and said that no hub lists it."""
    known = office.store.peers.session(session_did)
    return known is None or bool(json.loads(known.details).get("is_listed", True))


def readdress(office: Office, profile: str) -> None:
    for session in office.store.peers.sessions_of(profile):
        _save(office, session)


def _save(office: Office, session: RemoteSession) -> None:
    peer = get(office, session.peer)
    ending = suffix(office, peer)
    part = session.nickname or session.handle
    address = f"{part}.{ending}" if part and ending else session.session
    spellings = [address, f"{part}.{peer.name}@{peer.space}"] if part and ending else []
    called = list(dict.fromkeys([*spellings, *json.loads(session.called)]))[:_ADDRESSES_KEPT]
    office.store.peers.set_session(session._replace(called=json.dumps(called)))
    office.store.peers.set_remote_address(session.session, address)


def suffix(office: Office, peer: Peer) -> str | None:
    """What follows a session's name in its address: `desk`, or `desk@platform.northwind`."""
    if peer.name is None:
        return None
    home = contacts.home(office)
    is_near = home and home.name == peer.space and peer.name not in office.profiles()
    return peer.name if is_near else f"{peer.name}@{peer.space}"


def has_been_called(office: Office, session_id: str, address: str) -> bool:
    session = office.store.peers.session(session_id)
    if "@" in address and "." not in address.partition("@")[2] and (home := contacts.home(office)):
        address += f".{contacts.organization(home.name)}"
    return session is not None and address in (session_id, *json.loads(session.called))
