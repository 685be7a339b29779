"""What each process does to the database when it starts, and every minute after."""

import secrets as random
from collections.abc import Callable

import sqlalchemy as sa

from peerpost.core import limits
from peerpost.core.spaces import bounds
from peerpost.hub import certificates, tables
from peerpost.hub.database import NOW


def token_key(db: sa.Connection) -> str:
    return _shared(db, "token-key", lambda: random.token_hex(32))


def certificate(db: sa.Connection, *, renew: bool) -> str:
    if renew:
        # Whoever had the old key may have had the whole database, so all else that it opens ends.
        db.execute(sa.delete(tables.secrets))
        db.execute(sa.delete(tables.addresses))
    return _shared(db, "certificate", certificates.self_signed)


def _shared(db: sa.Connection, name: str, make: Callable[[], str]) -> str:
    value = db.scalar(sa.select(tables.secrets.c.value).where(tables.secrets.c.name == name))
    if value is None:
        db.execute(sa.insert(tables.secrets).values(name=name, value=(value := make())))
    return str(value)


def tidy(db: sa.Connection, address: str, identity: str) -> None:
    """Say that this process is here, and delete what has run out."""
    addresses = tables.addresses
    db.execute(sa.delete(addresses).where(addresses.c.address == address))
    db.execute(sa.insert(addresses).values(address=address, identity=identity, heard_at=NOW))
    for moment, kept_s in (
        (addresses.c.heard_at, limits.DAY_S),
        (tables.spent_challenges.c.at, limits.HOUR_S),
        (tables.invites.c.expires_at, 0),
        (tables.former_profile_names.c.ends_at, 0),
        (tables.parcels.c.posted_at, bounds.PARCEL_S),
    ):
        db.execute(sa.delete(moment.table).where(moment < NOW - kept_s))
