"""Finding a client's config roots: the default, those in the settings, and siblings at home."""

import os
import stat
from contextlib import suppress

from peerpost.clients.protocol import Surroundings


def find(surroundings: Surroundings, default: str, prefix: str, *below: str) -> list[str]:
    """Each folder that exists, once. A sibling's name begins with `prefix`."""
    paths = [default, *surroundings.extra_roots()]
    with suppress(OSError):
        names = sorted(name for name in os.listdir(surroundings.home) if name.startswith(prefix))
        paths += [os.path.join(surroundings.home, name, *below) for name in names]
    distinct: dict[object, str] = {}
    for path in dict.fromkeys(paths):
        with suppress(OSError, ValueError):
            if stat.S_ISDIR((facts := os.stat(path)).st_mode):
                distinct.setdefault((facts.st_dev, facts.st_ino or path), path)
    return list(distinct.values())


def variable(name: str, root: str | None, usual: str) -> dict[str, str]:
    """The variable that a client needs in order to use this root."""
    return {name: root} if root and root != usual else {}
