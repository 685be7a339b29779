"""A remote session, and mail on its way to one, as callers see them. No hub is asked."""

import json
from collections.abc import Iterator

from peerpost.core.records import MAILBOX, REMOTE, Note, Session
from peerpost.core.spaces import bounds
from peerpost.core.text import span
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts, peers
from peerpost.spaces.contacts import COPIED
from peerpost.store.rows import Mail, SessionRow
from peerpost.store.space_rows import Peer, RemoteSession

_HOLDUPS = {
    "resending": "it, or an earlier one, went missing on the way, and is posted again",
    "suspended": "a role is suspended on the hub, and it waits until an admin grants that again",
    "quota": "this profile has as much waiting on the hub as it may; it follows when there is room",
}


def session(runtime: Runtime, row: SessionRow) -> Session:
    known = runtime.store.peers.session(row.id)
    assert known
    peer, state = peers.get(runtime, known.peer), "archived" if row.archived else row.state
    return from_facts(runtime, known, peer, state, row.active_at)


def from_facts(
    runtime: Runtime,
    known: RemoteSession,
    peer: Peer,
    state: str,
    active_at: float,
    silence_s: float = bounds.SILENCE_S,
) -> Session:
    did, details = known.session, json.loads(known.details)
    ending, age_s = peers.suffix(runtime, peer), max(0, runtime.now() - known.heard_at)
    if state == "running" and age_s > silence_s:
        state = "unknown"
    reach, why = _reach(state, age_s, details)
    part = known.nickname or known.handle
    return Session(
        id=did,
        handle=f"{known.handle}.{ending}" if known.handle and ending else did,
        nickname=f"{known.nickname}.{ending}" if known.nickname and ending else None,
        display_name=None,
        title=None,
        client=details.get("client") or REMOTE,
        surface=details.get("surface"),
        cwd=details.get("cwd"),
        repo=details.get("repo"),
        worktree=None,
        branch=details.get("branch"),
        primary_checkout=details.get("primary_checkout", False),
        state=state,
        activity=details.get("activity") if state == "running" else None,
        reach=reach,
        why=why,
        you=False,
        active_at=active_at,
        processes=0,
        waits_for=(),
        remarks=() if peer.is_vouched_for or not ending else ("only its own word gives that name",),
        did=did,
        remote_address=f"{part}.{peer.name}@{peer.space}" if part and ending else did,
        age_s=round(age_s, 1),
    )


def with_new_key(session: Session, profile_name: str, profile: str) -> Session:
    remark = (
        f"its profile is called {profile_name}, as another key was before: a person "
        f"accepts this one with `peerpost space trust {profile}`"
    )
    return session._replace(remarks=(*session.remarks, remark))


def _reach(state: str, age_s: float, details: dict[str, str]) -> tuple[str, str | None]:
    if not details.get("is_listed", True):
        return "next-turn", "not shared with a Space: it takes only replies to what it wrote"
    if state == "archived":
        return "none", "archived: its person can unarchive it"
    if state == "unknown":
        return "none", f"last heard of {span(age_s)} ago: mail waits until its machine connects"
    if state == "stopped":
        what = "its reader collects mail" if details.get("client") == MAILBOX else "it is resumed"
        return "on-resume", f"stopped: mail waits until {what}"
    if "reach" in details:
        return details["reach"], details.get("why")
    return "next-turn", "on another machine: only its receipt tells more"


def notes(runtime: Runtime, mail: Mail) -> Iterator[Note]:
    outgoing = runtime.store.peers.outgoing(mail.id)
    if outgoing is None or outgoing.phase == "done":
        return
    if contacts.is_overtaken(runtime.folder, outgoing.hub):
        yield Note("profile-copied", COPIED)
    elif mail.state in ("cancelled", "expired"):
        text = "if its session was given it before the word arrives, this still turns to seen"
        yield Note("withdrawing", text)
    elif (hub := runtime.store.spaces.hub(outgoing.hub)) and hub.trouble:
        waits = "It waits here" if outgoing.phase == "unposted" else "No receipt can come meanwhile"
        yield Note("hub-unreachable", f"{hub.trouble} {waits}")
    elif outgoing.phase == "unposted" and (holdup := peers.get(runtime, outgoing.peer).holdup):
        yield Note(holdup, _HOLDUPS[holdup])
