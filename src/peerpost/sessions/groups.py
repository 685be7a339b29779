"""`+repo`, and the groups that people name."""

from peerpost.core import addresses, names
from peerpost.core.errors import Refused
from peerpost.core.records import MAILBOX, Group
from peerpost.core.text import one_line, some
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence, resolving, roster
from peerpost.store.rows import SessionRow

_REPO = "repo"


def expand(runtime: Runtime, snapshot: Snapshot, sender: str, address: str) -> list[Target]:
    """The members at this moment, without the sender."""
    name = address.removeprefix("+")
    if name == _REPO:
        folder = runtime.session(sender).cwd or "."
        sessions = roster.who(runtime, snapshot, sender, repo=folder).sessions
        members = [runtime.session(each.id) for each in sessions if each.client != MAILBOX]
    else:
        snapshot = presence.catch_up(runtime, snapshot)  # a member may have been cleared
        members = [presence.row_of(runtime, snapshot, row.id) for row in _members(runtime, name)]
    if not (others := [Target(row, in_group=True) for row in members if row.id != sender]):
        raise Refused(
            "empty-group", f"Nobody else is in +{name}. `peerpost who` lists the sessions."
        )
    return others


def _members(runtime: Runtime, name: str) -> list[SessionRow]:
    if members := runtime.store.teams.group_members(name):
        return members
    known = some([f"+{each}" for each in (_REPO, *runtime.store.teams.group_names())], 10)
    raise Refused(
        "unknown-address",
        f"There is no group +{one_line(name, 80)}, only {known}. "
        "Make one with `peerpost group add NAME ADDRESS`.",
    )


def listed(
    runtime: Runtime, snapshot: Snapshot, you: str | None, name: str | None = None
) -> list[Group]:
    describe = roster.Describer(runtime, snapshot, you)
    wanted = [name.removeprefix("+")] if name else runtime.store.teams.group_names()
    return [Group(f"+{each}", [*map(describe.row, _members(runtime, each))]) for each in wanted]


def add(runtime: Runtime, snapshot: Snapshot, given: str, members: str) -> None:
    name = given.removeprefix("+")
    if name == _REPO or not name or names.slug(name) != name:
        raise Refused(
            "bad-name",
            f"'{one_line(given, 40)}' cannot name a group. Use lowercase letters, digits and "
            f"hyphens, and not {_REPO}, which is built in.",
        )
    targets = [
        resolving.local(runtime, snapshot, address, "A group")
        for address in addresses.split(members)
    ]
    with runtime.store.transaction():
        for target in targets:
            runtime.store.teams.join_group(name, target.row.id)
        addresses.check_recipient_count(len(_members(runtime, name)))


def remove(runtime: Runtime, snapshot: Snapshot, given: str, members: str | None) -> None:
    """With no members named, the whole group goes."""
    name = given.removeprefix("+")
    present = {row.id for row in _members(runtime, name)}
    leaving = (
        [resolving.local(runtime, snapshot, a, "A group").row.id for a in addresses.split(members)]
        if members
        else present
    )
    if strangers := [runtime.address(id_) for id_ in leaving if id_ not in present]:
        raise Refused("not-a-member", f"{some(strangers)} is not in +{name}. See `peerpost group`.")
    with runtime.store.transaction():
        for session_id in leaving:
            runtime.store.teams.leave_group(name, session_id)
