"""Spaces, invites and roles. Each change leaves an audit row."""

import hashlib
import secrets

import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, wire
from peerpost.hub import access, directory
from peerpost.hub.database import NOW
from peerpost.hub.tables import audit, invites, parcels, residents, roles, spaces


def exists(db: sa.Connection, space: str) -> bool:
    return bool(db.scalar(sa.select(1).where(spaces.c.id == space)))


def found_space(db: sa.Connection, actor: str | None, space: str) -> None:
    db.execute(sa.insert(spaces).values(id=space, organization=_organization(space), listed=True))
    _record(db, space, actor, "create")


def create_space(db: sa.Connection, did: str, space: str) -> wire.Standing:
    organization = _organization(space)
    siblings = sa.select(spaces.c.id).where(spaces.c.organization == organization)
    administered = (roles.c.did == did) & (roles.c.role == "admin") & roles.c.space.in_(siblings)
    if not db.scalar(sa.select(sa.exists().where(administered))):
        raise Refused(
            "not-allowed",
            f"Only an admin of one of {organization}'s Spaces can add one. Ask one to.",
        )
    if exists(db, space):
        raise Refused("name-held", f"There is a Space {space} already. Choose another name.")
    if len(db.scalars(siblings).all()) >= bounds.SPACES_PER_ORGANIZATION:
        raise Refused(
            "quota", f"{organization} has as many Spaces as a hub allows. Use one of them."
        )
    found_space(db, did, space)
    _set_role(db, space, did, "admin")
    _record(db, space, did, "grant", did, "admin")
    return wire.Standing(space, "admin")


def set_listed(db: sa.Connection, did: str, space: str, listed: bool) -> None:
    access.require_admin(db, did, space)
    db.execute(sa.update(spaces).where(spaces.c.id == space).values(listed=listed))
    _record(db, space, did, "list" if listed else "unlist")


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
    _record(db, space, issuer, "invite", role=terms.role)
    return secret


def join(db: sa.Connection, did: str, request: wire.Join) -> wire.Standing:
    this_invite = (invites.c.digest == _digest(request.secret)) & (invites.c.expires_at > NOW)
    if space := db.scalar(sa.select(invites.c.space).where(this_invite)):
        access.lock(db, space)
    found = db.execute(sa.select(invites).where(this_invite)).first()
    held = access.rights(db, did, found.space).role if found else None
    if found and found.used_by == did and held:
        return wire.Standing(found.space, held)  # the first answer was lost on its way
    if found is None or found.used_by:
        raise Refused(
            "bad-invite",
            "That invite is used, expired or not this hub's. Ask an admin for another.",
        )
    db.execute(sa.update(invites).where(this_invite).values(used_by=did))
    role = next(each for each in ("admin", "member", "guest") if each in (held, found.role))
    _set_role(db, found.space, did, role)
    if found.role in wire.INSIDERS and not request.keeps_home:
        directory.settle(db, did, found.space, request.name)
    _record(db, found.space, did, "join", did, role)
    return wire.Standing(found.space, role)  # type: ignore[arg-type]


def grant(db: sa.Connection, actor: str, space: str, did: str, role: wire.Role) -> None:
    access.require_admin(db, actor, space)
    if role != "admin":
        _keep_an_admin(db, space, did)
        _void_invites(db, space, did)
    if role not in wire.INSIDERS:
        _evict(db, space, did)
    _set_role(db, space, did, role)
    _record(db, space, actor, "grant", did, role)


def revoke(db: sa.Connection, actor: str, space: str, did: str) -> None:
    access.require_admin(db, actor, space)
    _keep_an_admin(db, space, did)
    _set_role(db, space, did, access.REVOKED)
    inside = sa.select(residents.c.did).where(residents.c.space == space)
    from_it = (parcels.c.sender == did) & parcels.c.recipient.in_(inside)
    to_it = (parcels.c.recipient == did) & (parcels.c.recipient.in_(inside))
    db.execute(sa.delete(parcels).where(from_it | to_it, parcels.c.kind != "report"))
    _void_invites(db, space, did)
    _evict(db, space, did)
    _record(db, space, actor, "revoke", did)


def leave(db: sa.Connection, did: str, space: str) -> None:
    access.lock(db, space)
    if access.rights(db, did, space).granted in (None, access.REVOKED):
        return
    others = (roles.c.space == space) & (roles.c.did != did) & roles.c.role.in_(wire.INSIDERS)
    if db.scalar(sa.select(sa.exists().where(others))):
        _keep_an_admin(db, space, did)
    db.execute(sa.delete(roles).where(roles.c.space == space, roles.c.did == did))
    _void_invites(db, space, did)
    _evict(db, space, did)
    _record(db, space, did, "leave", did)


def suspend_all_but_admins(db: sa.Connection) -> None:
    """After a restore, which may have brought back revoked roles and used invites."""
    db.execute(sa.update(roles).where(roles.c.role.in_(("member", "guest"))).values(suspended=True))
    db.execute(sa.delete(invites))
    db.execute(sa.delete(parcels))  # their senders still have them, and post them again
    for space in db.scalars(sa.select(spaces.c.id)).all():
        _record(db, space, None, "suspend")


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
    if db.scalars(admins.limit(2)).all() == [leaving]:
        raise Refused(
            "last-admin",
            f"That would leave {space} with no admin. First run `peerpost space grant DID admin` "
            "for another profile.",
        )


def _set_role(db: sa.Connection, space: str, did: str, role: str) -> None:
    db.execute(sa.delete(roles).where(roles.c.space == space, roles.c.did == did))
    db.execute(sa.insert(roles).values(space=space, did=did, role=role, suspended=False))


def _void_invites(db: sa.Connection, space: str, issuer: str) -> None:
    """Or an admin could keep one aside, and come back with it after being removed."""
    db.execute(sa.delete(invites).where(invites.c.space == space, invites.c.issuer == issuer))


def _evict(db: sa.Connection, space: str, did: str) -> None:
    db.execute(sa.delete(residents).where(residents.c.did == did, residents.c.space == space))


def _record(
    db: sa.Connection,
    space: str,
    actor: str | None,
    action: str,
    subject: str | None = None,
    role: str | None = None,
) -> None:
    values = {"space": space, "actor": actor, "action": action, "subject": subject, "role": role}
    db.execute(sa.insert(audit).values(at=NOW, **values))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _organization(space: str) -> str:
    return space.partition(".")[2]
