"""Spaces, invites and roles. Here a change is checked, and changes.py makes it."""

import hashlib
import secrets

import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, dids, wire
from peerpost.hub import access, changes, directory
from peerpost.hub.changes import Change
from peerpost.hub.database import NOW
from peerpost.hub.tables import audit, invites, residents, roles, spaces


def found_space(db: sa.Connection, actor: str | None, space: str) -> None:
    changes.make(db, Change(space, actor, "create"))


def create_space(db: sa.Connection, did: str, space: str) -> wire.Standing:
    organization = dids.organization_of(space)
    if not access.holds_in_organization(db, did, space, "admin"):
        raise Refused(
            "not-allowed",
            f"Only an admin of one of {organization}'s Spaces can add one. Ask one to.",
        )
    changes.lock(db)  # or two could each find the name free
    if access.exists(db, space):
        raise Refused("name-held", f"There is a Space {space} already. Choose another name.")
    siblings = sa.select(sa.func.count()).where(spaces.c.organization == organization)
    if db.execute(siblings).scalar_one() >= bounds.SPACES_PER_ORGANIZATION:
        raise Refused(
            "quota", f"{organization} has as many Spaces as a hub allows. Use one of them."
        )
    found_space(db, did, space)
    changes.make(db, Change(space, did, "grant", did, "admin"))
    return wire.Standing(space, "admin")


def set_listed(db: sa.Connection, did: str, space: str, listed: bool) -> None:
    access.require_admin(db, did, space)
    changes.make(db, Change(space, did, "list" if listed else "unlist"))


def replace_link(db: sa.Connection, did: str, space: str) -> wire.Standing:
    access.require_admin(db, did, space)
    changes.make(db, Change(space, did, "new-link"))
    return access.standing(db, did, space, [])


def invite(db: sa.Connection, issuer: str | None, space: str, terms: wire.NewInvite) -> str:
    """The new secret, of which only a hash is kept. The operator is the issuer None."""
    if issuer:
        access.require_admin(db, issuer, space)
        unused = (invites.c.space == space) & invites.c.used_by.is_(None)
        if db.execute(sa.select(sa.func.count()).where(unused)).scalar_one() >= (
            bounds.OPEN_INVITES_PER_SPACE
        ):
            raise Refused("quota", f"{space} has too many unused invites. Wait for some to expire.")
    secret = secrets.token_hex(16)
    db.execute(
        sa.insert(invites).values(
            digest=_digest(secret),
            space=space,
            role=terms.role,
            issuer=issuer,
            expires_at=NOW + terms.expires_in_s,
        )
    )
    changes.make(db, Change(space, issuer, "invite", role=terms.role))
    return secret


def join(db: sa.Connection, did: str, request: wire.Join) -> wire.Standing:
    this_invite = (invites.c.digest == _digest(request.secret)) & (invites.c.expires_at > NOW)
    if space := db.scalar(sa.select(invites.c.space).where(this_invite)):
        access.lock(db, space)
    found = db.execute(sa.select(invites).where(this_invite)).first()
    held = access.rights(db, did, found.space).role if found else None
    if found and found.used_by == did and held:
        return wire.Standing(found.space, held)  # the first answer was lost on its way
    if found is None and db.scalar(sa.select(1).where(spaces.c.contact == request.secret)):
        raise Refused("bad-invite", wire.NOT_AN_INVITE)
    if found is None or found.used_by:
        raise Refused(
            "bad-invite",
            "That invite is used, expired or not this hub's. Ask an admin for another.",
        )
    db.execute(sa.update(invites).where(this_invite).values(used_by=did))
    role = next(each for each in ("admin", "member", "guest") if each in (held, found.role))
    changes.make(db, Change(found.space, did, "join", did, role))
    if found.role in wire.INSIDERS and not request.keeps_home:
        directory.settle(db, did, found.space, request.name)
    return wire.Standing(found.space, role)  # type: ignore[arg-type]


def grant(db: sa.Connection, actor: str, space: str, did: str, role: wire.Role) -> None:
    access.require_admin(db, actor, space)
    if role != "admin":
        _keep_an_admin(db, space, did)
    changes.make(db, Change(space, actor, "grant", did, role))


def revoke(db: sa.Connection, actor: str, space: str, did: str) -> None:
    access.require_admin(db, actor, space)
    _keep_an_admin(db, space, did)
    changes.make(db, Change(space, actor, "revoke", did))


def leave(db: sa.Connection, did: str, space: str) -> None:
    access.lock(db, space)
    if (held := access.rights(db, did, space)).granted in (None, access.REVOKED):
        return
    others = (roles.c.space == space) & (roles.c.did != did) & roles.c.role.in_(wire.INSIDERS)
    if db.scalar(sa.select(sa.exists().where(others))):
        _keep_an_admin(db, space, did)
    # Leaving must not shed a suspension, which also stops replies.
    changes.make(db, Change(space, did, "revoke" if held.suspended else "leave", did))


def members(db: sa.Connection, did: str, space: str, after: str) -> wire.Members:
    access.require_insider(db, did, space)
    at_home = (residents.c.did == roles.c.did) & (residents.c.space == roles.c.space)
    rows = db.execute(
        sa.select(roles.c.did, residents.c.name, roles.c.role, roles.c.suspended)
        .outerjoin(residents, at_home)
        .where(roles.c.space == space, roles.c.role != access.REVOKED, roles.c.did > after)
        .order_by(roles.c.did)
        .limit(bounds.PAGE_ROWS)
    ).all()
    following = rows[-1].did if len(rows) == bounds.PAGE_ROWS else None
    return wire.Members([wire.Member(*row) for row in rows], following)


def audit_rows(db: sa.Connection, did: str, space: str, after: int) -> wire.Audit:
    access.require_admin(db, did, space)
    rows = db.execute(
        sa.select(audit)
        .where(audit.c.space == space, audit.c.seq > after)
        .order_by(audit.c.seq)
        .limit(bounds.PAGE_ROWS)
    ).all()
    return wire.Audit(
        [wire.AuditRow(row.at, row.actor, row.action, row.subject, row.role) for row in rows],
        str(rows[-1].seq) if len(rows) == bounds.PAGE_ROWS else None,
    )


def _keep_an_admin(db: sa.Connection, space: str, leaving: str) -> None:
    admins = sa.select(roles.c.did).where(roles.c.space == space, roles.c.role == "admin")
    if db.scalars(admins.where(~roles.c.suspended).limit(2)).all() == [leaving]:
        raise Refused(
            "last-admin",
            f"That would leave {space} with no admin. First run `peerpost space grant DID admin` "
            "for another profile.",
        )


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
