"""What a session of ours is called from outside, or why it is not called anything yet."""

import json

from peerpost.core.records import Session
from peerpost.core.spaces import dids
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts, keys, sharing
from peerpost.spaces.contacts import COPIED


def introduce(runtime: Runtime, session: Session) -> Session:
    """The session with its remote address, after a moment for the link to make that work."""

    def is_settled() -> bool:
        home = contacts.home(runtime)
        if home is None or _trouble(runtime) or _is_published(runtime, session.id):
            return True
        return not sharing.current(runtime).lists(runtime.session(session.id))

    link_process.ring_link(runtime, to_survey=True)
    link_process.wait_for_link(runtime, is_settled)
    return as_published(runtime, session, keys.of(runtime).did)


def as_published(runtime: Runtime, session: Session, own_did: str) -> Session:
    session = session._replace(did=dids.of_session(own_did, session.id))
    if (home := contacts.home(runtime)) is None:
        return session._replace(remote_why=link_process.NOT_JOINED)
    if not sharing.current(runtime).lists(row := runtime.session(session.id)):
        return session._replace(remote_why=sharing.why_unlisted(runtime, row))
    card, why = _card(runtime, session.id), _trouble(runtime)
    if not why and not _is_published(runtime, session.id):
        why = "it is being registered. If that lasts, run `peerpost link` and see what it says"
    if card is None or home.registered_name is None:
        return session._replace(remote_why=why)
    part = card["nickname"] or row.handle
    address = f"{part}.{home.registered_name}@{home.name}"
    return session._replace(remote_address=address, remote_why=why)


def _card(runtime: Runtime, session_id: str) -> dict[str, str | None] | None:
    text = runtime.store.spaces.published_card(session_id)
    return json.loads(text) if text else None


def _is_published(runtime: Runtime, session_id: str) -> bool:
    card, home = _card(runtime, session_id), contacts.home(runtime)
    is_named = home is not None and home.registered_name == runtime.profiles()[0]
    return (
        is_named and card is not None and card["nickname"] == runtime.session(session_id).nickname
    )


def _trouble(runtime: Runtime) -> str | None:
    home = contacts.home(runtime)
    hub = runtime.store.spaces.hub(home.hub if home else None)
    if hub and contacts.is_overtaken(runtime.folder, hub.id):
        return COPIED
    trouble = (hub.trouble or home.trouble) if home and hub else None
    return trouble and f"{trouble} Registration is retried by itself."
