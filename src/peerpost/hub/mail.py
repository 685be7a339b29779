"""Mailboxes of sealed parcels. A parcel waits until its recipient acknowledges it.

The hub is trusted with neither secrecy nor safe keeping: senders keep their copies, and recipients
drop repeats. It decides who may write to whom, and how much.
"""

import secrets
from typing import Any

import sqlalchemy as sa

from peerpost.core.spaces import bounds, wire
from peerpost.hub import access, bells
from peerpost.hub.database import NOW
from peerpost.hub.logins import is_signed
from peerpost.hub.tables import parcels, residents, roles

# Built once, since composing a statement costs more than running it.
_sender, _recipient = sa.bindparam("from_did", type_=sa.Text), sa.bindparam("to_did", type_=sa.Text)
_author, _addressee = residents.alias(), residents.alias()
_sender_role, _addressee_role = roles.alias(), roles.alias()
_in_pair = parcels.c.recipient == _recipient
_waiting = (
    sa.select(
        sa.func.count().label("parcels"),
        sa.func.coalesce(sa.func.sum(parcels.c.chars), 0).label("chars"),
        sa.func.count().filter(_in_pair).label("pair_parcels"),
        sa.func.coalesce(sa.func.sum(parcels.c.chars).filter(_in_pair), 0).label("pair_chars"),
    )
    .where(parcels.c.sender == _sender)
    .subquery()
)
_CIRCUMSTANCES = sa.select(
    _waiting,
    _author.c.name.label("sender_name"),
    _author.c.space.label("sender_space"),
    _addressee.c.space,
    _sender_role.c.role,
    _sender_role.c.suspended,
    _addressee_role.c.suspended.label("recipient_suspended"),
).select_from(
    _waiting.outerjoin(_author, _author.c.did == _sender)
    .outerjoin(_addressee, _addressee.c.did == _recipient)
    .outerjoin(
        _sender_role, (_sender_role.c.space == _addressee.c.space) & (_sender_role.c.did == _sender)
    )
    .outerjoin(
        _addressee_role,
        (_addressee_role.c.space == _addressee.c.space) & (_addressee_role.c.did == _recipient),
    )
)
_ids: Any = sa.bindparam("ids", expanding=True)
_DROP_COPIES = sa.delete(parcels).where(
    parcels.c.sender == _sender, _in_pair, parcels.c.id.in_(_ids)
)
_STORE = sa.insert(parcels).values(posted_at=NOW).inline()
_ACKNOWLEDGE = sa.delete(parcels).where(_in_pair, parcels.c.ticket.in_(_ids))
_first = (
    sa.select(parcels).where(_in_pair).order_by(parcels.c.position).limit(bounds.PARCELS_PER_BATCH)
).subquery()
_summed = sa.select(
    _first,
    sa.func.sum(_first.c.chars).over(order_by=_first.c.position).label("chars_so_far"),
    sa.func.count().over().label("waiting"),
).subquery()
_WAITING = (
    sa.select(_summed, (NOW - _summed.c.posted_at).label("age_s"))
    .where(_summed.c.chars_so_far <= bounds.BATCH_CHARS)
    .order_by(_summed.c.position)
)


def post(db: sa.Connection, sender: str, batch: list[wire.Parcel]) -> list[Any]:
    """The outcome for each parcel."""
    outcomes: dict[int, str] = {}
    for recipient in dict.fromkeys(parcel.to for parcel in batch):
        theirs = {n: parcel for n, parcel in enumerate(batch) if parcel.to == recipient}
        outcomes |= _post_to(db, sender, recipient, theirs)
    return [outcomes[n] for n in range(len(batch))]


def _post_to(
    db: sa.Connection, sender: str, recipient: str, batch: dict[int, wire.Parcel]
) -> dict[int, str]:
    pair = {"from_did": sender, "to_did": recipient}
    facts = db.execute(_CIRCUMSTANCES, pair).one()
    rights = access.Rights(facts.space, True, facts.role, facts.suspended)
    outcomes = {n: _judge(sender, parcel, facts, rights) for n, parcel in batch.items()}
    admitted = {batch[n].id: batch[n] for n in batch if outcomes[n] == "stored"}
    if not admitted:
        return outcomes
    if facts.pair_parcels:
        db.execute(_DROP_COPIES, pair | {"ids": list(admitted)})
    label = {
        "sender": sender,
        "recipient": recipient,
        "role": rights.role,
        "sender_name": facts.sender_name,
        "sender_space": facts.sender_space,
    }
    rows = [
        label
        | {"ticket": secrets.token_hex(12), "id": parcel.id, "kind": parcel.kind}
        | {"chars": len(parcel.sealed), "sealed": parcel.sealed}
        for parcel in admitted.values()
    ]
    bells.execute_and_ring(db, _STORE, rows, recipient)
    return outcomes


def _judge(sender: str, parcel: wire.Parcel, facts: Any, rights: access.Rights) -> str:
    # One of the two must live here, or strangers could use the hub as their own.
    if facts.space is None and (parcel.kind == "letter" or facts.sender_space is None):
        return "unknown-address"
    if facts.suspended or facts.recipient_suspended:
        return "suspended"
    if rights.role is None:
        is_answer = parcel.kind == "report" or (parcel.kind == "reply" and rights.may_reply)
        text = wire.pass_text(parcel.to, sender)
        if not (is_answer and is_signed(parcel.to, text, parcel.reply_pass or "")):
            return "not-allowed"
    # Judged before the batch, so that none of it overtakes a part that did not fit.
    is_full = (
        facts.pair_parcels >= bounds.PAIR_PARCELS
        or facts.pair_chars >= bounds.PAIR_CHARS
        or facts.parcels >= bounds.SENDER_PARCELS
        or facts.chars >= bounds.SENDER_CHARS
    )
    return "quota" if is_full else "stored"


def collect(db: sa.Connection, recipient: str, acknowledged: list[str]) -> wire.Collected:
    if acknowledged:
        db.execute(_ACKNOWLEDGE, {"to_did": recipient, "ids": acknowledged})
    rows = db.execute(_WAITING, {"to_did": recipient}).all()
    arrivals = [
        wire.Arrival(
            ticket=row.ticket,
            sender=row.sender,
            id=row.id,
            kind=row.kind,
            sealed=row.sealed,
            age_s=max(0, row.age_s),
            role=row.role,
            sender_name=row.sender_name,
            sender_space=row.sender_space,
        )
        for row in rows
    ]
    more = bool(rows) and (rows[0].waiting > len(rows) or len(rows) == bounds.PARCELS_PER_BATCH)
    return wire.Collected(arrivals, more)
