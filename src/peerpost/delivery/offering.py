"""Choosing what goes into one offer, and writing it down before it is handed over."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from peerpost.clients.protocol import Route
from peerpost.core import envelope, limits
from peerpost.core.envelope import Frame, Letter
from peerpost.core.offers import UNRECORDED, Losses
from peerpost.delivery import briefs, transitions
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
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


class Offered(NamedTuple):
    text: str = ""
    tokens: tuple[str, ...] = ()
    mail: tuple[Mail, ...] = ()
    hops: int | None = None  # the highest count of anything in it


def backlog(
    runtime: Runtime, session_id: str, process: str | None, *, for_tool: bool = False
) -> Backlog:
    """What there is to offer next. A guest's text goes only into a tool's result."""
    made = runtime.store.offers.to(session_id)
    by_delivery: dict[int | None, list[Offer]] = {}
    for offer in made:
        by_delivery.setdefault(offer.delivery, []).append(offer)
    pending = []
    # One more than an offer holds, so that a caller can tell that more waits.
    for mail in runtime.store.mail.head(
        session_id, runtime.now(), for_tool, limits.MESSAGES_PER_OFFER + 1
    ):
        own = by_delivery.get(mail.id, [])
        losses, is_repeat = _losses(own, process), any(each.status == "lost" for each in own)
        if mail.state == "queued":
            pending.append(Pending(mail, 0, losses, is_repeat))
        elif (
            mail.state == "offered"
            and own
            and not own[-1].is_last
            and own[-1].status not in (*UNRECORDED, "lost")
        ):
            pending.append(Pending(mail, own[-1].stop, losses, is_repeat))
    untold = [
        PendingNotice(notice, _losses([o for o in made if o.notice == notice.seq], process))
        for notice in notices.waiting(runtime, session_id)
    ]
    return Backlog(pending, untold, [o for o in made if o.delivery and o.status in UNRECORDED])


def _losses(made: list[Offer], process: str | None) -> Losses:
    if not (lost := [each for each in made if each.status == "lost" and each.process == process]):
        return Losses()
    return Losses(len(lost), lost[0].offered_at, lost[-1].offered_at, lost[-1].may_be_refused)


def offer(
    runtime: Runtime,
    snapshot: Snapshot,
    row: SessionRow,
    route: Route,
    process: str | None,
    due: Backlog,
    *,
    begins_turn: bool = False,
) -> Offered:
    """Call it in the transaction that read `due`, so that no other process offers the same."""
    store, chosen = runtime.store, due.pending[: limits.MESSAGES_PER_OFFER]
    told = dict(_framed_notices(runtime, snapshot, row, route, due.notices))
    preface = "\n".join(text for _, text in told.values())
    room = route.room - route.size(preface) - 1
    # Only hooks tell of a compaction, after which the guide is needed again.
    traits = runtime.client(row.client).traits
    may_be_short = traits.tells_of_compaction and route.name != traits.tool_result.name
    is_short = (
        may_be_short
        and process is not None
        and runtime.session(row.id).guided_process == process
        and bool(listening.couriers(runtime, row.id))
    )
    frames = envelope.pack(
        _letters(runtime, chosen, is_short=is_short), room, route.size, new_token
    )
    if (frames or told) and not store.offers.to(row.id):
        bookmark = runtime.client(row.client).proof.bookmark(presence.transcript_of(runtime, row))
        store.sessions.set_bookmark(row.id, bookmark)
    # What all its frames share.
    base = Offer(
        "", None, row.id, route.name, process, 0, 0, True, "", "sent", route.fragile, runtime.now()
    )
    for each, frame in zip(chosen, frames, strict=False):
        is_cause = begins_turn and each.wakes
        begins_turn &= not is_cause
        _record(
            runtime,
            each,
            frame,
            base._replace(began_turn=is_cause, has_guide=may_be_short and not is_short),
        )
    for token, (seq, text) in told.items():
        store.offers.add(base._replace(token=token, notice=seq, digest=envelope.digest(text)))
    text = "\n".join(filter(None, [envelope.compose(frames), preface]))
    offered = tuple(each.mail for each in chosen[: len(frames)])
    numbers = {seq for seq, _ in told.values()}
    hops = [notice.hops for notice, _ in due.notices if notice.hops and notice.seq in numbers]
    most = max([*hops, *(mail.hops for mail in offered)], default=None)
    return Offered(text, (*(frame.token for frame in frames), *told), offered, most)


def _framed_notices(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, route: Route, due: list[PendingNotice]
) -> Iterator[tuple[str, tuple[int, str]]]:
    """By a new token, each notice's number and frame. What does not fit goes next time."""
    room = route.room
    for notice, _ in due:
        text = (
            briefs.news(runtime, snapshot, row.id, notice.text)
            if notice.code == "brief"
            else notice.text
        )
        frame = envelope.notice_frame(text, token := new_token())
        if not text:
            notices.set_told(runtime, [notice])
        elif room == route.room or route.size(frame) < room:
            room -= route.size(frame) + 1
            yield token, (notice.seq, frame)


def new_token() -> str:
    return os.urandom(envelope.TOKEN_BYTES).hex()


def letter(runtime: Runtime, mail: Mail) -> Letter:
    return Letter(
        id=mail.message_id,
        sender_name=runtime.address(mail.sender),
        sender_id=mail.sender,
        age_s=runtime.now() - mail.sent_at,
        body=runtime.store.mail.body(mail.message),
        reply_to=mail.reply_to,
        asks=mail.awaited,
        outcome=mail.outcome,
    )


def _letters(runtime: Runtime, pending: list[Pending], *, is_short: bool) -> Iterator[Letter]:
    """Lazily: bodies that do not fit are never read."""
    for each in pending:
        mail = each.mail
        overtakers = tuple(runtime.store.mail.overtakers(mail.recipient, mail.sender, mail.message))
        yield letter(runtime, mail)._replace(
            repeat=each.repeat, preceded=overtakers, start=each.start, is_short=is_short
        )


def _record(runtime: Runtime, pending: Pending, frame: Frame, base: Offer) -> None:
    mail, size = pending.mail, len(frame.letter.body)
    page = base._replace(start=pending.start, stop=frame.stop, is_last=frame.stop == size)
    runtime.store.offers.add(
        page._replace(token=frame.token, delivery=mail.id, digest=envelope.digest(frame.text))
    )
    extent = "" if page.start == 0 and page.is_last else f", up to character {page.stop} of {size}"
    transitions.move(runtime, mail.id, "offered", f"by {base.route}{extent}")


def note_hops(runtime: Runtime, session_id: str, offered: Offered) -> None:
    """What the session sends next counts on from here, until it works or its person speaks."""
    if offered.hops is not None:
        runtime.store.sessions.set_turn_hops(session_id, offered.hops)
