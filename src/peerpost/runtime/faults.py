"""The fault log: one line for each fault that no caller could be told of.

It holds no body and no title. Only peerpost's own messages and the system's are written down; of
any other error, whose text could quote anything, only the kind and the place.
"""

import os
import time
from contextlib import suppress

from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.text import one_line
from peerpost.host import files

_NAME = "faults.log"
_last_written: dict[str, float] = {}


def path(folder: str) -> str:
    return os.path.join(folder, _NAME)


def cause_of(error: BaseException) -> str:
    if isinstance(error, PeerpostError):
        return one_line(f"{error.code}: {error.message}", 400)
    if isinstance(error, OSError | ImportError):
        return one_line(f"{type(error).__name__}: {error}", 400)
    place, step = "", error.__traceback__
    while step:
        place = f" in {os.path.basename(step.tb_frame.f_code.co_filename)}, line {step.tb_lineno}"
        step = step.tb_next
    return type(error).__name__ + place


def record(folder: str, during: str, error: BaseException) -> str:
    """Log the error and give its cause in words. It never fails, and skips a recent repeat."""
    cause, log = cause_of(error), path(folder)
    entry, now = f"{during}: {cause}", time.time()
    if abs(now - _last_written.get(log + entry, 0)) < limits.MINUTE_S:
        return cause
    _last_written.clear()
    _last_written[log + entry] = now
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
    with suppress(OSError):
        with open(log, "a", encoding="utf-8", opener=files.private) as file:
            file.write(f"{moment} [{os.getpid()}] {entry}\n")
            is_full = file.tell() > limits.FAULT_LOG_BYTES
        if is_full:
            os.replace(log, f"{log}.1")
    return cause


def latest(folder: str, number: int) -> list[str]:
    """The last lines, oldest first. Each begins with its time in UTC."""
    lines: list[str] = []
    for name in (f"{_NAME}.1", _NAME):
        with suppress(OSError, ValueError):
            lines += files.read_text(os.path.join(folder, name)).splitlines()
    return lines[-number:]
