"""Who may do what. Every answer is read from the database, in the request's own transaction."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import wire
from peerpost.hub.tables import residents, roles, spaces

REVOKED = "revoked"


class Rights(NamedTuple):
    """One profile's in one Space."""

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


def rights(db: sa.Connection, did: str, space: str) -> Rights:
    row = db.execute(_RIGHTS, {"did": did, "space": space}).first()
    if row is None:
        raise Refused(
            "unknown-space",
            f"This hub has no Space {space}. Check the spelling. A Space on another hub is added "
            "from its contact link, with `peerpost space add LINK`.",
        )
    return Rights(*row)


def lock(db: sa.Connection, space: str) -> None:
    """Changes to a Space's roles take turns, so that two admins cannot remove each other."""
    db.execute(sa.select(spaces.c.id).where(spaces.c.id == space).with_for_update(key_share=True))


def require_admin(db: sa.Connection, did: str, space: str) -> None:
    lock(db, space)
    if rights(db, did, space).role != "admin":
        raise Refused("not-allowed", f"Only an admin of {space} can do that. Ask one to.")


def require_insider(db: sa.Connection, did: str, space: str) -> None:
    if not rights(db, did, space).is_insider:
        raise Refused(
            "not-allowed",
            f"This profile is not a member of {space} now. One of its admins can run: "
            f"`peerpost space grant {did} member --space {space}`",
        )


def require_visible(db: sa.Connection, did: str, space: str) -> Rights:
    held = rights(db, did, space)
    if not held.listed and held.role is None:
        raise Refused("not-allowed", f"{space} is unlisted. {wire.grant_advice(did, space)}")
    return held


def resident(db: sa.Connection, did: str) -> Any:
    return db.execute(sa.select(residents).where(residents.c.did == did)).first()
