"""pi processes that have not loaded the extension, and what can be told of their sessions.

Such a process shows only its folder and its start. A session that began in that folder as it
started is its own, as long as nothing else was written there since; all others that were written
since may be, and are `unknown`.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.kit import rows
from peerpost.clients.pi import entries, roots
from peerpost.clients.protocol import Surroundings
from peerpost.host import titles
from peerpost.host.processes import Process

START_UP_S = 10
_CLOCK_SLACK_S = 0.05


class Candidate(NamedTuple):
    session_id: str
    root: str
    path: str
    process: str | None = None  # the key of the process that has it open, where that can be told


def all_processes() -> Iterator[tuple[Process, str]]:
    """Every pi process of this user, with its working folder."""
    return titles.find(("pi", "pi-rpc"))  # pi writes this over its command line


def sessions(
    surroundings: Surroundings, cwd: str, running: list[Process], listed: Collection[str]
) -> list[Candidate]:
    """Find the sessions that these processes, which all run in `cwd`, may have open."""
    since = min(process.started_at for process in running)
    written = dict(_written_since(surroundings, cwd, since, listed))
    owners = [_creator(began_at, running) for began_at in written.values()]
    if None in owners or len(set(owners)) < len(owners):
        return list(written)
    return [each._replace(process=owner) for each, owner in zip(written, owners, strict=True)]


def _written_since(
    surroundings: Surroundings, cwd: str, since: float, listed: Collection[str]
) -> Iterator[tuple[Candidate, float]]:
    for root in roots.find(surroundings):
        for folder in [roots.folder_for(root, cwd), *roots.chosen_folders(surroundings, root, cwd)]:
            for session_id, path in roots.transcripts(folder):
                with suppress(FileNotFoundError):
                    if session_id in listed or os.path.getmtime(path) < since:
                        continue
                    header = entries.header(path)
                    if header.get("cwd", cwd) == cwd:
                        began_at = rows.moment(header, "timestamp") or 0
                        yield Candidate(session_id, root, path), began_at


def _creator(began_at: float, running: list[Process]) -> str | None:
    earlier = [p for p in running if -_CLOCK_SLACK_S < began_at - p.started_at < START_UP_S]
    return max(earlier, key=lambda process: process.started_at).key if earlier else None
