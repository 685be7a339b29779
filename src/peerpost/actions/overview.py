"""The roster and the mail in one picture, kept up to date at little cost."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from peerpost.actions.calls import Call
from peerpost.clients.protocol import Depth
from peerpost.core import limits, names
from peerpost.core.records import Problem, Receipt, Session, SpaceListing
from peerpost.core.tasks import UNFINISHED
from peerpost.delivery import delivering, stalls, upkeep
from peerpost.mail import receipts
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, health, mailboxes, presence, roster
from peerpost.sessions.callers import Caller
from peerpost.store.rows import Mail

_MOVING = ("queued", "offered")
_LATELY_S = limits.HOUR_S
_LATEST_MAIL = 100
_OPEN_MAIL = 200
_OPENING_CHARS = 300
_THREAD_REACH = 25  # messages on either side of the chosen one
# Looking at the clients' records takes at most this share of a core, however many there are.
_SCAN_SHARE = 0.01
_SCAN_PAUSE_S = (0.5, 10)
_DRAWING_SHARE = 0.1
_SPACE_PAUSE_S = 3
_REDRAW_S = limits.MINUTE_S  # branches and the clients' settings change unannounced


class Item(NamedTuple):
    """One delivery."""

    mail: Mail
    sender: Session
    to: Session
    opening: str
    is_stuck: bool
    stalled: str | None  # why, if it is a task that cannot go on
    progress: str | None

    @property
    def is_for_you(self) -> bool:
        """Whether it waits for you to read or to answer it."""
        is_owed = self.mail.task == "open" and self.mail.state != "held"
        return self.to.you and (self.mail.state in _MOVING or is_owed)


class Waiting(NamedTuple):
    unseen: int = 0
    held: int = 0  # of those
    looped: int = 0


class Picture(NamedTuple):
    profile: str
    sessions: list[Session]
    waiting: dict[str, Waiting]  # by recipient
    items: list[Item]  # held, for you, stuck or stalled, other tasks, the rest; each newest first
    problems: list[Problem]
    space: SpaceListing | None  # its sessions are among `sessions`


class Overview:
    def __init__(self, runtime: Runtime, as_name: str | None = None) -> None:
        callers.require_person(runtime, "The live view")
        if as_name is not None:
            mailboxes.use(runtime, as_name)
        self.runtime, self._as_name = runtime, as_name
        self._snapshot = presence.scan(runtime)
        self.everyone = False
        self._you: str | None = None
        self._facts: object = None
        self._space: SpaceListing | None = None
        self._space_due = 0.0
        self._scan_due = self._drawing_due = self._redraw_due = 0.0

    def call(self) -> Call:
        return Call(self.runtime, self._as_name)

    @contextmanager
    def separate_call(self) -> Iterator[Call]:
        """For another thread than the one that looks."""
        with closing(self.runtime.another()) as runtime:
            yield Call(runtime, self._as_name)

    def invalidate(self) -> None:
        self._scan_due = self._drawing_due = self._redraw_due = 0

    def look(self) -> Picture | None:
        """A new picture, if something may have changed. Call it as often as you like."""
        runtime, now = self.runtime, time.monotonic()
        if now >= self._scan_due:
            began = time.thread_time()
            self._scan()
            shortest, longest = _SCAN_PAUSE_S
            pause_s = (time.thread_time() - began) / _SCAN_SHARE
            self._scan_due = now + min(max(pause_s, shortest), longest)
        if now >= self._space_due:
            self._space, self._space_due = roster.in_home_space(runtime), now + _SPACE_PAUSE_S
        remote = self._space.sessions if self._space else []
        afar = [(each.address, each.state, each.activity) for each in remote]
        facts = (runtime.store.upkeep.version(), self._snapshot.live, self._problems(), afar)
        if facts != self._facts:
            self._redraw_due = 0
        self._facts = facts
        if now < max(self._drawing_due, self._redraw_due):
            return None
        began = time.thread_time()
        picture = self._draw()
        self._drawing_due = now + (time.thread_time() - began) / _DRAWING_SHARE
        self._redraw_due = now + self._until_redraw_s(picture)
        return picture

    def _scan(self) -> None:
        runtime = self.runtime
        snapshot = self._snapshot = presence.scan(runtime)
        upkeep.expire(runtime)
        for session_id, _ in runtime.store.mail.open_counts():
            is_alone = session_id in snapshot.live and not presence.courier_of(
                runtime, snapshot, session_id
            )
            if is_alone and runtime.store.offers.has_urgent_business(session_id):
                delivering.deliver(runtime, snapshot, session_id)

    def _until_redraw_s(self, picture: Picture) -> float:
        """Sooner where mail is about to count as stuck."""
        now = self.runtime.now()
        due = (i.mail for i in picture.items if i.mail.wakes and i.mail.state in _MOVING)
        moments = (mail.sent_at + limits.STUCK_AFTER_S - now for mail in due)
        return min([_REDRAW_S, *(max(left_s, 1) for left_s in moments if left_s > 0)])

    def _draw(self) -> Picture:
        runtime, store = self.runtime, self.runtime.store
        if self._you is None:
            own = mailboxes.find(runtime, names.slug(self._as_name or names.TERMINAL))
            self._you = own.id if own else None
        stuck = {session_id: counts for session_id, *counts in store.mail.stuck_counts()}
        waiting = {id_: Waiting(n, *stuck.get(id_, ())) for id_, n in store.mail.open_counts()}
        if self.everyone:
            self._snapshot = presence.deepen(runtime, self._snapshot, Depth.EVERYTHING)
        describe = roster.Describer(runtime, self._snapshot, self._you)
        listed = store.sessions.everyone() if self.everyone else store.sessions.unstopped()
        missed = [*store.sessions.lately_stopped(runtime.now() - _LATELY_S), *waiting]
        sessions = [
            session
            for session in map(describe, dict.fromkeys([*(row.id for row in listed), *missed]))
            if self.everyone or session.state in ("running", "unknown") or session.id in missed
        ]
        if self._space:
            sessions = [*{each.id: each for each in (*sessions, *self._space.sessions)}.values()]
        mail = store.mail.oldest_open(_OPEN_MAIL)
        mail += store.tasks.listed(None, math.inf, _OPEN_MAIL)
        mail += store.mail.latest(_LATEST_MAIL)
        items = [
            Item(
                each,
                describe(each.sender),
                describe(each.recipient),
                store.mail.preview(each.message, _OPENING_CHARS),
                bool(health.why_stuck(each, describe(each.recipient), runtime.now())),
                stall.cause
                if each.task == "open"
                and (stall := stalls.of(runtime, self._snapshot, each, describe(each.recipient)))
                else None,
                task.progress if each.task and (task := store.tasks.get(each.id)) else None,
            )
            for each in {each.id: each for each in mail}.values()
        ]
        items.sort(
            key=lambda item: (
                item.mail.state != "held",
                not item.is_for_you,
                not (item.is_stuck or item.stalled),
                item.mail.task not in UNFINISHED,
                -item.mail.id,
            )
        )
        return Picture(
            runtime.profiles()[0], sessions, waiting, items, self._problems(), self._space
        )

    def _problems(self) -> list[Problem]:
        return [*self._snapshot.problems, *self.runtime.settings_faults]

    def receipt(self, message_id: str, *, with_body: bool = False) -> Receipt:
        reader = Caller(self._you or "", "person", is_mailbox=True)
        return receipts.receipt(
            self.runtime, self._snapshot, reader, message_id, with_body=with_body
        )

    def thread(self, message_id: str) -> list[Receipt]:
        """What the message answers and what answers it, oldest first."""
        related = self.runtime.store.mail.thread(message_id) or [message_id]
        place = related.index(message_id)
        near = related[max(0, place - _THREAD_REACH) : place + _THREAD_REACH + 1]
        return [self.receipt(each, with_body=True) for each in near]
