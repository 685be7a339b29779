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
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.spaces import contacts, sharing
from peerpost.spaces.turns import COPIED
from peerpost.store.space_rows import Hub


def introduce(office: Office, session: Session) -> Session:
    """Gives the link a moment to publish it, so that its address works once it is shown."""

    def is_settled() -> bool:
        home = contacts.home(office)
        if home is None or _trouble(office) or _is_published(office, session.id):
            return True
        return not sharing.current(office).lists(office.session(session.id))

    elsewhere.ring_link(office, to_survey=True)
    elsewhere.wait_for_link(office, is_settled)
    return as_published(office, session, contacts.key(office).did)


def as_published(office: Office, session: Session, own_did: str) -> Session:
    session = session._replace(did=dids.of_session(own_did, session.id))
    if (home := contacts.home(office)) is None:
        return session._replace(remote_why=elsewhere.NOT_JOINED)
    if not sharing.current(office).lists(row := office.session(session.id)):
        return session._replace(remote_why=sharing.why_unlisted(office, row))
    card, why = _card(office, session.id), _trouble(office)
    if not why and not _is_published(office, session.id):
        why = "it is being registered. If that lasts, run `peerpost link` and see what it says"
    if card is None or home.registered_name is None:
        return session._replace(remote_why=why)
    part = card["nickname"] or row.handle
    address = f"{part}.{home.registered_name}@{home.name}"
    return session._replace(remote_address=address, remote_why=why)


def checks(office: Office) -> Iterator[Check]:
    """Each hub is called from here too, so that the link learns of this terminal's proxy."""
    elsewhere.catch_up(office)
    failures = {hub.id: _failure_at(office, hub) for hub in contacts.hubs(office)}
    for space in contacts.spaces(office):
        trouble = failures.get(space.hub) or space.trouble
        remedy = "Mail stays queued meanwhile. `peerpost link` shows each change."
        yield Check(f"Space {space.name}", not trouble, trouble or "its hub answers", remedy)
        if space.is_home:
            shared = some(sharing.current(office).folders, 10) or "no folder"
            text = f"shares {shared}; `peerpost space share PATH` adds one"
            yield Check(f"Space {space.name}", True, text)


def _failure_at(office: Office, hub: Hub) -> str | None:
    """Why this process or the link cannot use the hub."""
    try:
        with contacts.connected(office, hub, bounds.LOOKUP_S) as client:
            client.find(wire.IdLookup(contacts.key(office).did, wire.NO_SESSION))
    except PeerpostError as error:
        return error.message
    if hub.trouble and (link := elsewhere.link(office)) and not link.is_foreground:
        # The link may have been started with a proxy that is gone. The next one starts from here.
        office.store.spaces.ask_link_to_end()
        deadline = time.monotonic() + bounds.LINK_START_S
        while elsewhere.is_running(office, link) and time.monotonic() < deadline:
            time.sleep(limits.FAST_POLL_S)
        contacts.note_trouble(office, hub, None)
        elsewhere.catch_up(office)
    return (contacts.hub(office, hub.id) or hub).trouble


def _card(office: Office, session_id: str) -> dict[str, str | None] | None:
    text = office.store.spaces.published_card(session_id)
    return json.loads(text) if text else None


def _is_published(office: Office, session_id: str) -> bool:
    card, home = _card(office, session_id), contacts.home(office)
    is_named = home is not None and home.registered_name == office.profiles()[0]
    return is_named and card is not None and card["nickname"] == office.session(session_id).nickname


def _trouble(office: Office) -> str | None:
    home = contacts.home(office)
    hub = contacts.hub(office, home.hub if home else None)
    if hub and contacts.is_overtaken(office, hub.id):
        return COPIED
    trouble = (hub.trouble or home.trouble) if home and hub else None
    return trouble and f"{trouble} Registration is retried by itself."
