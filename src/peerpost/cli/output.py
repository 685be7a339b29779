"""Writing to the terminal. Other people's text is never obeyed by it."""

import errno
import io
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from peerpost.core.errors import PeerpostError, unexpected
from peerpost.core.records import Problem, as_json
from peerpost.core.text import printable
from peerpost.office import wording

_INTERRUPTED = 130


def lines(text: str) -> None:
    if text:
        print(printable(text), flush=True)


def warning(text: str) -> None:
    print(f"peerpost: {printable(text)}", file=sys.stderr)


def json_line(value: Any) -> None:
    print(json.dumps(as_json(value)), flush=True)


def exit_status_of(run: Callable[[], int], *, as_json: bool) -> int:
    """Run a command. No failure leaves it as a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = run()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as failure:
        if _is_broken_pipe(failure):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        if os.environ.get("PEERPOST_DEBUG"):
            raise
        fault = failure if isinstance(failure, PeerpostError) else unexpected(failure)
    _error(fault, as_json=as_json)
    return fault.exit_status


def _error(fault: PeerpostError, *, as_json: bool) -> None:
    if as_json:
        fields = {"code": fault.code, "message": fault.message, "candidates": fault.candidates}
        json_line({"error": fields})
    else:
        warning(wording.refusal(fault))


def problems(found: list[Problem]) -> None:
    for problem in found:
        warning(f"{problem.source}: {problem.message}")


def _is_broken_pipe(failure: Exception) -> bool:
    if sys.platform == "win32" and isinstance(failure, OSError) and not failure.filename:
        return failure.errno in (errno.EPIPE, errno.EINVAL)  # Windows reports it as either
    return isinstance(failure, BrokenPipeError)
