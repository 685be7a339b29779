"""What a new, resumed or compacted session is told first."""

from peerpost.core import limits
from peerpost.core.records import MAILBOX, Session
from peerpost.core.text import count, one_line, some
from peerpost.mail import adopting, inbox
from peerpost.runtime.context import Office
from peerpost.sessions import roster
from peerpost.store.rows import Mail


def compose(office: Office, session_id: str) -> str:
    """Names fewer sessions until it fits. The caller has scanned."""
    describe = roster.Describer(office, session_id)
    me = describe(session_id)
    others = [
        other
        for other in map(describe, office.live)
        if other.id != me.id and other.client != MAILBOX and _place(other) == _place(me)
    ]
    others.sort(key=lambda other: (other.nickname is None, -other.active_at))
    for most in (3, 2, 1, 0):
        brief = " ".join([*_about_mail(office, me, most), *_about_others(me, others, most)])
        if len(brief) <= limits.BRIEF_CHARS:
            return brief
    return one_line(brief, limits.BRIEF_CHARS)


def _place(session: Session) -> str | None:
    return session.repo or session.cwd


def _named(names: list[str], most: int) -> str:
    return f" ({some(names, most)})" if most else ""


def _about_mail(office: Office, me: Session, most: int) -> list[str]:
    lines = [f"peerpost: you are {me.address} (session {me.id})."]
    if waiting := inbox.unread(office, me.id):
        senders = [office.address(sender) for sender in dict.fromkeys(m.sender for m in waiting)]
        lines.append(
            f"Mail on its way to you: {count(len(waiting), 'message')}{_named(senders, most)}."
        )
    if asks := office.store.rows(Mail, "unanswered_asks", session=me.id):
        ids = _named([mail.message_id for mail in asks], most)
        lines.append(f"Awaiting your answer: {len(asks)}{ids}; inbox with all shows them.")
    if behind := adopting.left_behind(office, me.id):
        lines.append(
            f"From before /clear: {count(len(behind), 'message')}; inbox with adopt takes them."
        )
    return lines


def _about_others(me: Session, others: list[Session], most: int) -> list[str]:
    beside = [o for o in others if (o.worktree or o.cwd) == (me.worktree or me.cwd)]
    elsewhere = [other for other in others if other not in beside]
    elsewhere.sort(key=lambda other: not other.primary_checkout)
    lines = []
    if beside:
        names = _named([other.address for other in beside], most)
        lines.append(
            f"Warning: this checkout is shared with {count(len(beside), 'other session')}{names}."
        )
    if elsewhere:
        names = _named(
            [o.address + " in the primary checkout" * o.primary_checkout for o in elsewhere], most
        )
        lines.append(f"Elsewhere in this repository: {count(len(elsewhere), 'session')}{names}.")
    return lines or ["No other session runs in this repository."]
