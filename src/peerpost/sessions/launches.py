"""Launches on record, and whether mail will resume a stopped worker.

A launch is carried out by a small process (workers/launching.py), so that no send waits for one and
a killed `start` leaves nothing half done. Whoever needs a launch only notes it and starts that.
"""

import json
import os
import sys
from typing import TYPE_CHECKING

from peerpost.clients import PACKAGES, traits_of
from peerpost.core import limits
from peerpost.core.text import count
from peerpost.core.workers import ON_PURPOSE, OWN_SURFACES, Ending
from peerpost.host import processes
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.sessions import presence
from peerpost.store.rows import LaunchRow, SessionRow

if TYPE_CHECKING:
    from peerpost.clients.launcher import KnownSession, Launcher


def launcher_of(runtime: Runtime, row: SessionRow) -> "Launcher | None":
    return runtime.client(row.client).launcher if row.client in PACKAGES else None


def is_an_apps(row: SessionRow) -> bool:
    """Whether an app or an editor hosts the session, and so may open it again by itself."""
    return not row.started_by and row.surface not in (None, "headless", *OWN_SURFACES)


def known(runtime: Runtime, row: SessionRow) -> "KnownSession":
    """Describe a session for its client's launcher."""
    from peerpost.clients.launcher import KnownSession

    launch = runtime.store.launches.of(row.id)
    return KnownSession(
        id=row.present_id,
        key=launch.key if launch else row.handle,
        root=row.root,
        cwd=row.cwd or "",
        transcript=presence.transcript_of(runtime, row),
        name=row.nickname,
        model=launch.model if launch else None,
        mode=row.client_mode,
        flags=json.loads(row.resume_flags or "[]"),
        is_worker=bool(row.started_by),
        process=row.process,
        ending=row.ending,
    )


def ending_of(runtime: Runtime, row: SessionRow) -> Ending | None:
    """How a stopped session ended, by its hooks and by its client's records."""
    launcher = launcher_of(runtime, row)
    if row.ending in ON_PURPOSE or not launcher:
        return row.ending
    return launcher.ending(known(runtime, row))


def is_under_way(runtime: Runtime, launch: LaunchRow | None) -> bool:
    if not (launch and launch.state == "starting" and launch.process):
        return False
    return runtime.life.of(launch.process) == "running"


def running_count(runtime: Runtime) -> int:
    """Count the workers that run or are about to, and what sessions have resumed."""
    return sum(
        is_under_way(runtime, each) or bool(each.session and _may_run(runtime, each.session))
        for each in runtime.store.launches.maybe_running()
    )


def _may_run(runtime: Runtime, session_id: str) -> bool:
    """The store does not know of a kill until somebody has looked at that session."""
    row = runtime.session(session_id)
    is_killed = row.process and runtime.life.of(row.process) == "stopped"
    return row.state != "stopped" and not is_killed


def why_full(runtime: Runtime, more: int = 1) -> str | None:
    """Why so many more workers may not run, if they may not."""
    most, running = runtime.settings.max_workers, running_count(runtime)
    if running + more <= most:
        return None
    return (
        f"max_workers is {most}, and {running} run: stop one with `peerpost stop`, or have their "
        f"person run `peerpost config max_workers {running + more}`"
    )


def sandbox_around(runtime: Runtime) -> str | None:
    """Why this process cannot launch anything: what it starts would be confined like itself."""
    marks = (name for client in PACKAGES for name in traits_of(client).sandbox_variables)
    if any(name in runtime.environment for name in marks):
        return "this command runs in a sandbox: use peerpost's worker tool"
    return None


def account_variables(runtime: Runtime, client: str) -> list[str]:
    return [name for name in traits_of(client).account_variables if runtime.environment.get(name)]


def lacking_variables(runtime: Runtime, launch: LaunchRow) -> str | None:
    """Say so if the worker was started with a key or an endpoint that this process lacks."""
    present = account_variables(runtime, launch.client)
    names = [name for name in json.loads(launch.account_variables or "[]") if name not in present]
    return f"it was started with {', '.join(names)} set, as it is not here" if names else None


def resumes_used(runtime: Runtime, row: SessionRow, launch: LaunchRow) -> int:
    """Count the resumes by mail in a row. A long run ends the row, as does work and then rest."""
    has_lasted = row.active_at - launch.launched_at > limits.SOUND_RUN_S
    is_sound = has_lasted or (
        ending_of(runtime, row) == "idle"
        and runtime.store.launches.has_taken_mail(row.id, launch.launched_at)
    )
    return 0 if is_sound else launch.resumes


def why_mail_waits(runtime: Runtime, row: SessionRow) -> str | None:
    """Why mail will not resume this stopped worker. None if it will, or if it is being resumed."""
    launch, launcher = runtime.store.launches.of(row.id), launcher_of(runtime, row)
    if not (launch and launcher and row.started_by) or row.archived:
        return "it is no worker"
    if is_under_way(runtime, launch):
        return None
    if ending_of(runtime, row) in ON_PURPOSE:
        return "it was ended on purpose"
    if not os.path.isdir(row.cwd or ""):
        return "its folder is gone"
    if launch.state == "failed" and row.active_at <= launch.changed_at + limits.RECORDS_LAG_S:
        return f"its last launch failed ({launch.why})"
    if resumes_used(runtime, row, launch) >= runtime.settings.worker_resumes:
        return f"mail has resumed it {count(launch.resumes, 'time')}, which is the most"
    return (
        launcher.obstacle(for_worker=True)
        or sandbox_around(runtime)
        or lacking_variables(runtime, launch)
        or why_full(runtime)
    )


def is_resumed_by_mail(runtime: Runtime, row: SessionRow) -> bool:
    return bool(row.started_by) and row.state == "stopped" and not why_mail_waits(runtime, row)


def is_coming(runtime: Runtime, row: SessionRow) -> bool:
    """Whether the session is being launched, or is about to be for the mail that waits."""
    if is_under_way(runtime, runtime.store.launches.of(row.id)):
        return True
    return is_resumed_by_mail(runtime, row) and runtime.store.launches.has_waking_mail(row.id)


def resume_for_mail(runtime: Runtime, worker: SessionRow) -> None:
    """Have a stopped worker resumed if mail waits to wake it. It never waits, and never fails."""

    def resume() -> None:
        try:
            with runtime.store.transaction():
                row, launch = runtime.session(worker.id), runtime.store.launches.of(worker.id)
                if launch and not is_under_way(runtime, launch) and is_coming(runtime, row):
                    begin(runtime, launch._replace(resumes=resumes_used(runtime, row, launch) + 1))
        except Exception as error:  # the mail is stored, and its sender must not send it again
            faults.record(runtime.folder, f"resuming {worker.id}", error)

    is_resting = worker.started_by and worker.state == "stopped" and worker.ending not in ON_PURPOSE
    if is_resting and runtime.store.launches.has_waking_mail(worker.id):
        runtime.store.after_commit(resume)


def begin(runtime: Runtime, launch: LaunchRow) -> None:
    """Within a transaction: note the launch, and start the process that carries it out."""
    from peerpost.host import background

    now = runtime.now()
    program = [sys.executable, "-E", "-P", "-m", "peerpost", "--home", runtime.folder]
    command = [*program, "launch", launch.key, repr(now)]
    process = processes.find(background.start(command, runtime.folder, os.devnull))
    begun = launch._replace(state="starting", why=None, process=process and process.key)
    runtime.store.launches.save(begun._replace(launched_at=now, changed_at=now))
