"""The short text that people and models both get. It never says "sent" for less than `seen`."""

import os
from collections import Counter
from collections.abc import Sequence

from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.records import Delivery, Receipt, Session, SpaceListing, Task
from peerpost.core.text import one_line, span, unbroken
from peerpost.core.workers import Resumed, Started


def receipt(receipt: Receipt) -> str:
    return "\n".join(delivery(receipt.id, each) for each in receipt.deliveries)


def state(delivery: Delivery) -> str:
    return "collected" if delivery.evidence == "ack" else delivery.state


def delivery(message_id: str, delivery: Delivery) -> str:
    link = {"seen": "by", "offered": "to"}.get(delivery.state, "for")
    ended = (
        [f"the task is {delivery.task}"]
        if delivery.task in ("failed", "cancelled") and delivery.state != delivery.task
        else []
    )
    notes = "; ".join([*(unbroken(note.text) for note in delivery.notes), *ended])
    line = f"{state(delivery)} {message_id} {link} {delivery.to.address}"
    return f"{line}: {notes}" if notes else line


def activity(session: Session) -> str:
    if session.waits_for:
        return f"asking {', '.join(session.waits_for)}"
    return session.activity or session.state


def path(folder: str | None) -> str:
    folder = folder or ""
    home = os.path.expanduser("~").rstrip(os.sep) + os.sep
    if folder + os.sep == home:
        return "~"
    return unbroken(f"~{os.sep}{folder.removeprefix(home)}" if folder.startswith(home) else folder)


def shortest_ends(paths: set[str]) -> dict[str, str]:
    """The shortest end of each path that tells it from the others."""
    labels: dict[str, str] = {}
    depth = 0
    while len(labels) < len(paths):
        depth += 1
        ends = {path: os.sep.join(path.split(os.sep)[-depth:]) for path in paths}
        uses = Counter(ends.values())
        labels = {path: end or path for path, end in ends.items() if uses[end] == 1} | labels
    return labels


def label(session: Session) -> str | None:
    """What the client shows for it, where that says more than the address."""
    own = (session.nickname or "").partition(".")[0]
    return session.title or (session.display_name if session.display_name != own else None)


def session(session: Session) -> str:
    place = session.cwd and one_line(session.cwd)
    facts = [
        " ".join(filter(None, [session.client, session.surface and one_line(session.surface, 20)])),
        activity(session),
        f"{place} (primary checkout)" if place and session.primary_checkout else place,
        session.branch and f"branch {one_line(session.branch, 60)}",
        session.started_by and f"started by {session.started_by}",
        (title := label(session)) and f'"{one_line(title, 60)}"',
    ]
    if (session.context_tokens or 0) >= limits.COSTLY_TOKENS:
        facts.append(f"context {session.context_tokens:,} tokens")
    notes = [unbroken(note) for note in (session.why, *session.remarks) if note]
    notes += [f"as of {span(session.age_s)} ago"] if session.age_s is not None else []
    head = f"{session.address}{' (you)' if session.you else ''}: {', '.join(filter(None, facts))}"
    return "; ".join([head, *notes])


def facts(session: Session, tasks: Sequence[Task]) -> list[tuple[str, str]]:
    """All that is known of a session, as labelled lines for a person."""
    primary = " (primary checkout)" if session.primary_checkout else ""
    is_shown_otherwise = session.display_name != session.title
    found = [
        ("id", session.id),
        ("handle", session.handle),
        ("shown as", session.display_name if is_shown_otherwise else None),
        ("title", session.title),
        ("client", " ".join(filter(None, (session.client, session.surface)))),
        ("folder", session.cwd and session.cwd + primary),
        ("branch", session.branch),
        ("state", ", ".join(dict.fromkeys([session.state, activity(session)]))),
        ("started", session.started_by and f"by {session.started_by}"),
        ("reach", " - ".join(filter(None, (session.reach, session.why)))),
        ("context", f"{session.context_tokens:,} tokens" if session.context_tokens else None),
        ("remote", remote(session) if session.did or session.remote_why else None),
        ("did", session.did if session.did != session.id else None),
        *(("note", each) for each in session.remarks),
    ]
    for each in tasks:
        about = f"{each.id} from {each.sender.address}, {task_state(each)}"
        found.append(("task", f'{about}: "{each.summary}"'))
        found.append(("progress", each.progress and f'"{each.progress}"'))
    return [(key, unbroken(value).strip()) for key, value in found if value]


def remote(session: Session) -> str:
    """What one of our own sessions is called from other machines, or why it is not."""
    return "; ".join(filter(None, (session.remote_address or "none", session.remote_why)))


def age_if_old(listing: SpaceListing) -> str | None:
    age_s = listing.age_s or 0
    return span(age_s) if age_s >= limits.MINUTE_S else None


def refusal(error: PeerpostError) -> str:
    candidates = (f"  {session(each._replace(why=None))}" for each in error.candidates[:20])
    listed = error.code in ("ambiguous", "unknown-address", "bad-address")
    return "\n".join([error.message, *(candidates if listed else ())])


EVENT_WORDS = {
    "idle": "is idle",
    "stopped": "has stopped",
    "running": "is running",
    "needs-person": "needs its person",
}
WATCH_EVENTS = ("any", *EVENT_WORDS)


def task_state(task: Task) -> str:
    return f"{task.state}, stalled ({task.stalled})" if task.stalled else task.state


def task(task: Task) -> str:
    parties = f"{task.sender.address} -> {task.to.address}"
    line = f'{task.id} {parties}: {task_state(task)}; "{task.summary}"'
    return f'{line}; progress, quoted: "{task.progress}"' if task.progress else line


def _launch(name: str, found: Session | None, launch: str | None, why: str | None) -> str:
    who = f"{found.address} ({found.client}, {path(found.cwd)})" if found else one_line(name, 80)
    return f"{launch or 'left'} {who}: {one_line(why, 800)}" if why else f"{launch or 'left'} {who}"


def started(name: str, outcome: Started) -> str:
    line = _launch(name, outcome.session, outcome.launch, outcome.why)
    return f"{line}\ntask {receipt(outcome.task)}" if outcome.task else line


def resumed(outcomes: list[Resumed], *, as_commands: bool = False) -> str:
    """With `as_commands`, a script: whatever is not to be run stands in a comment."""
    lines = [
        each.command
        if as_commands and each.command and not each.why
        else ("# " if as_commands else "") + _launch("", each.session, each.launch, each.why)
        for each in outcomes
    ]
    return "\n".join(lines) or f"{'# ' if as_commands else ''}No session was cut off."


def stopped(sessions: list[Session]) -> str:
    return "\n".join(f"{each.state} {each.address}" for each in sessions)
