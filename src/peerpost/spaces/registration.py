"""What a session of ours is called from outside, or why it is not called anything yet."""

import json
import time
from collections.abc import Iterator

from peerpost.clients.protocol import Check
from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.records import Session
from peerpost.core.spaces import bounds, dids, wire
from peerpost.core.text import some
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts, sharing
from peerpost.spaces.turns import COPIED
from peerpost.store.space_rows import Hub


def introduce(runtime: Runtime, session: Session) -> Session:
    """Gives the link a moment to publish it, so that its address works once it is shown."""

    def is_settled() -> bool:
        home = contacts.home(runtime)
        if home is None or _trouble(runtime) or _is_published(runtime, session.id):
            return True
        return not sharing.current(runtime).lists(runtime.session(session.id))

    link_process.ring_link(runtime, to_survey=True)
    link_process.wait_for_link(runtime, is_settled)
    return as_published(runtime, session, contacts.key(runtime).did)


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


def checks(runtime: Runtime) -> Iterator[Check]:
    """Each hub is called from here too, so that the link learns of this terminal's proxy."""
    link_process.catch_up(runtime)
    failures = {hub.id: _failure_at(runtime, hub) for hub in contacts.hubs(runtime)}
    for space in contacts.spaces(runtime):
        trouble = failures.get(space.hub) or space.trouble
        remedy = "Mail stays queued meanwhile. `peerpost link` shows each change."
        yield Check(f"Space {space.name}", not trouble, trouble or "its hub answers", remedy)
        if space.is_home:
            shared = some(sharing.current(runtime).folders, 10) or "no folder"
            text = f"shares {shared}; `peerpost space share PATH` adds one"
            yield Check(f"Space {space.name}", True, text)


def _failure_at(runtime: Runtime, hub: Hub) -> str | None:
    """Why this process or the link cannot use the hub."""
    try:
        with contacts.connected(runtime, hub, bounds.LOOKUP_S) as client:
            client.find(wire.IdLookup(contacts.key(runtime).did, wire.NO_SESSION))
    except PeerpostError as error:
        return error.message
    if hub.trouble and (link := runtime.store.spaces.link()) and not link.is_foreground:
        # The link may have been started with a proxy that is gone. The next one starts from here.
        runtime.store.spaces.ask_link_to_end()
        deadline = time.monotonic() + bounds.LINK_START_S
        while link_process.is_running(runtime, link) and time.monotonic() < deadline:
            time.sleep(limits.FAST_POLL_S)
        contacts.note_trouble(runtime, hub, None)
        link_process.catch_up(runtime)
    return (contacts.hub(runtime, hub.id) or hub).trouble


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
    hub = contacts.hub(runtime, home.hub if home else None)
    if hub and contacts.is_overtaken(runtime, hub.id):
        return COPIED
    trouble = (hub.trouble or home.trouble) if home and hub else None
    return trouble and f"{trouble} Registration is retried by itself."
