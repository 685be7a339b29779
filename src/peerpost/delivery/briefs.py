"""What a new, resumed or compacted session is told first.

Hours can pass between a start and the first turn. So the start hook tells only the session's
address, and leaves a notice whose text is written when that turn comes.
"""

from peerpost.clients.protocol import Depth, Hook
from peerpost.core import limits, wording
from peerpost.core.records import MAILBOX, Note, Session, SpaceListing
from peerpost.core.tasks import UNFINISHED
from peerpost.core.text import count, one_line, some
from peerpost.delivery import task_list
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import conversations, presence, roster

_ALONE = "No other session runs in this repository."
_FINISHED_TASKS_S = 12 * limits.HOUR_S
_TASKS_READ = 200


def at_start(runtime: Runtime, snapshot: Snapshot, session_id: str, hook: Hook) -> str:
    """What the start hook tells."""
    sentences = _sentences(runtime, snapshot, session_id)
    if hook.last_chance:  # no later hook can correct it
        return " ".join(each for each in sentences if each != _ALONE)
    told = " ".join(sentences if hook.is_read_at_once else sentences[:1])
    with runtime.store.unsynced_transaction():
        runtime.store.notices.drop_briefs(session_id)
        notices.tell(runtime, session_id, Note("brief", told), "")
    return told


def look_around(runtime: Runtime, snapshot: Snapshot, session_id: str) -> Snapshot:
    """A snapshot that will do for a brief, if one is due. That is written with the store locked."""
    is_due = any(notice.code == "brief" for notice in notices.waiting(runtime, session_id))
    return presence.deepen(runtime, snapshot, Depth.LIVE) if is_due else snapshot


def news(runtime: Runtime, snapshot: Snapshot, session_id: str, told: str) -> str:
    """The brief as of now, without what the start hook has told."""
    return " ".join(each for each in _sentences(runtime, snapshot, session_id) if each not in told)


def _sentences(runtime: Runtime, snapshot: Snapshot, session_id: str) -> list[str]:
    """Names fewer sessions until it fits."""
    describe = roster.Describer(runtime, snapshot, session_id)
    me = describe(session_id)
    rows = runtime.store.sessions.unstopped()
    others = [
        other
        for other in (describe(row.id) for row in rows if row.client != MAILBOX)
        if other.id != me.id and other.state != "archived" and _place(other) == _place(me)
    ]
    others.sort(key=lambda other: (other.nickname is None, -other.active_at))
    listing = roster.in_home_space(runtime)
    for most in (3, 2, 1, 0):
        sentences = [
            *_about_mail(runtime, me, most),
            *_about_others(me, others, most),
            *(_about_space(listing, most) if listing else ()),
        ]
        if len(" ".join(sentences)) <= limits.BRIEF_CHARS:
            break
    return [*sentences, *_about_workers(runtime, me), *_about_tasks(runtime, snapshot, me)]


def _about_workers(runtime: Runtime, me: Session) -> list[str]:
    lines = [f"You are a worker that {me.started_by} started."] if me.started_by else []
    workers = [
        f"{runtime.address(row.id)} ({row.client}, {row.state})"
        for row in runtime.store.launches.workers_of(me.id)
    ]
    return [*lines, f"Your workers: {some(workers, limits.TASKS_PER_BRIEF)}."] if workers else lines


def _about_tasks(runtime: Runtime, snapshot: Snapshot, me: Session) -> list[str]:
    """A peer's words do not go into a notice, so only its own tasks have their summaries."""
    since = runtime.now() - _FINISHED_TASKS_S
    found = task_list.of(runtime, snapshot, me.id, finished_since=since, limit=_TASKS_READ)
    found.sort(key=lambda task: task.state not in UNFINISHED)
    handed_out = [
        f"{task.id} to {task.to.address} ({wording.task_state(task)}) "
        f'"{one_line(task.summary, 60)}"'
        for task in found
        if task.sender.id == me.id
    ]
    owed = [
        f"{task.id} from {task.sender.address}"
        for task in found
        if task.to.id == me.id and task.summary and task.state in UNFINISHED
    ]
    most, lines = limits.TASKS_PER_BRIEF, []
    if handed_out:
        lines.append(f"Tasks that you handed out: {some(handed_out, most)}; status has more.")
    if owed:
        lines.append(
            f"Awaiting your answer: {len(owed)} ({some(owed, most)}); inbox with all shows them."
        )
    return lines


def _place(session: Session) -> str | None:
    return session.repo or session.cwd


def _named(names: list[str], most: int) -> str:
    return f" ({some(names, most)})" if most else ""


def _about_mail(runtime: Runtime, me: Session, most: int) -> list[str]:
    lines = [f"peerpost: you are {me.address} (session {me.id})."]
    on_its_way = runtime.store.mail.open_for(me.id)
    if waiting := [mail for mail in on_its_way if mail.state != "held"]:
        senders = [runtime.address(sender) for sender in dict.fromkeys(m.sender for m in waiting)]
        lines.append(
            f"Mail on its way to you: {count(len(waiting), 'message')}{_named(senders, most)}."
        )
    if behind := conversations.left_behind(runtime, me.id):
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
            [
                f"{o.address} in the primary checkout" if o.primary_checkout else o.address
                for o in elsewhere
            ],
            most,
        )
        lines.append(f"Elsewhere in this repository: {count(len(elsewhere), 'session')}{names}.")
    return lines or [_ALONE]


def _about_space(listing: SpaceListing, most: int) -> list[str]:
    """Only addresses, whose spelling the wire format has checked. All else is a stranger's text."""
    running = [
        each
        for each in listing.sessions
        if each.state == "running" and each.client != MAILBOX and each.address != each.id
    ]
    running.sort(key=lambda each: each.nickname is None)
    names = _named([each.address for each in running], most)
    return [f"On other machines: {count(len(running), 'session')}{names}."] if running else []
