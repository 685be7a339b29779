"""Ordering resumes, and telling how a launch stands."""

import os
import uuid
from collections.abc import Sequence

from peerpost.clients.protocol import StoppedSession
from peerpost.core.errors import Refused
from peerpost.core.records import Session
from peerpost.core.workers import Launch, Resumed
from peerpost.host.polling import polls
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import fences, launches, presence
from peerpost.sessions.roster import Describer
from peerpost.store.rows import LaunchRow, SessionRow
from peerpost.workers import guards
from peerpost.workers.guards import Starter


def check(runtime: Runtime, starter: Starter, row: SessionRow, *, to_launch: bool = True) -> None:
    """Raise what keeps the starter from resuming the session, if anything does."""
    fences.check(runtime, starter.caller, row)
    address, launcher = runtime.address(row.id), launches.launcher_of(runtime, row)
    if launcher is None:
        raise Refused("not-allowed", f"{address} ({row.client}) is nothing that peerpost can open.")
    if row.state == "running":
        return
    if row.state == "unknown":
        raise Refused(
            "not-allowed",
            f"{address} may be running, and must not be opened twice. If it is not, run "
            f"`peerpost forget {row.handle}` first.",
        )
    if row.archived:
        raise Refused("archived", f"{address} is archived. Unarchive it in its app first.")
    if launches.is_an_apps(row):
        raise Refused("not-allowed", f"{address} is its app's to start again. Open it there.")
    session = launches.known(runtime, row)
    if not (session.transcript or session.is_worker):
        raise Refused("stopped", f"{address} left nothing to resume. Start another session.")
    if not os.path.isdir(session.cwd):
        message = f"The folder of {address}, {session.cwd}, is gone. Bring that back first."
        raise Refused("bad-path", message)
    if to_launch:
        guards.check_mode(runtime, starter, row.client, launcher.mode_of(session))
        guards.check_can_launch(runtime, row.client, for_worker=session.is_worker)


def order(
    runtime: Runtime, starter: Starter, rows: Sequence[SessionRow], *, is_limited: bool = True
) -> None:
    """Have those resumed that have stopped: all at once, or after a refusal none."""
    for row in rows:
        check(runtime, starter, row)
    store = runtime.store
    with store.transaction():
        due, more = [], 0
        for row in (runtime.session(each.id) for each in rows):
            launch = store.launches.of(row.id) or _new_launch(runtime, row)
            is_unwatched = launch.process and launch.state == "starting"
            if launches.is_under_way(runtime, launch):
                continue
            if row.state == "stopped":
                is_counted = bool(row.started_by) or not starter.is_person
                due.append(launch._replace(resumes=0, is_counted=is_counted))
                more += is_counted
            elif is_unwatched:
                due.append(launch)
        guards.check_room(runtime, more if is_limited else 0)
        for launch in due:
            launches.begin(runtime, launch)


def _new_launch(runtime: Runtime, row: SessionRow) -> LaunchRow:
    return LaunchRow(str(uuid.uuid4()), row.id, row.client, ordered_at=runtime.now())


def wait(runtime: Runtime, keys: Sequence[str], timeout: Timeout) -> None:
    """Wait until none of these launches is under way any more."""
    for _ in polls(timeout.left_s):
        found = map(runtime.store.launches.get, keys)
        if timeout.cancelled or not any(launches.is_under_way(runtime, each) for each in found):
            return


def outcomes(
    runtime: Runtime, you: str, rows: Sequence[SessionRow], timeout: Timeout
) -> list[Resumed]:
    """Wait for these sessions' launches, and tell how each stands then."""
    found = (runtime.store.launches.of(row.id) for row in rows)
    wait(runtime, [each.key for each in found if each], timeout)
    launched = {row.id: runtime.store.launches.of(row.id) for row in rows}
    under_way = {id_ for id_, each in launched.items() if launches.is_under_way(runtime, each)}
    describe, told = Describer(runtime, presence.look_at(runtime, launched), you), []
    for session in map(describe, launched):
        launch, why = standing(runtime, session, launched[session.id], session.id in under_way)
        told.append(Resumed(session, launch, why, command(runtime, runtime.session(session.id))))
    return told


def standing(
    runtime: Runtime, session: Session, launch: LaunchRow | None, is_under_way: bool
) -> tuple[Launch, str | None]:
    """Tell how a launch stands by what the roster shows now."""
    if session.activity == "needs-person":
        return "needs-person", f"a dialog is open: `peerpost attach {session.address}` shows it"
    if is_under_way or (
        session.state == "running" and session.reach != "wake" and _is_slow(launch)
    ):
        said = session.why if session.state == "running" else None
        return "starting", said or "it is starting: mail waits"
    if session.state == "running" and session.reach == "wake":
        return "ready", launch and launches.lacking_variables(runtime, launch) if launch else None
    if session.state == "running":
        return "failed", f"it runs, but mail will not wake it: {session.why}"
    return "failed", launch.why if launch and launch.why else "it has stopped again"


def _is_slow(launch: LaunchRow | None) -> bool:
    return bool(launch and launch.state in ("starting", "needs-person"))


def command(runtime: Runtime, row: SessionRow) -> str | None:
    """The client's own command for opening the session in a terminal."""
    if not (transcript := presence.transcript_of(runtime, row)):
        return None
    saved = StoppedSession(row.present_id, row.root, row.cwd, transcript)
    return runtime.client(row.client).discovery.resume_command(saved).line()
