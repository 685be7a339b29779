"""The one way in which a task changes its state, and the notices that tell its asker.

The table is in core/tasks.py. News is kept with each task, and a notice is written from all of an
asker's news. Until that notice is on its way it is written anew at each change, so one covers
several tasks, and none tells of a stall that has passed.
"""

import os

from peerpost.clients import PACKAGES
from peerpost.core import limits, tasks
from peerpost.core.records import Draft, Note
from peerpost.core.tasks import Event
from peerpost.core.text import one_line
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Runtime
from peerpost.sessions import launches
from peerpost.store.rows import Mail, OpenTurn


def move(runtime: Runtime, mail: Mail, event: Event) -> bool:
    """False if it is no task, or the event comes too late to count."""
    store = runtime.store
    with store.transaction():
        if not ((task := store.tasks.get(mail.id)) and (state := tasks.after(task.state, event))):
            return False
        store.tasks.set_state(mail.id, state)
        if state != "open":
            for code in ("nudge", "reminder"):
                notices.withdraw(runtime, mail.recipient, code, mail.id)
        if task.news:
            announce(runtime, task.asker)
        listening.ring(runtime, task.asker, role="reader")
    return True


def follow(
    runtime: Runtime, sender: str, recipient: str, draft: Draft, *, is_readable: bool
) -> Note | None:
    """Apply a message to the task that it follows. Gives a note if that was no use."""
    if not draft.reply_to or draft.outcome == "not-a-reply":
        return None
    is_withdrawal = draft.outcome == "cancelled"
    pair = (sender, recipient) if is_withdrawal else (recipient, sender)
    asked = runtime.store.mail.deliveries_of(draft.reply_to)
    mail = next((m for m in asked if m.task and (m.sender, m.recipient) == pair), None)
    if mail is None:
        text = f"{draft.reply_to} is no task of yours, so this goes as a plain message"
        return Note("no-task", text) if draft.outcome else None
    event = "withdrawal" if is_withdrawal else tasks.event_of_reply(draft.outcome, asks=draft.asks)
    if not move(runtime, mail, event):
        text = f"task {mail.message_id} was {mail.task} already, and stays so; the text still goes"
        return Note("task-ended", text)
    if event == "progress":
        progress = summary(draft.text) if is_readable and draft.outcome else None
        runtime.store.tasks.set_progress(mail.id, progress, runtime.now())
        if mail.task == "unanswered" and (row := runtime.session(sender)).client in PACKAGES:
            runtime.store.tasks.open_turn(
                OpenTurn(mail.id, sender, row.process, runtime.now(), False, False)
            )
    return None


def summary(text: str) -> str:
    """The first line that has any words."""
    return one_line(text.strip().partition("\n")[0], limits.SUMMARY_CHARS)


def summary_of(runtime: Runtime, mail: Mail) -> str:
    return summary(runtime.store.mail.preview(mail.message, 10 * limits.SUMMARY_CHARS))


def report(runtime: Runtime, mail: Mail, what: str) -> None:
    """Note news of a task for its asker. `announce` then makes a notice of it."""
    about = f"Task {mail.message_id} for {runtime.address(mail.recipient)}"
    runtime.store.tasks.set_news(mail.id, f'{about} ("{summary_of(runtime, mail)}") {what}.')


def announce(runtime: Runtime, asker: str) -> None:
    """Within a transaction: write the asker's notices anew, from all the news that waits."""
    store = runtime.store
    store.tasks.take_back_notices(asker)
    waiting = store.tasks.unannounced(asker)
    for code, state in (("unanswered", "unanswered"), ("task-stalled", "open")):
        if not (covered := [task for task in waiting if task.state == state]):
            continue
        lines = [task.news or "" for task in covered[: limits.TASKS_PER_NOTICE]]
        if rest := covered[limits.TASKS_PER_NOTICE :]:
            lines.append(f"The same goes for {len(rest)} more: `peerpost tasks` lists them.")
        # It counts as an answer would, or asking again after each notice could go on for ever.
        hops = 1 + min(mail.hops for task in covered if (mail := runtime.mail(task.delivery)))
        wakes = hops < limits.HOPS and any(task.wakes for task in covered)
        note, key = Note(code, "\n".join(lines)), f"tasks {os.urandom(8).hex()}"
        seq = notices.tell(runtime, asker, note, key, wakes=wakes, hops=hops)
        for task in covered:
            store.tasks.set_notice(task.delivery, seq)
        launches.resume_for_mail(runtime, runtime.session(asker))
