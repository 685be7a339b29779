"""Where Codex keeps its records, and which threads it has loaded there."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from peerpost.clients.kit import stamps
from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.protocol import Depth, Surroundings
from peerpost.host import files, foreign_locks, locks

ROOTS = ConfigRoots("codex", "CODEX_HOME", (".codex",))
default, find, command = ROOTS.default, ROOTS.find, ROOTS.command
LOCKS = "thread-writer-locks"
ARCHIVE = "archived_sessions"
ID_CHARS = 36
_COORDINATION = ".coordination.lock"
_COORDINATION_WAIT_S = 0.25


def to_survey(surroundings: Surroundings, depth: Depth) -> list[str]:
    """The roots in which a survey of this depth could find a thread."""
    found = find(surroundings)
    if depth == Depth.LIVE:
        with suppress(OSError):  # the survey reports it
            return [root for root in found if threads_with_lock_file(root)]
    return found


def lock_path(root: str, thread_id: str) -> str:
    return os.path.join(root, LOCKS, f"{thread_id}.lock")


def threads_with_lock_file(root: str) -> list[str]:
    """List the threads with a lock file, which Codex removes on unloading. Raises OSError."""
    names = files.names(os.path.join(root, LOCKS))
    return [name[:ID_CHARS] for name in names if name[ID_CHARS:] == ".lock"]


def loaded(root: str, ids: Sequence[str]) -> list[str]:
    """Pick the threads whose lock is held. A crash frees it but leaves the file. Raises OSError."""
    if not ids:
        return []
    with ExitStack() as stack:
        # While we hold this one Codex waits to load a thread, and so cannot meet our probe.
        is_safe = True
        with suppress(FileNotFoundError):
            coordination = os.path.join(root, LOCKS, _COORDINATION)
            is_safe = stack.enter_context(locks.held(coordination, _COORDINATION_WAIT_S))
        if is_safe:
            return [id_ for id_ in ids if locks.is_taken(lock_path(root, id_))]
    held = foreign_locks.holders([lock_path(root, id_) for id_ in ids], "codex")
    return [id_ for id_ in ids if lock_path(root, id_) in held]


@stamps.kept_while(stamps.of_file)
def database(root: str, kind: str) -> str | None:
    """The newest of `state_5.sqlite`, `state_6.sqlite` and so on."""
    with suppress(OSError):
        stems = (n.removesuffix(".sqlite") for n in os.listdir(root) if n.endswith(".sqlite"))
        numbers = [int(n) for stem in stems if (n := stem.removeprefix(f"{kind}_")).isdecimal()]
        if numbers:
            return os.path.join(root, f"{kind}_{max(numbers)}.sqlite")
    return None


def plugin_source(surroundings: Surroundings) -> str:
    return os.path.join(surroundings.state_folder, "plugins", "codex")


def plugin_cache(root: str) -> str:
    """The folder of Codex's own copy of the plugin, which is the one that it runs."""
    return os.path.join(root, "plugins", "cache", "peerpost")
