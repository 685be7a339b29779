"""What a caller may start, resume and stop. A session gains no reach by way of another."""

from collections.abc import Sequence
from typing import NamedTuple

from peerpost.clients.launcher import PermissionMode
from peerpost.core.errors import EnvironmentFault, Refused, UsageError
from peerpost.core.policy import ACTS_UNASKED
from peerpost.core.text import one_line
from peerpost.runtime.context import Runtime
from peerpost.sessions import fences, launches
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow


class Starter(NamedTuple):
    caller: Caller
    row: SessionRow  # the agent session that the call is made in, or else the mailbox
    mode: PermissionMode | None  # in its client's terms
    depth: int  # 0 unless it is a worker

    @property
    def is_person(self) -> bool:
        return self.caller.mode == "person"


def starter_of(runtime: Runtime, caller: Caller) -> Starter:
    row = runtime.session(caller.agent or caller.id)
    launcher, launch = launches.launcher_of(runtime, row), runtime.store.launches.of(row.id)
    mode = launcher.mode_of(launches.known(runtime, row)) if launcher else None
    return Starter(caller, row, mode, launch.depth if launch else 0)


def why_too_wide(
    runtime: Runtime, starter: Starter, client: str, mode: PermissionMode
) -> str | None:
    """Why the starter may not launch a session of that client in that mode, if it may not."""
    if starter.is_person:
        return None
    if client == starter.row.client and starter.mode and mode.is_wider_than(starter.mode):
        return f"The mode {mode.name} is wider than this session's own, {starter.mode.name}"
    if starter.caller.mode in ACTS_UNASKED or not mode.acts_unasked:
        return None
    if runtime.settings.unasked_workers == "allow":
        return None
    remedy = fences.doubt(runtime, "unasked_workers") or (
        "Its person can allow that with `peerpost config unasked_workers allow`"
    )
    return f"This session must ask for permission, and {client} ({mode.name}) would not. {remedy}"


def check_mode(runtime: Runtime, starter: Starter, client: str, mode: PermissionMode) -> None:
    if why := why_too_wide(runtime, starter, client, mode):
        raise Refused("not-allowed", f"{why}. Its person can also launch it themselves.")


def choose_mode(
    runtime: Runtime,
    starter: Starter,
    client: str,
    modes: Sequence[PermissionMode],
    wanted: str | None,
) -> PermissionMode:
    """The mode that was asked for; or else the person's default, narrowed as far as need be."""
    if wanted is None:
        fitting = [each for each in modes if not each.is_wider_than(modes[0])]
    elif not (fitting := [each for each in modes if wanted in (each.name, *each.aliases)]):
        known = ", ".join(dict.fromkeys(each.name for each in modes))
        raise UsageError("usage", f"{client} has no mode '{one_line(wanted, 40)}'. It has {known}.")
    allowed = (each for each in fitting if not why_too_wide(runtime, starter, client, each))
    check_mode(runtime, starter, client, mode := next(allowed, fitting[0]))
    return mode


def check_depth(runtime: Runtime, starter: Starter) -> None:
    if starter.depth >= (most := runtime.settings.max_worker_depth):
        raise Refused(
            "worker-limit",
            f"This worker is {starter.depth} deep, and max_worker_depth is {most}. Do the work "
            f"here, or have its person run `peerpost config max_worker_depth {starter.depth + 1}`.",
        )


def check_room(runtime: Runtime, more: int) -> None:
    if more and (why := launches.why_full(runtime, more)):
        raise Refused("worker-limit", f"Nothing was launched: {why}.")


def check_can_launch(runtime: Runtime, client: str, *, for_worker: bool) -> None:
    launcher = runtime.client(client).launcher
    obstacle = launcher.obstacle(for_worker=for_worker) if launcher else f"{client} has no launcher"
    if obstacle := obstacle or launches.sandbox_around(runtime):
        raise EnvironmentFault("cannot-launch", f"Nothing was launched: {obstacle}.")


def check_stop(runtime: Runtime, starter: Starter, started_by: str | None, name: str) -> None:
    if not starter.is_person and started_by != starter.row.id:
        raise Refused(
            "not-allowed",
            f"A session stops only the workers that it started, and {name} is none of them. "
            f"Its person can run `peerpost stop {name}`.",
        )
