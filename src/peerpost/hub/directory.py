"""Who is in a Space. Profiles publish a card for each session; the hub judges only their age."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, shapes, wire
from peerpost.hub import access
from peerpost.hub.database import NOW
from peerpost.hub.tables import cards, former_profile_names, residents, roles, session_names

_SUGGESTIONS = 20
_LISTINGS = sa.select(
    cards.c.did,
    cards.c.session,
    cards.c.card,
    residents.c.name,
    residents.c.space,
    (NOW - residents.c.heard_at).label("age_s"),
    (NOW - cards.c.since).label("state_for_s"),
).join_from(cards, residents)
# Most of what a hub is ever told is that nothing has changed.
_HEARTBEAT = (
    sa.update(residents)
    .values(heard_at=NOW)
    .where(
        residents.c.did == sa.bindparam("caller"),
        residents.c.space == sa.bindparam("home"),
        residents.c.name == sa.bindparam("called"),
        residents.c.revision == sa.bindparam("base"),
        sa.exists().where(
            roles.c.space == residents.c.space, roles.c.did == residents.c.did, ~roles.c.suspended
        ),
    )
)
_HOLDER = sa.select(residents.c.did).where(
    residents.c.space == sa.bindparam("space"), residents.c.name == sa.bindparam("name")
)
_NAMED = (
    _LISTINGS.add_columns(
        (session_names.c.ends_at - NOW).label("left_s"), session_names.c.is_handle
    )
    .join_from(cards, session_names)
    .where(session_names.c.did == sa.bindparam("did"), session_names.c.name == sa.bindparam("name"))
    .where(session_names.c.ends_at.is_(None) | (session_names.c.ends_at > NOW))
    .limit(_SUGGESTIONS)
)


def settle(db: sa.Connection, did: str, space: str, name: str) -> None:
    """Make the Space the profile's home, under that name."""
    if _holder(db, space, name) not in (None, did):
        raise Refused(
            "name-held",
            f"Another profile is called {name} in {space}. Choose another name with "
            "`peerpost profile NAME`; an invite stays good meanwhile.",
        )
    former = former_profile_names
    db.execute(sa.delete(former).where(former.c.space == space, former.c.name == name))
    before = access.resident(db, did)
    if before is None or before.space != space:
        db.execute(sa.delete(residents).where(residents.c.did == did))
        db.execute(sa.insert(residents).values(did=did, space=space, name=name, heard_at=NOW))
    elif before.name != name:
        db.execute(sa.update(residents).where(residents.c.did == did).values(name=name))
        ends_at = NOW + limits.RENAME_GRACE_S
        db.execute(
            sa.insert(former).values(space=space, name=before.name, did=did, ends_at=ends_at)
        )


def is_heartbeat(presence: wire.Presence) -> bool:
    return presence.base == presence.revision and not (presence.cards or presence.removed)


def take_heartbeat(db: sa.Connection, did: str, presence: wire.Presence) -> bool:
    """Note that the profile is there. False if the hub has other facts; `publish` then tells."""
    known = {"home": presence.space, "called": presence.name, "base": presence.base}
    return bool(db.execute(_HEARTBEAT, known | {"caller": did}).rowcount)


def publish(db: sa.Connection, did: str, presence: wire.Presence) -> wire.Registered:
    access.require_insider(db, did, presence.space)
    me = residents.c.did == did
    before = db.execute(sa.select(residents).where(me).with_for_update(key_share=True)).first()
    is_settled = before is not None and before.space == presence.space
    name = presence.name
    if before and is_settled and (before.name == name or _holder(db, before.space, name)):
        name = before.name
    else:
        settle(db, did, presence.space, name)
    if presence.base is None:
        db.execute(sa.delete(cards).where(cards.c.did == did))
    elif not (before and is_settled and before.revision == presence.base):
        raise Refused("stale-revision", "The hub has other cards than that. Publish them all.")
    _change_cards(db, did, presence)
    db.execute(sa.update(residents).where(me).values(heard_at=NOW, revision=presence.revision))
    return wire.Registered(name)


def _change_cards(db: sa.Connection, did: str, presence: wire.Presence) -> None:
    changed = {card.id: card for card in presence.cards}
    if outdated := [*changed, *presence.removed]:
        db.execute(sa.delete(cards).where(cards.c.did == did, cards.c.session.in_(outdated)))
    if not changed:
        return
    clock_ahead_s = db.execute(sa.select(NOW)).scalar_one() - presence.clock
    card_rows: list[dict[str, Any]] = []
    name_rows: list[dict[str, Any]] = []
    for card in changed.values():
        place = {"did": did, "session": card.id}
        text = shapes.encode(replace(card, former_names=[], since=None)).decode()
        since = min(card.since or presence.clock, presence.clock) + clock_ahead_s
        live = card.state in ("running", "unknown")
        card_rows.append(place | {"live": live, "since": since, "card": text})
        names: dict[str, tuple[bool, float | None]] = {}
        for former in card.former_names:
            names[former.name] = False, former.ends_at + clock_ahead_s
        if card.details:
            names[card.details.handle] = True, None
        if card.nickname:
            names[card.nickname] = False, None
        for name, (is_handle, ends_at) in names.items():
            name_rows.append(place | {"name": name, "is_handle": is_handle, "ends_at": ends_at})
    db.execute(sa.insert(cards), card_rows)
    if name_rows:
        db.execute(sa.insert(session_names), name_rows)
    held = db.execute(sa.select(sa.func.count()).where(cards.c.did == did)).scalar_one()
    if held > bounds.SESSIONS_PER_PROFILE:
        raise Refused(
            "quota", f"A profile can list {bounds.SESSIONS_PER_PROFILE:,} sessions. Remove some."
        )


def page(
    db: sa.Connection, did: str, space: str, after: str, stopped: bool, contacts: list[str]
) -> wire.Directory:
    rights = access.require_visible(db, did, space, contacts)
    after_name, _, after_session = after.partition("/")
    order = (residents.c.name, cards.c.session)
    query = _LISTINGS.where(
        residents.c.space == space, sa.tuple_(*order) > (after_name, after_session)
    )
    rows = db.execute(
        (query if stopped else query.where(cards.c.live)).order_by(*order).limit(bounds.PAGE_ROWS)
    ).all()
    following = f"{rows[-1].name}/{rows[-1].session}" if len(rows) == bounds.PAGE_ROWS else None
    return wire.Directory([_listing(row, rights) for row in rows], following)


def find_by_name(
    db: sa.Connection, did: str, lookup: wire.NameLookup, contacts: list[str]
) -> wire.Found:
    rights = access.require_visible(db, did, lookup.space, contacts)
    profile, profile_left_s = _profile_called(db, lookup.space, lookup.profile)
    named = db.execute(_NAMED, {"did": profile, "name": lookup.name})
    rows = [row for row in named if rights.is_insider or not row.is_handle]
    rows = [row for row in rows if row.left_s is None] or rows
    graces_s = [s for s in (profile_left_s, *(row.left_s for row in rows)) if s is not None]
    return wire.Found(
        [_listing(row, rights) for row in rows],
        [] if rows else _some_sessions(db, profile, rights),
        min(*graces_s, limits.RENAME_GRACE_S) if graces_s else None,
        may_send=rights.role is not None,
        space=lookup.space,
    )


def find_by_id(
    db: sa.Connection, did: str, lookup: wire.IdLookup, contacts: list[str]
) -> wire.Found:
    home = access.resident(db, lookup.profile)
    if home is None:
        return wire.Found([], [], None, may_send=lookup.reply, space=None)
    rights = access.rights(db, did, home.space)
    may_send = rights.may_reply if lookup.reply else rights.role is not None
    if not access.may_list(db, did, rights, contacts):
        return wire.Found([], [], None, may_send, home.space)
    rows = db.execute(_LISTINGS.where(cards.c.did == home.did, cards.c.session == lookup.session))
    matches = [_listing(row, rights) for row in rows.all()]
    return wire.Found(matches, [], None, may_send, home.space, home.name)


def _holder(db: sa.Connection, space: str, name: str) -> str | None:
    holder: str | None = db.scalar(_HOLDER, {"space": space, "name": name})
    return holder


def _profile_called(db: sa.Connection, space: str, name: str) -> tuple[str, float | None]:
    if holder := _holder(db, space, name):
        return holder, None
    former = former_profile_names.c
    row = db.execute(
        sa.select(former.did, former.ends_at - NOW).where(
            former.space == space, former.name == name, former.ends_at > NOW
        )
    ).first()
    if row is None:
        raise Refused(
            "unknown-address",
            f"{space} has no profile {name}. `peerpost who --space {space}` lists who is there.",
        )
    return row[0], row[1]


def _some_sessions(db: sa.Connection, profile: str, rights: access.Rights) -> list[wire.Listing]:
    has_nickname = sa.exists().where(
        session_names.c.did == cards.c.did,
        session_names.c.session == cards.c.session,
        ~session_names.c.is_handle,
    )
    query = _LISTINGS.where(cards.c.did == profile, cards.c.live | has_nickname)
    rows = db.execute(query.order_by(cards.c.live.desc()).limit(_SUGGESTIONS)).all()
    return [_listing(row, rights) for row in rows]


def _listing(row: Any, rights: access.Rights) -> wire.Listing:
    card = shapes.decode(wire.Card, row.card)
    if not rights.is_insider:
        card = replace(card, details=None)
    if card.state == "running" and row.age_s > bounds.SILENCE_S:
        card = replace(card, state="unknown")
    spans_s = wire.bounded(row.age_s), wire.bounded(row.state_for_s)
    return wire.Listing(row.did, row.name, row.space, card, *spans_s)
