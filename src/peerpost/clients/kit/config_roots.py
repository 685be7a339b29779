"""Finding a client's config roots: the default, those in the settings, and siblings at home."""

import os
import stat
from contextlib import suppress

from peerpost.clients.protocol import Surroundings


def candidates(surroundings: Surroundings, default: str, prefix: str, *below: str) -> list[str]:
    """Whether or not they exist. A sibling's name begins with `prefix`."""
    found = [default, *surroundings.extra_roots()]
    with suppress(OSError):
        names = sorted(name for name in os.listdir(surroundings.home) if name.startswith(prefix))
        found += [os.path.join(surroundings.home, name, *below) for name in names]
    return list(dict.fromkeys(found))


def existing(paths: list[str]) -> list[str]:
    """Each folder once, by the first of its paths."""
    distinct: dict[object, str] = {}
    for path in paths:
        with suppress(OSError, ValueError):
            if stat.S_ISDIR((facts := os.stat(path)).st_mode):
                distinct.setdefault((facts.st_dev, facts.st_ino or path), path)
    return list(distinct.values())
