"""Looking at the recipients of a session's open tasks, and telling it of each stall once."""

import time

from peerpost.clients import PACKAGES
from peerpost.core import limits
from peerpost.core.records import is_remote
from peerpost.core.tasks import TOLD_AFTER_S
from peerpost.delivery import delivering, stalls, tasks, transitions
from peerpost.delivery.stalls import Stall
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.roster import Describer
from peerpost.store.rows import Mail, TaskRow

GOING = "task-going"  # to a remote asker, once a stall has passed


class Follower:
    """Checks an asker's tasks every second, for little more than a look at their recipients."""

    def __init__(self) -> None:
        self._signs: object = None
        self._checked_at, self._is_going = 0.0, False

    def check(self, runtime: Runtime, asker: str) -> bool:
        """Like `check`. While the tasks and their recipients stay the same, it does that seldom."""
        if not (waiting := runtime.store.tasks.open_by(asker)):
            return False
        asks = [mail for task in waiting if (mail := runtime.mail(task.delivery))]
        snapshot = presence.look_at(runtime, {mail.recipient for mail in asks})
        running = (each for mail in asks for each in snapshot.live.get(mail.recipient, ()))
        signs = (
            waiting,
            asks,
            [(each.process, each.activity, each.activity_since) for each in running],
        )
        has_untold_stall = any(task.stall and not task.is_told for task in waiting)
        is_old = time.monotonic() - self._checked_at >= limits.SLOW_POLL_S
        if signs != self._signs or has_untold_stall or is_old:
            self._is_going = check(runtime, asker, snapshot)
            self._signs, self._checked_at = signs, time.monotonic()
        return self._is_going


def check(runtime: Runtime, asker: str, snapshot: Snapshot | None = None) -> bool:
    """Says whether to look again soon: some task is still going, or its stall is yet to be told."""
    store = runtime.store
    if not (waiting := store.tasks.open_by(asker)):
        return False
    recipients = {mail.recipient for task in waiting if (mail := runtime.mail(task.delivery))}
    snapshot = snapshot or presence.look_at(runtime, recipients)
    for row in [presence.row_of(runtime, snapshot, each) for each in recipients]:
        if row.client in PACKAGES and not presence.courier_of(runtime, snapshot, row.id):
            delivering.update(runtime, snapshot, row.id)
    describe, changed, untold, is_going = Describer(runtime, snapshot), [], [], False
    for task in store.tasks.open_by(asker):
        if not (mail := runtime.mail(task.delivery)):
            continue
        stall = stalls.of(runtime, snapshot, mail, describe(mail.recipient))
        if (stall and stall.key) != task.stall:
            changed.append((task, mail, stall))
        elif stall and not task.is_told:
            untold.append((task, mail, stall))
        is_going |= not (
            stall and stall.cause == "stopped" and stall.key == task.stall and task.is_told
        )
    # Sessions that stop together are told together, even if they were noticed a look apart.
    causes = {stall.cause for task, mail, stall in untold if _is_due(runtime, task, mail, stall)}
    due = [
        (task, mail, stall)
        for task, mail, stall in untold
        if _is_due(runtime, task, mail, stall) or (stall.cause == "stopped" and "stopped" in causes)
    ]
    if changed or due:
        with store.transaction():
            _record(runtime, asker, changed, due)
    return is_going


def _is_due(runtime: Runtime, task: TaskRow, mail: Mail, stall: Stall) -> bool:
    wait_s = 0 if task.remote_stall else TOLD_AFTER_S[stall.cause]  # its own machine has waited
    has_lasted = abs(runtime.now() - (task.stalled_at or 0)) >= wait_s
    return has_lasted and not delivering.is_capped(runtime, task.asker, mail.recipient)


def _record(
    runtime: Runtime,
    asker: str,
    changed: list[tuple[TaskRow, Mail, Stall | None]],
    due: list[tuple[TaskRow, Mail, Stall]],
) -> None:
    """Each task is read again, since an answer or another process may have got in between."""
    store, now = runtime.store, runtime.now()
    for task, mail, stall in changed:
        if store.tasks.get(task.delivery) == task:
            since = stall.since if stall and stall.cause == "needs-person" else None
            store.tasks.set_stall(task.delivery, stall and stall.key, min(since or now, now))
            if task.is_told and is_remote(asker):
                transitions.tell_sender(runtime, mail, GOING, "")
    due = [each for each in due if store.tasks.get(each[0].delivery) == each[0]]
    for _, mail, stall in due:
        if is_remote(asker):
            store.tasks.set_news(mail.id, None)
            transitions.tell_sender(runtime, mail, f"task-{stall.cause}", "")
        else:
            tasks.report(
                runtime, mail, f"is stalled: {stall.why}. It stays open unless you cancel it"
            )
    for recipient in {mail.recipient for _, mail, _ in due}:
        store.teams.note_wake(asker, recipient, now)
    tasks.announce(runtime, asker)
