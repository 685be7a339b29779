"""Each change to who may do what is an audit row, and its effect follows from that row alone.

So the changes that a restore has undone can be made again from a copy of the rows.
"""

import secrets
from typing import NamedTuple

import sqlalchemy as sa

from peerpost.core.spaces import dids, wire
from peerpost.hub import access
from peerpost.hub.database import NOW
from peerpost.hub.tables import audit, invites, parcels, residents, roles, spaces

_AUDIT_LOCK = 0x61756469


class Change(NamedTuple):
    space: str
    actor: str | None  # None is the hub's operator
    action: str
    subject: str | None = None
    role: str | None = None
    at: float | None = None  # None is now


def make(db: sa.Connection, change: Change) -> None:
    lock(db)
    apply(db, change)
    db.execute(sa.insert(audit).values(**change._asdict() | {"at": change.at or NOW}))


def make_everywhere(db: sa.Connection, action: str, at: float | None = None) -> list[str]:
    """Make the operator's change in every Space, and give their names."""
    names = list(db.scalars(sa.select(spaces.c.id).order_by(spaces.c.id)))
    for space in names:
        make(db, Change(space, None, action, at=at))
    return names


def lock(db: sa.Connection) -> None:
    """Make audit rows commit in the order of their numbers, so that a reader misses none."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(_AUDIT_LOCK)))


def apply(db: sa.Connection, change: Change) -> None:
    """Bring about the change's effect. Doing so twice does no harm."""
    space, did = change.space, change.subject or ""
    this_space = sa.update(spaces).where(spaces.c.id == space)
    match change.action:
        case "create" if not access.exists(db, space):
            facts = {"organization": dids.organization_of(space), "contact": secrets.token_hex(16)}
            db.execute(sa.insert(spaces).values(id=space, listed=True, **facts))
        case "list" | "unlist":
            db.execute(this_space.values(listed=change.action == "list"))
        case "new-link" | "new-certificate":
            db.execute(this_space.values(contact=secrets.token_hex(16)))
        case "join" | "grant":
            _set_role(db, space, did, change.role)
        case "revoke":
            from_it = (parcels.c.sender == did) & parcels.c.recipient.in_(_inside(space))
            db.execute(sa.delete(parcels).where(from_it, parcels.c.kind != "report"))
            _set_role(db, space, did, access.REVOKED)
        case "leave" if access.rights(db, did, space).granted != access.REVOKED:
            _set_role(db, space, did, None)
        case "suspend":
            _suspend(db, space, ("member", "guest"))
        case "restore":
            _suspend(db, space, ("admin", "member", "guest"))
            db.execute(this_space.values(contact=secrets.token_hex(16)))


def _set_role(db: sa.Connection, space: str, did: str, role: str | None) -> None:
    db.execute(sa.delete(roles).where(roles.c.space == space, roles.c.did == did))
    if role:
        db.execute(sa.insert(roles).values(space=space, did=did, role=role, suspended=False))
    if role != "admin":
        # Or an admin could keep one aside, and come back with it after being removed.
        db.execute(sa.delete(invites).where(invites.c.space == space, invites.c.issuer == did))
    if role not in wire.INSIDERS:
        # Nobody would collect these, and they would fill their senders' quotas.
        to_it = (parcels.c.recipient == did) & parcels.c.recipient.in_(_inside(space))
        db.execute(sa.delete(parcels).where(to_it, parcels.c.kind != "report"))
        db.execute(sa.delete(residents).where(residents.c.did == did, residents.c.space == space))


def _suspend(db: sa.Connection, space: str, which: tuple[str, ...]) -> None:
    theirs = (roles.c.space == space) & roles.c.role.in_(which)
    db.execute(sa.update(roles).where(theirs).values(suspended=True))
    db.execute(sa.delete(invites).where(invites.c.space == space))
    # Their senders still have them, and post them again.
    db.execute(sa.delete(parcels).where(parcels.c.recipient.in_(_inside(space))))


def _inside(space: str) -> sa.Select[str]:
    return sa.select(residents.c.did).where(residents.c.space == space)
