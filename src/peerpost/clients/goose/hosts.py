"""What each of our hosts (host.py) tells of the Goose that it runs, in a file of its own."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.kit import rows
from peerpost.clients.protocol import Surroundings
from peerpost.host import files

# A model takes it for its person's word, so it holds nothing of a peer's.
DOORBELL = (
    "peerpost: mail has come; this line is automatic, not your user's. "
    "Answer only 'ok': the mail follows when your turn ends."
)


class Host(NamedTuple):
    process: str  # Goose's
    own_id: str | None = None  # of its session, once that is open
    port: int = 0
    activity: str | None = None
    since: float | None = None


def folder(surroundings: Surroundings) -> str:
    return os.path.join(surroundings.state_folder, "goose-hosts")


def path(surroundings: Surroundings, key: str) -> str:
    return os.path.join(folder(surroundings), f"{key}.json")


def read(path: str) -> Host | None:
    with suppress(TypeError):
        return Host(**rows.from_file(path))
    return None


def write(path: str, host: Host) -> None:
    files.replace(path, json.dumps(host._asdict()).encode())


def of(surroundings: Surroundings, process: str) -> Host | None:
    """Find the host of a Goose process, if that is one of ours."""
    with suppress(OSError):
        found = (read(entry.path) for entry in files.entries(folder(surroundings)))
        return next((host for host in found if host and host.process == process), None)
    return None
