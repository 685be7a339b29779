"""Choosing what goes into one offer, and writing it down before it is handed over."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from peerpost.clients.protocol import Route
from peerpost.core import envelope, limits
from peerpost.core.envelope import Frame, Letter
from peerpost.core.offers import UNRECORDED, Losses
from peerpost.delivery import briefs, transitions
from peerpost.runtime import notices
from peerpost.runtime.context import Office
from peerpost.sessions import presence
from peerpost.store.rows import Mail, Notice, Offer, SessionRow


class Pending(NamedTuple):
    mail: Mail
    start: int  # earlier pages have carried the body up to here
    losses: Losses
    repeat: bool

    @property
    def wakes(self) -> bool:
        """Quiet mail too, once it is under way and no other route may finish the job."""
        return self.mail.wakes or self.start > 0 or self.losses.may_be_refusal


class PendingNotice(NamedTuple):
    notice: Notice
    losses: Losses


class Backlog(NamedTuple):
    pending: list[Pending]
    notices: list[PendingNotice]
    in_flight: list[Offer]  # of mail


class Parcel(NamedTuple):
    text: str = ""
    tokens: tuple[str, ...] = ()
    mail: tuple[Mail, ...] = ()


def backlog(
    office: Office, session_id: str, process: str | None, *, for_tool: bool = False
) -> Backlog:
    """What there is to offer. A guest's text goes only into a tool's result."""
    made = office.store.rows(Offer, "offers", session=session_id)
    by_delivery: dict[int | None, list[Offer]] = {}
    for offer in made:
        by_delivery.setdefault(offer.delivery, []).append(offer)
    pending, now = [], office.now()
    for mail in office.store.rows(Mail, "open_mail", session=session_id):
        if (mail.sender_mode == "guest" and not for_tool) or mail.expires_at <= now:
            continue
        own = by_delivery.get(mail.id, [])
        losses, is_repeat = _losses(own, process), any(each.status == "lost" for each in own)
        if mail.state == "queued":
            pending.append(Pending(mail, 0, losses, is_repeat))
        elif own and not own[-1].is_last and own[-1].status not in (*UNRECORDED, "lost"):
            pending.append(Pending(mail, own[-1].stop, losses, is_repeat))
    untold = [
        PendingNotice(notice, _losses([o for o in made if o.notice == notice.seq], process))
        for notice in notices.waiting(office, session_id)
    ]
    return Backlog(pending, untold, [o for o in made if o.delivery and o.status in UNRECORDED])


def _losses(made: list[Offer], process: str | None) -> Losses:
    if not (lost := [each for each in made if each.status == "lost" and each.process == process]):
        return Losses()
    return Losses(len(lost), lost[0].offered_at, lost[-1].offered_at, lost[-1].may_be_refused)


def offer(
    office: Office, row: SessionRow, route: Route, process: str | None, due: Backlog
) -> Parcel:
    """Call it in the transaction that read `due`, so that no other process offers the same."""
    store, chosen = office.store, due.pending[: limits.MESSAGES_PER_OFFER]
    told = dict(_framed_notices(office, row, due.notices))
    preface = "\n".join(text for _, text in told.values())
    room = route.room - route.size(preface) - 1
    frames = envelope.pack(_letters(office, chosen), room, route.size, new_token)
    if (frames or told) and not store.values("offers", session=row.id):
        bookmark = office.client(row.client).bookmark(presence.transcript_of(office, row))
        store.write("set_bookmark", id=row.id, bookmark=bookmark)
    how = {"session": row.id, "route": route.name, "process": process, "fragile": route.fragile}
    for each, frame in zip(chosen, frames, strict=False):
        _record(office, each, frame, how)
    for token, (seq, text) in told.items():
        whole = {"start": 0, "stop": 0, "is_last": True, "digest": envelope.digest(text)}
        store.write(
            "add_offer", token=token, delivery=None, notice=seq, at=office.now(), **whole, **how
        )
    text = "\n".join(filter(None, [envelope.compose(frames), preface]))
    offered = tuple(each.mail for each in chosen[: len(frames)])
    return Parcel(text, (*(frame.token for frame in frames), *told), offered)


def _framed_notices(
    office: Office, row: SessionRow, due: list[PendingNotice]
) -> Iterator[tuple[str, tuple[int, str]]]:
    """By a new token, each notice's number and frame."""
    for notice, _ in due:
        text = briefs.news(office, row.id, notice.text) if notice.code == "brief" else notice.text
        if text:
            yield (token := new_token()), (notice.seq, envelope.notice_frame(text, token))
        else:
            notices.set_told(office, [notice])


def new_token() -> str:
    return os.urandom(envelope.TOKEN_BYTES).hex()


def letter(office: Office, mail: Mail) -> Letter:
    return Letter(
        id=mail.message_id,
        sender_name=office.address(mail.sender),
        sender_id=mail.sender,
        age_s=office.now() - mail.sent_at,
        body=office.store.value("body", message=mail.message),
        reply_to=mail.reply_to,
        asks=mail.awaited,
    )


def _letters(office: Office, pending: list[Pending]) -> Iterator[Letter]:
    """Lazily: bodies that do not fit are never read."""
    for each in pending:
        mail = each.mail
        place = {"session": mail.recipient, "sender": mail.sender, "message": mail.message}
        overtakers = tuple(office.store.values("overtakers", **place))
        yield letter(office, mail)._replace(
            repeat=each.repeat, preceded=overtakers, start=each.start
        )


def _record(office: Office, pending: Pending, frame: Frame, how: dict[str, Any]) -> None:
    mail, size = pending.mail, len(frame.letter.body)
    office.store.write(
        "add_offer",
        token=frame.token,
        delivery=mail.id,
        notice=None,
        start=pending.start,
        stop=frame.stop,
        is_last=frame.stop == size,
        digest=envelope.digest(frame.text),
        at=office.now(),
        **how,
    )
    is_page = (pending.start, frame.stop) != (0, size)
    page = f", up to character {frame.stop} of {size}" if is_page else ""
    transitions.move(office, mail.id, "offered", f"by {how['route']}{page}")


def note_hops(office: Office, session_id: str, parcel: Parcel) -> None:
    """What the session sends next counts on from here, until it works or its person speaks."""
    if parcel.mail:
        office.store.write("set_turn_hops", id=session_id, hops=max(m.hops for m in parcel.mail))
