"""What each process does to the database when it starts, and every minute after."""

import secrets as random
from collections.abc import Callable

import sqlalchemy as sa

from peerpost.core import limits
from peerpost.core.spaces import bounds
from peerpost.hub import certificates, changes, tables
from peerpost.hub.database import NOW


def token_key(db: sa.Connection) -> str:
    return _shared(db, "token-key", lambda: random.token_hex(32))


def certificate(db: sa.Connection, *, renew: bool) -> str:
    if renew:
        # Whoever had the old key may have had the whole database, so all else that it opens ends.
        db.execute(sa.delete(tables.secrets))
        db.execute(sa.delete(tables.addresses))
        changes.make_everywhere(db, "new-certificate")
    return _shared(db, "certificate", certificates.self_signed)


def _shared(db: sa.Connection, name: str, make: Callable[[], str]) -> str:
    if (value := kept(db, name)) is None:
        keep(db, name, value := make())
    return value


def kept(db: sa.Connection, name: str) -> str | None:
    secrets = tables.secrets
    value: str | None = db.scalar(sa.select(secrets.c.value).where(secrets.c.name == name))
    return value


def keep(db: sa.Connection, name: str, value: str) -> None:
    db.execute(sa.delete(tables.secrets).where(tables.secrets.c.name == name))
    db.execute(sa.insert(tables.secrets).values(name=name, value=value))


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
