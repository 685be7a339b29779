"""Whether the very process that wrote a record still lives."""

import math
import sys
import time

from peerpost.clients.claude_code.registry import Record
from peerpost.core import limits
from peerpost.host import processes
from peerpost.host.life import Life
from peerpost.host.processes import Liveness, Process

_SLACK_S = 2  # `ps` prints whole seconds, and Linux derives start dates from the boot time
_FILETIME_AT_EPOCH = 116_444_736_000_000_000
_TICKS_AT_EPOCH = 621_355_968_000_000_000
_ZONE_STEP_S = 15 * limits.MINUTE_S
_WIDEST_ZONE_S = 15 * limits.HOUR_S
_FILETIME_PER_S = 10_000_000
_FILETIME_DIGITS = 18


def of(record: Record, life: Life) -> tuple[Liveness, str | None]:
    """Tell the state of the process that wrote the record and, if it runs, its key."""
    if not _is_our_domain(record.pid_domain):
        return _in_another_domain(record, life)
    try:
        process = processes.find(record.pid)
    except processes.Hidden:
        return "unknown", None
    state = _compare(record, process) if process else "stopped"
    return state, process.key if process and state == "running" else None


def _in_another_domain(record: Record, life: Life) -> tuple[Liveness, str | None]:
    """Judge a process in another container by the signs of life of its courier."""
    space = (record.pid_domain or "").split(":", 2)[-1]
    key = f"{processes.boot_id()}/{space}/{record.pid}/{record.start_stamp}"
    if key.count("/") == 3 and (sign := life.last_sign(key)):
        if life.of(key) == "running":
            return "running", key
        has_outlived_courier = record.updated_at > sign.at + limits.COURIER_SILENT_S
        return ("unknown" if has_outlived_courier else "stopped"), None
    return ("stopped" if _predates_our_boot(record) else "unknown"), None


def _is_our_domain(domain: str | None) -> bool:
    if not domain:
        return True
    system, _, rest = domain.partition(":")
    if system != sys.platform:
        return False
    machine, _, space = rest.partition(":")
    is_our_machine = not machine or machine == processes.machine_id()
    return not processes.HAS_PROC or (is_our_machine and space == processes.namespace())


def _predates_our_boot(record: Record) -> bool:
    machine = processes.machine_id()
    is_this_machine = bool(machine) and f":{machine}:" in (record.pid_domain or "")
    return is_this_machine and record.updated_at < processes.booted_at() - _SLACK_S


def _compare(record: Record, process: Process) -> Liveness:
    stamp = record.start_stamp
    began_in_time = process.started_at <= record.started_at + _SLACK_S
    if stamp is None:
        return "running" if began_in_time else _despite_dates(process, "unknown")
    if stamp.isascii() and stamp.isdigit() and len(stamp) < _FILETIME_DIGITS:
        if not processes.HAS_PROC:
            return "unknown"
        if stamp != process.stamp:
            return "stopped"
        # Ticks count from boot, so an earlier boot could have had the same ones.
        return "running" if began_in_time else _despite_dates(process, "running")
    if (started_at := date_in(stamp)) is None:
        return "unknown"
    apart_s = abs(started_at - process.started_at)
    if stamp.startswith("6") and stamp.isdigit() and apart_s < _WIDEST_ZONE_S and began_in_time:
        apart_s = abs(math.remainder(apart_s, _ZONE_STEP_S))  # .NET ticks count in some local time
    if apart_s <= _SLACK_S:
        return "running"
    return _despite_dates(process, "unknown")


def date_in(stamp: str) -> float | None:
    """Read a Windows FILETIME, .NET ticks, or the UTC date that `ps -o lstart=` prints."""
    from calendar import timegm

    try:
        if stamp.isdigit() and len(stamp) == _FILETIME_DIGITS:
            at_epoch = _TICKS_AT_EPOCH if stamp.startswith("6") else _FILETIME_AT_EPOCH
            return (int(stamp) - at_epoch) / _FILETIME_PER_S
        return timegm(time.strptime(" ".join(stamp.split()), "%a %b %d %H:%M:%S %Y"))
    except ValueError:
        return None


def _despite_dates(process: Process, if_claude: Liveness) -> Liveness:
    """Judge a process by what it runs: on Linux, setting the clock moves every start date."""
    if not processes.HAS_PROC:
        return "stopped"
    arguments = processes.arguments(process.pid)
    if arguments is None:
        return "unknown"
    return if_claude if any("claude" in argument for argument in arguments[:2]) else "stopped"
