"""Writing to the terminal. Other people's text is never obeyed by it."""

import errno
import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from peerpost.cli import screen
from peerpost.core import wording
from peerpost.core.errors import PeerpostError, unexpected
from peerpost.core.records import Problem, as_json
from peerpost.core.text import printable

_INTERRUPTED = 130


class _Unprinted(Exception):
    """Standard output is at fault, and not the work that the command has done."""


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        if _is_broken_pipe(error):
            raise
        raise _Unprinted(error.strerror) from None


def lines(text: str | Sequence[screen.Line]) -> None:
    """A string is printed as it is. `screen` makes lines that fit a terminal."""
    if text:
        _print(printable(text) if isinstance(text, str) else screen.render(text, sys.stdout))


def verbatim(text: str) -> None:
    """For a session's shell: its transcript can prove only text that is unchanged."""
    if sys.stdout.isatty():
        lines(text)
    elif text:
        _print(text)


def warning(text: str, style: str = "bold") -> None:
    said = screen.paragraph(text, ("peerpost: ", style), hang=0, stream=sys.stderr)
    print(screen.render(said, sys.stderr), file=sys.stderr)


def news(text: str | None) -> None:
    if text:
        warning(text)


def json_line(value: Any) -> None:
    _print(json.dumps(as_json(value)))


def exit_status_of(run: Callable[[], int], *, as_json: bool) -> int:
    """Run a command. No failure leaves it as a traceback."""
    if sys.stdout is None:  # print would drop the text silently, and `inbox` acknowledge it
        warning("Standard output is closed, so nothing was done. Redirect it instead.")
        return 1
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
        if isinstance(failure, _Unprinted):
            warning(
                f"Standard output cannot be written ({failure}). What the command stored stands: "
                "look at `peerpost status` before you send again."
            )
        if isinstance(failure, _Unprinted) or _is_broken_pipe(failure):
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
        warning(fault.message, "bold red")
        if candidates := screen.prose(wording.refusal(fault)[len(fault.message) + 1 :], sys.stderr):
            print(screen.render(candidates, sys.stderr), file=sys.stderr)


def problems(found: list[Problem]) -> None:
    for problem in found:
        warning(f"{problem.source}: {problem.message}")


def _is_broken_pipe(failure: Exception) -> bool:
    if sys.platform == "win32" and isinstance(failure, OSError) and not failure.filename:
        return failure.errno in (errno.EPIPE, errno.EINVAL)  # Windows reports it as either
    return isinstance(failure, BrokenPipeError)
