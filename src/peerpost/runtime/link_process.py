"""Starting, ringing and waiting for the link: the process that carries mail to and from hubs."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.spaces import bounds
from peerpost.host import doorbell, locks, processes
from peerpost.runtime.context import Runtime
from peerpost.store.space_rows import LinkRow

NOT_JOINED = "this profile is in no Space: get an invite, and run `peerpost space join INVITE`"
starts_link = True  # whether this process may start the link


def lock_path(runtime: Runtime) -> str:
    return os.path.join(runtime.folder, "link.lock")


def is_running(runtime: Runtime, row: LinkRow) -> bool:
    """The lock is asked too, since a copy of the state folder names the original's link."""
    is_alive = bool(row.process) and processes.liveness(row.process or "") == "running"
    return is_alive and locks.is_taken(lock_path(runtime))


def keep_link(runtime: Runtime) -> LinkRow | None:
    """Start the link if there is a hub and no link. It never waits, and never fails its caller."""
    row = runtime.store.spaces.link()
    if row is None or not starts_link or is_running(runtime, row) or _is_starting(runtime, row):
        return row
    from peerpost.host import background

    with suppress(OSError, PeerpostError):
        with runtime.store.unsynced_transaction():
            if runtime.store.spaces.link() != row:
                return runtime.store.spaces.link()
            # One in another pid namespace may well be running. If so, ours finds the lock taken.
            if not row.process or processes.liveness(row.process) == "stopped":
                runtime.store.spaces.note_link_start(runtime.now())
            elif not _is_due(runtime):
                return row
        program = [sys.executable, "-E", "-P", "-m", "peerpost"]
        command = [*program, "--home", runtime.folder, "link", "--until-idle"]
        background.start(command, runtime.folder, os.path.join(runtime.folder, "link.log"))
    return row


def _is_starting(runtime: Runtime, row: LinkRow) -> bool:
    return not row.process and abs(runtime.now() - (row.started_at or 0)) < bounds.LINK_START_S


def _is_due(runtime: Runtime) -> bool:
    tried_at = runtime.store.upkeep.chore_done_at("link") or 0
    if is_due := abs(runtime.now() - tried_at) >= bounds.LINK_START_S:
        runtime.store.upkeep.finish_chore("link", runtime.now())
    return is_due


def ring_link(runtime: Runtime, *, to_survey: bool = False) -> None:
    def ring() -> None:
        if row := keep_link(runtime):
            doorbell.ring([(row.survey_port if to_survey else row.mail_port) or 0])

    runtime.store.after_commit(ring)


def wait_for_link(runtime: Runtime, is_done: Callable[[], bool]) -> None:
    """For a moment, and only while no hub is known to be out of reach."""
    deadline = time.monotonic() + bounds.LINK_START_S
    while not is_done() and time.monotonic() < deadline:
        if all(runtime.store.spaces.hub_troubles()):
            return
        time.sleep(limits.FAST_POLL_S / 2)


def catch_up(runtime: Runtime) -> None:
    """Let a link that has only just started fetch what waits for this profile."""

    def is_caught_up() -> bool:
        return (row := runtime.store.spaces.link()) is None or (
            bool(row.is_caught_up) and is_running(runtime, row)
        )

    if keep_link(runtime):
        wait_for_link(runtime, is_caught_up)
