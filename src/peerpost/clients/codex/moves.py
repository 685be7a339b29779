"""`/cd` and `/worktree` move a conversation to another folder by giving it a new thread.

Codex records that thread exactly as it does a fork. Only its list of the slash commands that were
used last tells the two apart. In doubt it is a fork, which takes no name and no mail.
"""

import json
import os
from contextlib import suppress

from peerpost.clients.codex import liveness, rollout, threads, windows
from peerpost.clients.codex.liveness import Host
from peerpost.clients.codex.threads import Thread
from peerpost.clients.kit import rows
from peerpost.clients.protocol import Surroundings
from peerpost.host import files

_COMMANDS = "slash_command_usage.json"
_MOVES = ("cd", "worktree")
_AT_ONCE_S = 5


def predecessor(surroundings: Surroundings, root: str, thread: Thread, host: Host) -> str | None:
    """The thread whose conversation this newly loaded one goes on with, if there is one."""
    used, used_at = _commands(root)
    last = next((each for each in reversed(used) if each in (*_MOVES, "fork")), None)
    if last not in _MOVES or not (window := windows.window_of(host)):
        return None
    meta: rows.Row = {}
    with suppress(OSError):
        meta = rollout.meta(thread.path) if thread.path else {}
    if abs((rows.moment(meta, "timestamp") or host.loaded_at) - host.loaded_at) > _AT_ONCE_S:
        return None  # it was resumed, not made
    earlier = {
        thread_id: other.loaded_at
        for thread_id, other in liveness.last_hosts(surroundings).items()
        if windows.window_of(other) == window and other.loaded_at < host.loaded_at
    }
    earlier.pop(thread.id, None)
    if parent_id := rows.text(meta, "forked_from_id"):
        parent = threads.read(root, [parent_id], []).get(parent_id)
        has_moved = parent and parent.cwd != meta.get("cwd")
        return parent_id if has_moved and parent_id in earlier else None
    # Before its first turn there is nothing to fork, so `/cd` begins an unrelated thread.
    if earlier and used[-1] == "cd" and abs(host.loaded_at - used_at) < _AT_ONCE_S:
        latest = max(earlier, key=earlier.__getitem__)
        return None if threads.read(root, [latest], []) else latest
    return None


def _commands(root: str) -> tuple[list[object], float]:
    """The slash commands of all windows, oldest first, and when the last was used."""
    path = os.path.join(root, _COMMANDS)
    with suppress(OSError, ValueError):
        if isinstance(used := json.loads(files.read_bytes(path)), list):
            return used, os.path.getmtime(path)
    return [], 0
