"""A word before two sessions edit one file. It never blocks the edit."""

import os
from collections.abc import Sequence

from peerpost.core import limits
from peerpost.core.text import one_line, some, span, storable
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.store.rows import SessionRow


def note_edits(runtime: Runtime, row: SessionRow, paths: Sequence[str]) -> None:
    with runtime.store.unsynced_transaction():
        for path in paths:
            runtime.store.teams.note_edit(_real(row, path), row.id, runtime.now())


def warning(runtime: Runtime, row: SessionRow, path: str) -> str:
    """Once for each file and other session. A path names the checkout too."""
    real, now = _real(row, path), runtime.now()
    since = now - limits.COLLISION_WINDOW_S
    editors = []
    for other_id, at in runtime.store.teams.recent_editors(real, row.id, since):
        other = runtime.session(other_id)
        is_running = other.process and runtime.life.of(other.process) == "running"
        is_running = is_running and other.state == "running"
        if is_running and notices.once(runtime, row.id, "collision", f"{other_id}:{real}"):
            editors.append(f"{runtime.address(other_id)} ({span(now - at)} ago)")
    if not editors:
        return ""
    return (
        f"{one_line(real)} was just edited by another running session: {some(editors)}. Your edit "
        "goes ahead; write to that address with peerpost's send tool if the changes could clash."
    )


def _real(row: SessionRow, path: str) -> str:
    return storable(os.path.normcase(os.path.realpath(os.path.join(row.cwd or "", path))))
