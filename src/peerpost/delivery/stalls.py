"""Why an open task cannot go on."""

from typing import NamedTuple

from peerpost.core.records import MAILBOX, Session, is_remote
from peerpost.core.spaces import bounds
from peerpost.core.tasks import Cause
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, launches, presence
from peerpost.store.rows import Mail


class Stall(NamedTuple):
    cause: Cause
    why: str  # with what can be done
    since: float | None = None  # where that is known

    @property
    def key(self) -> str:
        """A session that stops again, or opens another dialog, has stalled anew."""
        return f"{self.cause} {self.since}"


_REMOTE_CAUSES: dict[Cause, str] = {
    "stopped": "it has stopped, and gets on with it once its person resumes it",
    "needs-person": "it waits for its person at a dialog",
    "held": "the mail is held until its person approves it",
    "unreachable": "it cannot be reached for now",
}


def of(runtime: Runtime, snapshot: Snapshot, mail: Mail, to: Session) -> Stall | None:
    if is_remote(to.id):
        return _of_remote(runtime, mail, to)
    if mail.state == "held":
        return Stall("held", f"the mail is held: {mail.reason}", mail.changed_at)
    row = runtime.session(to.id)
    if (to.state == "stopped" or not to.activity) and launches.is_coming(runtime, row):
        return None
    if to.state in ("stopped", "archived"):
        why = to.why if to.client != MAILBOX else "its mailbox has not been read for a day"
        if row.successor:
            why = (
                f"it was cleared, so ask again: its window is now {runtime.address(row.successor)}"
            )
        return Stall("stopped", why or to.state, row.state_since)
    if to.client == MAILBOX:
        return None
    if to.activity == "needs-person":
        sighting = presence.sighting_of(runtime, snapshot, to.id)
        why = "a dialog is open there, which only its person can answer"
        why += f", after `peerpost attach {to.address}`" if to.started_by else ""
        return Stall("needs-person", why, sighting.activity_since if sighting else None)
    if to.reach == "none" and (mail.state != "seen" or to.activity not in ("busy", "asking")):
        return Stall("unreachable", to.why or to.state)
    if mail.state == "queued" and mail.wakes and to.reach != "wake" and to.activity == "idle":
        return Stall("unreachable", to.why or to.reach)
    is_stuck = to.activity == "idle" and health.why_stuck(mail, to, runtime.now())
    return Stall("unreachable", is_stuck) if is_stuck else None


def _of_remote(runtime: Runtime, mail: Mail, to: Session) -> Stall | None:
    """In our own words, since another machine's must not reach a model in a notice."""
    task = runtime.store.tasks.get(mail.id)
    cause = "held" if mail.state == "held" else task.remote_stall if task else None
    if to.state in ("stopped", "archived"):
        cause = cause or "stopped"
    elif to.state == "unknown" and to.reach == "none" and _has_been_asked_after(runtime):
        cause = cause or "unreachable"
    return Stall(cause, _REMOTE_CAUSES[cause]) if cause else None


def _has_been_asked_after(runtime: Runtime) -> bool:
    """Silence says nothing unless the link has been there to ask the hub."""
    link = runtime.store.spaces.link()
    if link is None or not link_process.is_running(runtime, link):
        return False
    return runtime.now() - (link.started_at or 0) > 2 * bounds.TASK_LOOKUP_S
