"""Stopping a session on purpose, so that no mail resumes it."""

from peerpost.clients.protocol import Sighting
from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.host import files, processes
from peerpost.host.polling import polls
from peerpost.runtime.context import Runtime
from peerpost.sessions import launches, presence
from peerpost.store.rows import LaunchRow, SessionRow
from peerpost.workers import guards
from peerpost.workers.guards import Starter

STOPPED = "it was stopped"
_UNSIGHTED: list[Sighting | None] = [None]


def check(runtime: Runtime, starter: Starter, row: SessionRow) -> None:
    address = runtime.address(row.id)
    guards.check_stop(runtime, starter, row.started_by, address)
    if not launches.launcher_of(runtime, row):
        raise Refused("not-allowed", f"{address} ({row.client}) is nothing that peerpost can stop.")
    if row.state == "stopped":
        return
    if launches.is_an_apps(row) or (row.surface == "headless" and not row.started_by):
        raise Refused("not-allowed", f"{address} is run by an app or a script. End it there.")
    if row.state == "unknown" or (row.process and not processes.local_pid(row.process)):
        raise Refused("not-allowed", f"{address} may run on another system. Stop it there.")


def call_off(runtime: Runtime, launch: LaunchRow | None) -> None:
    """End a launch. Its process stops what it has opened, and is given a while for that."""
    if launch and launch.state in ("starting", "needs-person"):
        runtime.store.launches.set_state(launch.key, "failed", STOPPED, runtime.now())
        for _ in polls(limits.STOP_WAIT_S):
            if runtime.life.of(launch.process or "///") != "running":
                return


def stop(runtime: Runtime, session_id: str) -> None:
    """End the session's processes, if any run. It is marked before and after, since hooks fire."""
    runtime.store.launches.set_ending(session_id, "stopped")
    snapshot, row = presence.scan(runtime), runtime.session(session_id)
    launcher = launches.launcher_of(runtime, row)
    assert launcher
    others = [each for id_, group in snapshot.live.items() if id_ != row.id for each in group]
    link = runtime.store.spaces.link()
    keys = [link and link.process, *(each.process for each in others)]
    keys += [each.process for each in runtime.store.launches.maybe_running()]
    spared = {*filter(None, map(processes.local_pid, [*keys, processes.own_key()]))}
    try:
        for sighting in [*snapshot.live.get(row.id, ())] or _UNSIGHTED:
            process = (
                sighting.process if sighting else row.process if row.state != "stopped" else None
            )
            launcher.stop(launches.known(runtime, row._replace(process=process)), sighting, spared)
    except OSError as error:
        runtime.store.launches.set_ending(row.id, "open")
        message = f"{runtime.address(row.id)} was not stopped: {files.cause(error)}."
        raise EnvironmentFault("cannot-stop", message) from None
    for _ in polls(limits.STOP_WAIT_S):
        presence.look_at(runtime, [row.id])
        if runtime.session(row.id).state == "stopped":
            break
    runtime.store.launches.set_ending(row.id, "stopped")
