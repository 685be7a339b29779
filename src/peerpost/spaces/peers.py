"""What is remembered of other profiles and their sessions, and how they are called here.

A name stays with the first key that was seen under it. Until a person accepts another, the
newcomer is shown by its DID and is not reached by that name.
"""

import json
from typing import Any

from peerpost.core.errors import Refused
from peerpost.core.records import REMOTE
from peerpost.core.spaces import dids
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Peer, RemoteSession

_ADDRESSES_KEPT = 12


def get(runtime: Runtime, did: str) -> Peer:
    """What is known of the profile, which is added if it is new."""
    if runtime.store.peers.get(did) is None:
        runtime.store.peers.add(did)
    peer = runtime.store.peers.get(did)
    assert peer
    return peer


def is_first_key(runtime: Runtime, space: str, name: str, did: str) -> bool:
    return runtime.store.peers.known_key(space, name) in (None, did)


def check_key(runtime: Runtime, space: str, name: str, did: str) -> None:
    if not is_first_key(runtime, space, name, did):
        known = runtime.store.peers.known_key(space, name)
        raise Refused(
            "key-changed",
            f"{name}@{space} now has the key {did}, and had {known} at first contact. Nothing was "
            "sent. If `peerpost profile --json` on that machine shows the new one, a person here "
            f"accepts it with: `peerpost space trust {did}`",
        )


def name(runtime: Runtime, did: str, space: str, called: str, *, is_vouched_for: bool) -> None:
    store, before = runtime.store, get(runtime, did)
    if (before.space, before.name, before.is_vouched_for) == (space, called, is_vouched_for):
        return
    if is_first_key(runtime, space, called, did):
        store.peers.set_known_key(space, called, did)
        store.peers.set_name(did=did, space=space, name=called, is_vouched_for=is_vouched_for)
        readdress(runtime, did)


def trust(runtime: Runtime, did: str, space: str, called: str) -> None:
    with runtime.store.transaction():
        earlier = runtime.store.peers.known_key(space, called)
        was = runtime.store.peers.get(earlier) if earlier else None
        if was and (was.space, was.name) == (space, called):
            runtime.store.peers.set_name(did=was.did, space=None, name=None, is_vouched_for=False)
            readdress(runtime, was.did)
        runtime.store.peers.set_known_key(space, called, did)
        name(runtime, did, space, called, is_vouched_for=True)


def remember(
    runtime: Runtime,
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
    """Store what was heard of a remote session, unless what is known of it is newer."""
    store, did, now = runtime.store, dids.of_session(profile, session_id), runtime.now()
    with store.transaction():
        get(runtime, profile)
        before = store.peers.session(did)
        if before is None:
            store.sessions.add(id=did, client=REMOTE, handle=did, state="unknown", at=now)
            before = RemoteSession(did, profile, None, None, 0, "{}", "[]")
        elif state_for_s is None and now - age_s < before.heard_at <= now:
            return runtime.session(did)
        if nickname and nickname != before.nickname:
            for other in store.peers.sessions_called(profile, nickname):
                _save(runtime, other._replace(nickname=None))
        known = json.loads(before.details) if state_for_s is None else {}
        facts = json.dumps(known | (details or {}))
        _save(
            runtime,
            RemoteSession(did, profile, nickname, handle, now - age_s, facts, before.called),
        )
        since = now - (age_s if state_for_s is None else state_for_s)
        store.peers.set_remote_state(
            id=did,
            state="stopped" if state == "archived" else state,
            since=since,
            active_at=now - age_s if state == "running" else since,
            archived=state == "archived",
        )
    return runtime.session(did)


def is_listed(runtime: Runtime, session_did: str) -> bool:
    """False for a session that wrote to this profile and said that no hub lists it."""
    known = runtime.store.peers.session(session_did)
    return known is None or bool(json.loads(known.details).get("is_listed", True))


def readdress(runtime: Runtime, profile: str) -> None:
    for session in runtime.store.peers.sessions_of(profile):
        _save(runtime, session)


def _save(runtime: Runtime, session: RemoteSession) -> None:
    peer = get(runtime, session.peer)
    ending = suffix(runtime, peer)
    part = session.nickname or session.handle
    address = f"{part}.{ending}" if part and ending else session.session
    spellings = [address, f"{part}.{peer.name}@{peer.space}"] if part and ending else []
    called = list(dict.fromkeys([*spellings, *json.loads(session.called)]))[:_ADDRESSES_KEPT]
    runtime.store.peers.set_session(session._replace(called=json.dumps(called)))
    runtime.store.peers.set_remote_address(session.session, address)


def suffix(runtime: Runtime, peer: Peer) -> str | None:
    """What follows a session's name in its address: `desk`, or `desk@platform.northwind`."""
    if peer.name is None:
        return None
    home = contacts.home(runtime)
    is_near = home and home.name == peer.space and peer.name not in runtime.profiles()
    return peer.name if is_near else f"{peer.name}@{peer.space}"


def has_been_called(runtime: Runtime, session_id: str, address: str) -> bool:
    session = runtime.store.peers.session(session_id)
    if "@" in address and "." not in address.partition("@")[2] and (home := contacts.home(runtime)):
        address += f".{dids.organization_of(home.name)}"
    return session is not None and address in (session_id, *json.loads(session.called))
