"""The person's choice of which sessions mail may wake, among those that a program keeps open."""

import os

from peerpost.core.errors import Refused
from peerpost.core.text import one_line, storable
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.sessions import callers, resolving


def choose(office: Office, address: str | None, folder: str | None, *, is_on: bool) -> None:
    callers.require_person(office, "Choosing which sessions mail may wake")
    subjects = [resolving.resolve(office, address).row.id] if address else []
    if folder is not None:
        subjects.append(path := storable(os.path.realpath(os.path.expanduser(folder))))
        if is_on and not os.path.isdir(path):
            raise Refused("bad-path", f"{one_line(folder)} is no folder. Name one that exists.")
    with office.store.transaction():
        for subject in subjects:
            (office.store.teams.add_wakeable if is_on else office.store.teams.drop_wakeable)(
                subject
            )
        listening.ring(office, *office.store.offers.busy_recipients())


def listed(office: Office) -> tuple[list[str], list[str]]:
    """The addresses of the sessions, and the folders."""
    subjects = office.store.teams.wakeable()
    sessions = [office.address(each) for each in subjects if not os.path.isabs(each)]
    return sessions, [*filter(os.path.isabs, subjects)]
