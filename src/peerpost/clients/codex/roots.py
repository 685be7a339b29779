"""Where Codex keeps its records."""

import os
from contextlib import suppress

from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.protocol import Depth, Surroundings
from peerpost.host import files

ROOTS = ConfigRoots("codex", "CODEX_HOME", (".codex",))
default, find, command = ROOTS.default, ROOTS.find, ROOTS.command
LOCKS = "thread-writer-locks"
ARCHIVE = "archived_sessions"
ID_CHARS = 36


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
    names = (entry.name for entry in files.entries(os.path.join(root, LOCKS)))
    return [name[:ID_CHARS] for name in names if name[ID_CHARS:] == ".lock"]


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
