"""Starting, resuming, stopping and attaching to sessions."""

import os
import subprocess
from contextlib import closing, suppress

from peerpost.actions.calls import Call, Timeout, ToolCall, open_runtime
from peerpost.clients.kit import launching as programs
from peerpost.clients.protocol import Depth
from peerpost.core import addresses, limits
from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused, UsageError
from peerpost.core.policy import ACTS_UNASKED
from peerpost.core.records import Session
from peerpost.core.workers import Order, Resumed, Started
from peerpost.delivery import delivering
from peerpost.host.polling import polls
from peerpost.mail import receipts, sending
from peerpost.runtime import faults
from peerpost.sessions import callers, fences, launches, presence, resolving
from peerpost.sessions.roster import Describer
from peerpost.store.rows import LaunchRow, SessionRow
from peerpost.workers import guards, interrupted, launching, resuming, starting, stopping
from peerpost.workers.guards import Starter


def _starter(call: Call) -> Starter:
    runtime, caller = call.runtime, call.caller
    callers.refuse_subagent(caller)
    if caller.is_mailbox and (agent := callers.surrounding_agent(runtime, call.snapshot)[0]):
        callers.refuse_subagent(caller._replace(subagent=agent.subagent))
    starter = guards.starter_of(runtime, caller)
    row = starter.row
    is_prompted = isinstance(call, ToolCall) and caller.mode not in ACTS_UNASKED
    remedy = is_prompted and runtime.client(row.client).installer().how_to_make_worker_ask(row.root)
    if remedy:
        raise Refused(
            "not-allowed",
            "An earlier install allows all of peerpost's tools, so your user was not asked about "
            f"this one. They can mend that with {remedy}.",
        )
    return starter


def _rows(call: Call, listed: str, what: str) -> list[SessionRow]:
    snapshot = presence.scan(call.runtime, Depth.RECORDS)
    found = (
        resolving.local(call.runtime, snapshot, each, what) for each in addresses.split(listed)
    )
    return [*{target.row.id: target.row for target in found}.values()]


def start(call: Call, order: Order, timeout: Timeout) -> Started:
    """Start the worker of that name, unless it exists, and hand it the task."""
    runtime, starter = call.runtime, _starter(call)
    base = starter.row.cwd if isinstance(call, ToolCall) else None
    until = runtime.now() + max(timeout.left_s, limits.WORKER_ID_WAIT_S)
    found = starting.order(runtime, starter, order, base or os.getcwd(), until)
    if isinstance(found, LaunchRow):
        launch = _placed(call, found, until, timeout)
        if launch.session is None or not runtime.session(launch.session).started_by:
            if launches.is_under_way(runtime, launch):
                why = "its client has yet to open it; its task, if any, follows by itself"
                return Started(None, "starting", why, None)
            return Started(
                None, "failed", launch.why or "its launch was killed: start it again", None
            )
        found = runtime.session(launch.session)
        runtime.store.launches.set_awaited(launch.key, runtime.now() + timeout.left_s)
    task = order.task and launching.give_task(
        runtime, presence.look_at(runtime, [found.id]), call.caller, found.id, order.task
    )
    (outcome,) = resuming.outcomes(runtime, call.caller.id, [found], timeout)
    if not task:
        return Started(outcome.session, outcome.launch or "failed", outcome.why, None)
    snapshot = presence.look_at(runtime, [found.id, call.caller.id])
    with sending.after_the_commit(runtime):
        if outcome.launch == "ready":
            delivering.hand_over(runtime, snapshot, task)
    receipt = receipts.receipt(runtime, snapshot, call.caller, task)
    return Started(outcome.session, outcome.launch or "failed", outcome.why, receipt)


def _placed(call: Call, launch: LaunchRow, until: float, timeout: Timeout) -> LaunchRow:
    """Wait until a new worker has its id, or its launch has ended."""
    runtime = call.runtime
    for _ in polls(until - runtime.now()):
        is_under_way = launches.is_under_way(runtime, launch)
        launch = runtime.store.launches.get(launch.key) or launch
        if launch.session or timeout.cancelled or not is_under_way:
            break
    return launch


def resume(call: Call, listed: str, timeout: Timeout, *, only_print: bool = False) -> list[Resumed]:
    runtime, starter = call.runtime, _starter(call)
    rows = _rows(call, listed, "Resuming")
    if not only_print:
        resuming.order(runtime, starter, rows)
        return resuming.outcomes(runtime, call.caller.id, rows, timeout)
    for row in rows:
        resuming.check(runtime, starter, row, to_launch=False)
    return [_listed(call, row, None) for row in rows]


def _listed(call: Call, row: SessionRow, why: str | None) -> Resumed:
    session = call.describer()(row.id)
    if row.state == "running":
        why = "it runs already, and that command may open it a second time"
    if not (command := resuming.command(call.runtime, row)):
        why = why or f"it has had no turn, so only `peerpost resume {session.address}` opens it"
    return Resumed(session, None, why, command)


def resume_interrupted(call: Call, timeout: Timeout, *, only_print: bool = False) -> list[Resumed]:
    """Bring back all that a crash or a reboot cut off. What cannot come back is listed."""
    runtime, starter = call.runtime, _starter(call)
    call.snapshot = presence.scan(runtime, Depth.RECORDS)
    due, left = [], []
    for row, why in interrupted.find(runtime):
        if fences.between(runtime, call.caller, row):
            continue
        try:
            resuming.check(runtime, starter, row, to_launch=not (only_print or why))
        except PeerpostError as error:
            left.append(
                _listed(call, row, error.message)._replace(launch=None if why else "failed")
            )
            continue
        if why or only_print:
            left.append(_listed(call, row, why))
        else:
            due.append(row)
    with runtime.store.transaction():
        resuming.order(runtime, starter, due, is_limited=not starter.is_person)
        for row in due:
            interrupted.remind(runtime, row)
    return [*resuming.outcomes(runtime, call.caller.id, due, timeout), *left]


def stop(call: Call, listed: str) -> list[Session]:
    runtime, starter = call.runtime, _starter(call)
    for name in addresses.split(listed):
        if launch := runtime.store.launches.unplaced(name.partition(".")[0]):
            guards.check_stop(runtime, starter, launch.starter, name)
            stopping.call_off(runtime, launch)
    rows = _rows(call, listed, "Stopping")
    for row in rows:
        stopping.check(runtime, starter, row)
    for row in rows:
        stopping.call_off(runtime, runtime.store.launches.of(row.id))
        stopping.stop(runtime, row.id)
    describe = Describer(runtime, presence.scan(runtime, Depth.RECORDS), call.you)
    return [describe(row.id) for row in rows]


def attach(call: Call, address: str) -> int:
    """Give the terminal to the session, resuming it first if need be. Gives the exit status."""
    runtime = call.runtime
    callers.require_person(runtime, "Attaching to a session")
    row = resolving.local(runtime, call.snapshot, addresses.checked(address), "Attaching").row
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("usage", "attach needs a terminal. `peerpost show` prints its last turns.")
    if row.state != "running":
        (outcome,) = resume(call, row.id, Timeout(limits.LAUNCH_WAIT_S))
        if outcome.launch == "failed":
            raise EnvironmentFault("cannot-launch", f"It was not resumed: {outcome.why}.")
    row, launcher = runtime.session(row.id), launches.launcher_of(runtime, row)
    if not (command := launcher and launcher.attach_command(launches.known(runtime, row))):
        message = f"{runtime.address(row.id)} was not launched in the background. Go to its window."
        raise Refused("not-allowed", message)
    arguments, environment = programs.prepared(runtime.surroundings(row.client), command)
    with subprocess.Popen(arguments, cwd=command.folder, env=environment) as window:
        while window.returncode is None:
            with suppress(KeyboardInterrupt):  # it is the window's
                window.wait()
    return window.returncode


def carry_out(folder: str | None, key: str, launched_at: str) -> int:
    """Be the process that carries out a launch."""
    with closing(open_runtime(folder)) as runtime:
        try:
            launching.carry_out(runtime, key, float(launched_at))
        except Exception as error:  # nobody reads what this process prints
            faults.record(runtime.folder, "launching a session", error)
            return 1
    return 0
