"""Where Codex keeps its records."""

import os
from collections.abc import Iterator
from contextlib import suppress

from peerpost.clients.kit import config_roots, packed
from peerpost.clients.protocol import Command, Depth, Surroundings
from peerpost.host import files

LOCKS = "thread-writer-locks"
ARCHIVE = "archived_sessions"
_ID_CHARS = 36
_ID_STARTS = len("rollout-2026-01-01T00-00-00-")


def default(surroundings: Surroundings) -> str:
    chosen = surroundings.environment.get("CODEX_HOME")
    return os.path.abspath(chosen or os.path.join(surroundings.home, ".codex"))


def find(surroundings: Surroundings) -> list[str]:
    return config_roots.find(surroundings, default(surroundings), ".codex")


def to_survey(surroundings: Surroundings, depth: Depth) -> list[str]:
    """The roots in which a survey of this depth could find a thread."""
    found = find(surroundings)
    if depth == Depth.LIVE:
        with suppress(OSError):  # the survey reports it
            return [root for root in found if threads_with_lock_file(root)]
    return found


def command(
    surroundings: Surroundings, root: str | None, cwd: str | None, *arguments: str
) -> Command:
    """A `codex` command for that root and folder."""
    usual = os.path.join(surroundings.home, ".codex")
    variables = config_roots.variable("CODEX_HOME", root, usual)
    return Command(["codex", *arguments], cwd, variables)


def lock_path(root: str, thread_id: str) -> str:
    return os.path.join(root, LOCKS, f"{thread_id}.lock")


def threads_with_lock_file(root: str) -> list[str]:
    """Codex removes the file when it unloads the thread. Raises OSError."""
    names = (entry.name for entry in files.entries(os.path.join(root, LOCKS)))
    return [name[:_ID_CHARS] for name in names if name[_ID_CHARS:] == ".lock"]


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
    """Codex runs a plugin from its own copy."""
    return os.path.join(root, "plugins", "cache", "peerpost")


def rollouts(root: str) -> Iterator[str]:
    """Every transcript file, the latest first."""
    for top in ("sessions", ARCHIVE):
        for folder, below, names in os.walk(os.path.join(root, top)):
            below.sort(reverse=True)
            for name in sorted(names, reverse=True):
                if is_rollout(path := os.path.join(folder, name)):
                    yield path


def is_rollout(path: str) -> bool:
    """Whether the file is a transcript, and not the packed twin of one that is being unpacked."""
    name = os.path.basename(path)
    if name.endswith(f".jsonl{packed.SUFFIX}"):
        return name.startswith("rollout-") and packed.on_disk(path) == path
    return name.startswith("rollout-") and name.endswith(".jsonl")


def thread_of(path: str) -> str:
    return os.path.basename(path)[_ID_STARTS:][:_ID_CHARS].lower()


def segment_of(path: str) -> str:
    """A rewind goes on in `<thread>_<segment>.jsonl`. The first segment has the thread's id."""
    return path.removesuffix(packed.SUFFIX).removesuffix(".jsonl")[-_ID_CHARS:]
