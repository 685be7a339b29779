"""Whether the clock can be believed. Expiry and pruning cannot be undone, so they ask first.

The clock is believed if it has moved little since it was last believed, or no more than the time
for which the machine has been up. Any other jump is believed once it has lasted a hundredth of its
size: 43 minutes for a weekend with the machine off, and more than three days for a year.
"""

from peerpost.core import limits
from peerpost.host import processes
from peerpost.runtime.context import Runtime

_PROBATION_SHARE = 0.01


def doubt(runtime: Runtime) -> float | None:
    """None if the clock is believed. Otherwise a time: what is dated earlier predates the jump."""
    now = runtime.now()
    believed_at = _noted(runtime, "clock")
    if believed_at is not None and abs(now - believed_at) < limits.HOUR_S:
        return None
    booted_at, jump_s = now - processes.uptime_s(), abs(now - (believed_at or now))
    has_jumped = min(jump_s, abs(booted_at - (_noted(runtime, "boot") or 0))) > limits.CLOCK_JUMP_S
    probation_s, noticed_at = jump_s * _PROBATION_SHARE, _noted(runtime, "clock-jump")
    if has_jumped and noticed_at is not None and 0 <= now - noticed_at < probation_s:
        return noticed_at - limits.CLOCK_JUMP_S
    with runtime.store.unsynced_transaction():
        # One that was noticed much longer ago than this jump's size explains was another jump.
        if has_jumped and not (noticed_at is not None and 0 <= now - noticed_at < jump_s / 2):
            runtime.store.upkeep.finish_chore("clock-jump", now)
            return now - limits.CLOCK_JUMP_S
        runtime.store.upkeep.finish_chore("clock", now)
        runtime.store.upkeep.finish_chore("boot", booted_at)
        runtime.store.upkeep.drop_chore("clock-jump")
    return None


def latest(runtime: Runtime) -> float:
    """The present, or a later time that was believed before the clock was set far back."""
    now, believed_at = runtime.now(), _noted(runtime, "clock") or 0
    return believed_at if believed_at - now > limits.CLOCK_JUMP_S else now


def _noted(runtime: Runtime, name: str) -> float | None:
    at: float | None = runtime.store.upkeep.chore_done_at(name)
    return at
