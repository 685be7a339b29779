"""Mailboxes of sealed parcels. A parcel waits until its recipient acknowledges it.

The hub is trusted with neither secrecy nor safe keeping: senders keep their copies, and recipients
drop repeats. It decides who may write to whom, and how much.
"""

import secrets
from typing import Any

import sqlalchemy as sa

from peerpost.core.spaces import bounds, signing, wire
from peerpost.hub import access, bells
from peerpost.hub.database import NOW
from peerpost.hub.logins import is_signed
from peerpost.hub.tables import parcels, residents, roles

_REPOSTING_FULLNESS = 1.125
_PASSED_ON = ("ticket", "sender", "id", "kind", "sealed", "role", "sender_name", "sender_space")

# Built once, since composing a statement costs more than running it.
_sender, _recipient = sa.bindparam("from_did", type_=sa.Text), sa.bindparam("to_did", type_=sa.Text)
_author, _addressee = residents.alias(), residents.alias()
_sender_role, _addressee_role = roles.alias(), roles.alias()
_in_pair = parcels.c.recipient == _recipient
_is_letter = ~parcels.c.is_upkeep
_waiting = (
    sa.select(
        sa.func.count().filter(_in_pair).label("copies"),
        *(
            amount
            for name, which in (
                ("sender", _is_letter),
                ("pair", _is_letter & _in_pair),
                ("upkeep", parcels.c.is_upkeep),
            )
            for amount in (
                sa.func.count().filter(which).label(f"{name}_parcels"),
                sa.func.coalesce(sa.func.sum(parcels.c.chars).filter(which), 0).label(
                    f"{name}_chars"
                ),
            )
        ),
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
_COPY_SIZES = sa.select(parcels.c.id, parcels.c.chars).where(
    parcels.c.sender == _sender, _in_pair, _is_letter, parcels.c.id.in_(_ids)
)
_newest_first = parcels.c.position.desc()
_upkeep = (
    sa.select(
        parcels.c.position,
        sa.func.count().over(order_by=_newest_first).label("parcels"),
        sa.func.sum(parcels.c.chars).over(order_by=_newest_first).label("chars"),
    )
    .where(parcels.c.sender == _sender, parcels.c.is_upkeep)
    .subquery()
)
# Whoever misses one of these asks for it again.
_DROP_OLD_UPKEEP = sa.delete(parcels).where(
    parcels.c.position.in_(
        sa.select(_upkeep.c.position).where(
            (_upkeep.c.parcels > bounds.UPKEEP_PARCELS // 2)
            | (_upkeep.c.chars > bounds.UPKEEP_CHARS // 2)
        )
    )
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
    """Store those of the parcels that are allowed, and give the outcome for each."""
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
    if over := [n for n in batch if outcomes[n] == "quota"]:
        sizes = dict(db.execute(_COPY_SIZES, pair | {"ids": [batch[n].id for n in over]}).all())
        for n in over:
            if _takes_no_room(batch[n], sizes.get(batch[n].id), facts):
                outcomes[n] = "stored"
    # A refusal for good ends the letter for its sender, so its earlier copy goes too.
    settled = [batch[n].id for n in batch if outcomes[n] not in ("quota", "suspended")]
    if settled and facts.copies:
        db.execute(_DROP_COPIES, pair | {"ids": settled})
    admitted = {batch[n].id: batch[n] for n in batch if outcomes[n] == "stored"}
    if not admitted:
        return outcomes
    if facts.upkeep_parcels >= bounds.UPKEEP_PARCELS or facts.upkeep_chars >= bounds.UPKEEP_CHARS:
        db.execute(_DROP_OLD_UPKEEP, {"from_did": sender})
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
        | {"chars": len(parcel.sealed), "sealed": parcel.sealed, "is_upkeep": _is_upkeep(parcel)}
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
        text = signing.pass_text(parcel.to, sender)
        if not (is_answer and is_signed(parcel.to, text, parcel.reply_pass or "")):
            return "not-allowed"
    # Judged before the batch, so that none of it overtakes a part that did not fit.
    return "quota" if _fullness(facts) >= 1 and not _is_upkeep(parcel) else "stored"


def _is_upkeep(parcel: wire.Parcel) -> bool:
    return parcel.kind == "report" or parcel.is_marker


def _fullness(facts: Any) -> float:
    """How much of its tightest quota the sender has used, with 1 for all of it."""
    return float(
        max(
            facts.pair_parcels / bounds.PAIR_PARCELS,
            facts.pair_chars / bounds.PAIR_CHARS,
            facts.sender_parcels / bounds.SENDER_PARCELS,
            facts.sender_chars / bounds.SENDER_CHARS,
        )
    )


def _takes_no_room(parcel: wire.Parcel, waiting_chars: int | None, facts: Any) -> bool:
    """Whether it replaces a letter that waits, and so must not hold up a cancellation behind it."""
    if waiting_chars is None:
        return False
    # A letter that is posted again can be a few characters longer.
    return len(parcel.sealed) <= waiting_chars or _fullness(facts) < _REPOSTING_FULLNESS


def collect(db: sa.Connection, recipient: str, acknowledged: list[str]) -> wire.Collected:
    if acknowledged:
        db.execute(_ACKNOWLEDGE, {"to_did": recipient, "ids": acknowledged})
    rows = db.execute(_WAITING, {"to_did": recipient}).all()
    arrivals = [
        wire.Arrival(age_s=max(0, row.age_s), **{name: getattr(row, name) for name in _PASSED_ON})
        for row in rows
    ]
    more = bool(rows) and (rows[0].waiting > len(rows) or len(rows) == bounds.PARCELS_PER_BATCH)
    return wire.Collected(arrivals, more)
