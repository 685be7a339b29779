"""Telling the sessions that a crash or a reboot cut off from those that somebody ended."""

from collections.abc import Iterator

from peerpost.core import limits
from peerpost.core.records import Note
from peerpost.core.workers import OWN_SURFACES
from peerpost.host import processes
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.sessions import launches, presence
from peerpost.store.rows import SessionRow

_TOGETHER_S = 2
_REBOOT_S = 5 * limits.MINUTE_S
_EARLIER_S = 7 * limits.DAY_S
_CARRY_ON = (
    "A crash or a reboot cut your last turn short, and this session has been resumed. Check what "
    "was done, and carry on with your user's request."
)


def find(runtime: Runtime) -> Iterator[tuple[SessionRow, str | None]]:
    """Give each session that may have been cut off, with why it is only listed if it is."""
    cut_off: dict[SessionRow, float] = {}
    unclear: dict[SessionRow, float] = {}
    for row in runtime.store.launches.maybe_interrupted(runtime.now() - limits.QUEUE_S):
        is_own = row.surface in OWN_SURFACES and launches.launcher_of(runtime, row)
        if not (row.started_by or (is_own and presence.transcript_of(runtime, row))):
            continue
        ending = launches.ending_of(runtime, row)
        if ending == "unclear" and not (row.started_by or _ended_with_its_boot(runtime, row)):
            unclear[row] = _last_moment(runtime, row)
        elif ending in ("starting", "open", "cut-off", "unclear"):
            cut_off[row] = _last_moment(runtime, row)
    latest = max(cut_off.values(), default=runtime.now())
    for row, at in cut_off.items():
        is_old = at < latest - _EARLIER_S
        yield row, _only_listed(runtime, row, "it was cut off long before") if is_old else None
    shutdowns = [at for row, at in cut_off.items() if row.ending == "cut-off"]
    for row, at in unclear.items():
        if any(abs(at - other) < _TOGETHER_S for other in shutdowns):
            yield row, None
        elif at > latest - limits.DAY_S:
            yield row, _only_listed(runtime, row, "its person may have closed it")


def _only_listed(runtime: Runtime, row: SessionRow, cause: str) -> str:
    return f"{cause}, so it was left: `peerpost resume {runtime.address(row.id)}` brings it back"


def _last_moment(runtime: Runtime, row: SessionRow) -> float:
    """When the session last showed life. Its courier leaves a sign every few seconds."""
    sign = runtime.life.last_sign(row.process) if row.process else None
    return max(row.active_at, min(sign.at, row.state_since) if sign else 0)


def _ended_with_its_boot(runtime: Runtime, row: SessionRow) -> bool:
    return 0 < processes.booted_at() - _last_moment(runtime, row) < _REBOOT_S


def remind(runtime: Runtime, row: SessionRow) -> None:
    """Have a session woken whose person's prompt was at work. Mail has reminders of its own."""
    if row.prompted_at and not runtime.store.tasks.open_turns(row.id):
        notices.tell(runtime, row.id, Note("reminder", _CARRY_ON), row.prompted_at, wakes=True)
