"""Whether a window shows a thread. One that none shows would answer its mail unseen.

Codex keeps a thread loaded for a while after its window has closed or gone on to another, and does
not say which thread a window shows. That is taken to be the one last opened or prompted there.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from peerpost.clients.codex import daemon, rollout
from peerpost.clients.codex.liveness import Host
from peerpost.clients.kit import rows
from peerpost.core import limits
from peerpost.host import files

_UNLOAD_DELAY_S = 60  # Codex's default
_START_S = 30
_OPENING_ROWS = 10


class LoadedThread(NamedTuple):
    id: str
    path: str | None
    at: float


def window_of(host: Host) -> tuple[str, int | None] | None:
    """A key that is equal for the threads of one terminal window, and None for all others."""
    return (host.process, host.window_port) if host.window_port or host.kind == "cli" else None


def is_due(host: Host) -> bool:
    """Whether the daemon may yet name the window: it cannot while the thread is starting."""
    is_terminals = host.kind == "daemon" and host.originator in (None, "codex-tui")
    is_young = abs(time.time() - host.loaded_at) < _START_S
    return is_terminals and is_young and not (host.window_port or host.has_other_window)


def is_left(thread_id: str, in_window: list[LoadedThread]) -> bool:
    """Whether the thread's window has gone on to another of these."""
    if len(in_window) < 2:
        return False
    shown_at = {each.id: _shown_at(each) for each in in_window if _fills_window(each.path)}
    return thread_id in shown_at and shown_at[thread_id] < max(shown_at.values())


def _fills_window(path: str | None) -> bool:
    """Whether the thread takes the screen, unlike a side chat or a thread that a model made."""
    with suppress(OSError):
        if path:
            with open(path, "rb") as file:
                first_turn = next(iter(_turn_starts(islice(file, _OPENING_ROWS))), None)
            is_persons = rollout.meta(path).get("thread_source") == "user"
            return is_persons and (first_turn is None or _trigger(first_turn) is not None)
    return True


def _shown_at(thread: LoadedThread) -> float:
    with suppress(OSError):
        lines = files.lines_backwards(thread.path, rows.LOOK_BACK_BYTES) if thread.path else ()
        for row in _turn_starts(lines):
            if (at := rows.moment(row, "timestamp") or 0) < thread.at or _trigger(row) == "user":
                return max(at, thread.at)
    return thread.at


def _turn_starts(lines: Iterable[bytes]) -> Iterable[rows.Row]:
    found = (rows.parse(line) for line in lines if b'"task_started"' in line)
    return (row for row in found if rollout.event_of(row) == "task_started")


def _trigger(turn_start: rows.Row) -> str | None:
    attribution = rows.part(rows.part(turn_start, "payload"), "turn_attribution")
    return rows.text(attribution, "turn_trigger")


def is_closed(root: str, thread_id: str, host: Host) -> bool:
    """Whether the daemon holds the thread with no window."""
    if host.kind != "daemon" or host.has_other_window:
        return False
    return daemon.window_is_closed(root, thread_id, host.window_port)


def note_closing(root: str, thread_id: str, host: Host, idle_since: float | None) -> Host:
    """The host, with when its window was first found closed, and what follows from that.

    The daemon tells only of a thread's first window. But it unloads an idle thread that has none,
    so one that stays for longer than that takes is open in another.
    """
    if not (host.window_port and is_closed(root, thread_id, host)):
        return host._replace(closed_at=None)
    now = time.time()
    if host.closed_at is None:
        return host._replace(closed_at=now)
    alone_s = now - max(host.closed_at, idle_since or now)
    if alone_s > _unload_delay_s(root) + limits.RECORDS_LAG_S:
        return host._replace(closed_at=None, window_port=None, has_other_window=True)
    return host


def _unload_delay_s(root: str) -> float:
    import tomllib

    with suppress(OSError, ValueError), open(os.path.join(root, "config.toml"), "rb") as file:
        if isinstance(chosen := tomllib.load(file).get("thread_unload_delay_secs"), int):
            return chosen
    return _UNLOAD_DELAY_S
