"""pi's session ids, and which session a process belongs to."""

import os
from collections.abc import Mapping, Sequence

from peerpost.clients.protocol import BY_ENVIRONMENT, Identity, Origin, Sighting
from peerpost.host import processes

TITLES = ("pi", "pi-rpc")  # pi writes this over its command line
_UUID_SHAPE = [8, 4, 4, 4, 12]


def ours(pi_id: str, began: str) -> str:
    """An id from `--session-id` can be any word, and is unique only in its folder: add its date."""
    if _is_uuid(pi_id):
        return pi_id.lower()
    return f"{pi_id.lower()}-{''.join(filter(str.isdigit, began))}"


def theirs(session_id: str) -> str:
    return session_id if _is_uuid(session_id) else session_id.rpartition("-")[0]


def of_file(path: str) -> str | None:
    """A transcript is named <date>_<id>.jsonl."""
    stem, extension = os.path.splitext(os.path.basename(path))
    began, _, pi_id = stem.partition("_")
    is_dated = began[:4].isdigit() and began.endswith("Z")
    return ours(pi_id, began) if extension == ".jsonl" and is_dated and pi_id else None


def _is_uuid(text: str) -> bool:
    return [len(part) for part in text.split("-")] == _UUID_SHAPE


def identify(
    origin: Origin, live: Sequence[Sighting], environment: Mapping[str, str]
) -> Identity | None:
    """One process can hold several sessions, so the variables choose among those of an ancestor."""
    of_courier = environment.get("PEERPOST_PI_SESSION", "").lower()
    of_shell = environment.get("PI_SESSION_ID", "").lower()
    for distance, pid in enumerate(origin.ancestors):
        here = [each for each in live if processes.local_pid(each.process) == pid]
        for each in here:
            if theirs(each.id) == (of_courier or of_shell):
                return Identity(each.id, distance, each.process)
        if here and not of_courier:
            # Its shell tool names another session: one that it runs without the extension.
            return Identity(here[0].id, distance, here[0].process, subagent=bool(of_shell))
    if of_courier or not of_shell:
        return None
    return Identity(of_file(environment.get("PI_SESSION_FILE", "")) or of_shell, BY_ENVIRONMENT)
