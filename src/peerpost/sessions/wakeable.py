"""The person's choice of which sessions mail may wake, among those that a program keeps open."""

import os

from peerpost.core.errors import Refused
from peerpost.core.text import one_line, storable
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, resolving


def choose(runtime: Runtime, address: str | None, folder: str | None, *, is_on: bool) -> None:
    callers.require_person(runtime, "Choosing which sessions mail may wake")
    subjects = [resolving.resolve(runtime, address).row.id] if address else []
    if folder is not None:
        subjects.append(path := storable(os.path.realpath(os.path.expanduser(folder))))
        if is_on and not os.path.isdir(path):
            raise Refused("bad-path", f"{one_line(folder)} is no folder. Name one that exists.")
    with runtime.store.transaction():
        for subject in subjects:
            (runtime.store.teams.add_wakeable if is_on else runtime.store.teams.drop_wakeable)(
                subject
            )
        listening.ring(runtime, *runtime.store.offers.busy_recipients())


def listed(runtime: Runtime) -> tuple[list[str], list[str]]:
    """The addresses of the sessions, and the folders."""
    subjects = runtime.store.teams.wakeable()
    sessions = [runtime.address(each) for each in subjects if not os.path.isabs(each)]
    return sessions, [*filter(os.path.isabs, subjects)]
