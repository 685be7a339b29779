"""Tasks as callers see them."""

import math

from peerpost.core.records import MAILBOX, Task
from peerpost.delivery import stalls, tasks
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions.roster import Describer


def of(
    runtime: Runtime,
    snapshot: Snapshot,
    session_id: str | None,
    *,
    finished_since: float = math.inf,
    limit: int = -1,
) -> list[Task]:
    """Those by or for a session, or with none everyone's, oldest first.

    Done, failed and cancelled ones are left out unless they were asked after `finished_since`.
    """
    describe, found = Describer(runtime, snapshot, session_id), []
    for mail in reversed(runtime.store.tasks.listed(session_id, finished_since, limit)):
        task, to = runtime.store.tasks.get(mail.id), describe(mail.recipient)
        if task is None:
            continue
        stall = stalls.of(runtime, snapshot, mail, to) if task.state == "open" else None
        # A recipient must not get around a hold by listing its tasks.
        is_given = mail.state == "seen" or (
            to.client == MAILBOX and mail.state in ("queued", "offered")
        )
        may_read = session_id in (None, mail.sender) or is_given
        found.append(
            Task(
                id=mail.message_id,
                sender=describe(mail.sender),
                to=to,
                summary=tasks.summary_of(runtime, mail) if may_read else "",
                state=task.state,
                stalled=stall.cause if stall else None,
                progress=task.progress,
                sent_at=mail.sent_at,
            )
        )
    return found
