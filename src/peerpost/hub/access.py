"""Who may do what. Every answer is read from the database, in the request's own transaction."""

import hmac
from typing import Any, NamedTuple

import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import dids, wire
from peerpost.hub.tables import residents, roles, spaces

REVOKED = "revoked"


class Rights(NamedTuple):
    """What one profile may do in one Space."""

    space: str
    listed: bool
    granted: str | None
    suspended: bool | None

    @property
    def role(self) -> Any:
        return None if self.suspended or self.granted == REVOKED else self.granted

    @property
    def is_insider(self) -> bool:
        return self.role in wire.INSIDERS

    @property
    def may_reply(self) -> bool:
        return not self.suspended and self.granted != REVOKED


_RIGHTS = (
    sa.select(spaces.c.id, spaces.c.listed, roles.c.role, roles.c.suspended)
    .outerjoin(roles, (roles.c.space == spaces.c.id) & (roles.c.did == sa.bindparam("did")))
    .where(spaces.c.id == sa.bindparam("space"))
)
_ANY_ROLE = sa.select(1).where(roles.c.did == sa.bindparam("did"), roles.c.role != REVOKED).limit(1)


def exists(db: sa.Connection, space: str) -> bool:
    return bool(db.scalar(sa.select(1).where(spaces.c.id == space)))


def has_a_role(db: sa.Connection, did: str) -> bool:
    """Whether the profile has a role in any Space of this hub, even a suspended one."""
    return bool(db.scalar(_ANY_ROLE, {"did": did}))


def holds_in_organization(db: sa.Connection, did: str, space: str, *which: str) -> bool:
    """Whether the profile has one of the roles in any Space of that Space's organization."""
    siblings = sa.select(spaces.c.id).where(spaces.c.organization == dids.organization_of(space))
    held = (roles.c.did == did) & roles.c.role.in_(which) & ~roles.c.suspended
    return bool(db.scalar(sa.select(sa.exists().where(held, roles.c.space.in_(siblings)))))


def rights(db: sa.Connection, did: str, space: str) -> Rights:
    row = db.execute(_RIGHTS, {"did": did, "space": space}).first()
    if row is None:
        raise Refused(
            "unknown-space",
            f"This hub has no Space {space}. Check the spelling. A Space on another hub is added "
            "from its contact link, with `peerpost space add LINK`.",
        )
    return Rights(*row)


def _unsuspended_rights(db: sa.Connection, did: str, space: str) -> Rights:
    if (held := rights(db, did, space)).suspended:
        raise Refused(
            "not-allowed",
            f"This profile's role in {space} is suspended, since the hub was restored. One of its "
            f"admins can run: `peerpost space grant {did} {held.granted} --space {space}`. If they "
            "are suspended too, the hub's operator has an admin invite in its log.",
        )
    return held


def lock(db: sa.Connection, space: str) -> None:
    """Wait for other changes to the Space's roles, so that two admins cannot remove each other."""
    db.execute(sa.select(spaces.c.id).where(spaces.c.id == space).with_for_update(key_share=True))


def require_admin(db: sa.Connection, did: str, space: str) -> None:
    lock(db, space)
    if _unsuspended_rights(db, did, space).role != "admin":
        raise Refused("not-allowed", f"Only an admin of {space} can do that. Ask one to.")


def require_insider(db: sa.Connection, did: str, space: str) -> None:
    if not _unsuspended_rights(db, did, space).is_insider:
        raise Refused(
            "not-allowed",
            f"This profile is not a member of {space} now. One of its admins can run: "
            f"`peerpost space grant {did} member --space {space}`",
        )


def contact_of(db: sa.Connection, space: str) -> str:
    return str(db.scalar(sa.select(spaces.c.contact).where(spaces.c.id == space)))


def has_link(db: sa.Connection, space: str, shown: list[str]) -> bool:
    secret = contact_of(db, space).encode()
    return any(hmac.compare_digest(secret, each.encode()) for each in shown)


def may_list(db: sa.Connection, did: str, held: Rights, shown: list[str]) -> bool:
    """Whether the profile may read the directory: by role, contact link or organization."""
    if held.granted or not held.listed:
        return held.role is not None
    return has_link(db, held.space, shown) or holds_in_organization(
        db, did, held.space, *wire.INSIDERS
    )


def require_visible(db: sa.Connection, did: str, space: str, shown: list[str]) -> Rights:
    if may_list(db, did, held := _unsuspended_rights(db, did, space), shown):
        return held
    advice = wire.grant_advice(did, space)
    if not held.listed:
        raise Refused("not-allowed", f"{space} is unlisted. {advice}")
    if not held.granted:
        advice += (
            ". To list it with no role, get its present contact link from a member, and give that "
            "to `peerpost space add` in peerpost 0.2 or later."
        )
    raise Refused("not-allowed", advice)


def standing(db: sa.Connection, did: str, space: str, shown: list[str]) -> wire.Standing:
    held = rights(db, did, space)
    lists = may_list(db, did, held, shown)
    contact = contact_of(db, space) if lists or has_link(db, space, shown) else None
    return wire.Standing(space, held.role, contact, lists)


def resident(db: sa.Connection, did: str) -> Any:
    return db.execute(sa.select(residents).where(residents.c.did == did)).first()
