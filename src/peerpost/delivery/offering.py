"""Choosing what goes into one offer, and writing it down before it is handed over."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from peerpost.clients.protocol import Route
from peerpost.core import envelope, limits
from peerpost.core.envelope import Frame, Letter
from peerpost.core.states import UNRECORDED
from peerpost.delivery import transitions
from peerpost.runtime import notices
from peerpost.runtime.context import Office
from peerpost.sessions import presence
from peerpost.store.rows import Mail, Notice, Offer, SessionRow


class Pending(NamedTuple):
    mail: Mail
    start: int  # earlier pages have carried the body up to here
    losses: int  # in the process that runs now
    repeat: bool

    @property
    def wakes(self) -> bool:
        return self.mail.wakes or self.start > 0

    @property
    def is_stalled(self) -> bool:
        return self.losses >= limits.LOSSES_PER_PROCESS


class Backlog(NamedTuple):
    pending: list[Pending]
    in_flight: list[Offer]


class Parcel(NamedTuple):
    text: str = ""
    tokens: tuple[str, ...] = ()
    mail: tuple[Mail, ...] = ()
    notices: tuple[Notice, ...] = ()


def backlog(
    office: Office, session_id: str, process: str | None, *, for_tool: bool = False
) -> Backlog:
    """A guest's text goes only into a tool's result."""
    offers = office.store.rows(Offer, "offers", session=session_id)
    by_delivery: dict[int, list[Offer]] = {}
    for offer in offers:
        by_delivery.setdefault(offer.delivery, []).append(offer)
    pending = []
    for mail in office.store.rows(Mail, "open_mail", session=session_id):
        if mail.sender_mode == "guest" and not for_tool:
            continue
        own = by_delivery.get(mail.id, [])
        lost = [offer for offer in own if offer.status == "lost"]
        losses = sum(offer.process == process for offer in lost)
        if mail.state == "queued":
            pending.append(Pending(mail, 0, losses, bool(lost)))
        elif own and not own[-1].is_last and own[-1].status not in (*UNRECORDED, "lost"):
            pending.append(Pending(mail, own[-1].stop, losses, bool(lost)))
    return Backlog(pending, [offer for offer in offers if offer.status in UNRECORDED])


def offer(
    office: Office, row: SessionRow, route: Route, process: str | None, pending: list[Pending]
) -> Parcel:
    """Call it in the transaction that read `pending`, so that no other process offers the same."""
    store = office.store
    told = notices.take(office, row.id)
    preface = envelope.notices(notice.text for notice in told)
    chosen = pending[: limits.MESSAGES_PER_OFFER]
    room = route.room - route.size(preface) - 1
    frames = envelope.pack(_letters(office, chosen), room, route.size, new_token)
    if frames and not store.values("offers", session=row.id):
        bookmark = office.client(row.client).bookmark(presence.transcript_of(office, row))
        store.write("set_bookmark", id=row.id, bookmark=bookmark)
    for each, frame in zip(chosen, frames, strict=False):
        _record(office, each, frame, route, process)
    text = "\n".join(filter(None, [envelope.compose(frames), preface]))
    offered = tuple(each.mail for each in chosen[: len(frames)])
    return Parcel(text, tuple(frame.token for frame in frames), offered, tuple(told))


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


def _record(
    office: Office, pending: Pending, frame: Frame, route: Route, process: str | None
) -> None:
    mail, size = pending.mail, len(frame.letter.body)
    office.store.write(
        "add_offer",
        token=frame.token,
        delivery=mail.id,
        session=mail.recipient,
        route=route.name,
        process=process,
        start=pending.start,
        stop=frame.stop,
        is_last=frame.stop == size,
        digest=envelope.digest(frame.text),
        fragile=route.fragile,
        at=office.now(),
    )
    is_page = (pending.start, frame.stop) != (0, size)
    page = f", up to character {frame.stop} of {size}" if is_page else ""
    transitions.move(office, mail.id, "offered", f"by {route.name}{page}")


def note_hops(office: Office, session_id: str, parcel: Parcel) -> None:
    """What the session sends next counts on from here, until it works or its person speaks."""
    if parcel.mail:
        office.store.write("set_turn_hops", id=session_id, hops=max(m.hops for m in parcel.mail))
