"""`+repo`, and the groups that people name."""

from peerpost.clients.protocol import Depth
from peerpost.core import addresses, names
from peerpost.core.errors import Refused
from peerpost.core.records import MAILBOX, Group
from peerpost.core.text import one_line, some
from peerpost.runtime.context import Office
from peerpost.sessions import presence, resolving, roster
from peerpost.sessions.resolving import Target
from peerpost.store.rows import SessionRow

_REPO = "repo"


def expand(office: Office, sender: str, address: str) -> list[Target]:
    """The members at this moment, without the sender."""
    name = address.removeprefix("+")
    if name == _REPO:
        folder = office.session(sender).cwd or "."
        sessions = roster.who(office, sender, repo=folder).sessions
        members = [office.session(each.id) for each in sessions if each.client != MAILBOX]
    else:
        presence.deepen(office, Depth.LIVE)
        members = _members(office, name)
    if not (others := [Target(row, in_group=True) for row in members if row.id != sender]):
        raise Refused(
            "empty-group", f"Nobody else is in +{name}. `peerpost who` lists the sessions."
        )
    return others


def _members(office: Office, name: str) -> list[SessionRow]:
    if members := office.store.teams.group_members(name):
        return members
    known = some([f"+{each}" for each in (_REPO, *office.store.teams.group_names())], 10)
    raise Refused(
        "unknown-address",
        f"There is no group +{one_line(name, 80)}, only {known}. "
        "Make one with `peerpost group add NAME ADDRESS`.",
    )


def listed(office: Office, you: str | None, name: str | None = None) -> list[Group]:
    describe = roster.Describer(office, you)
    wanted = [name.removeprefix("+")] if name else office.store.teams.group_names()
    return [Group(f"+{each}", [*map(describe.row, _members(office, each))]) for each in wanted]


def add(office: Office, given: str, members: str) -> None:
    name = given.removeprefix("+")
    if name == _REPO or not name or names.slug(name) != name:
        raise Refused(
            "bad-name",
            f"'{one_line(given, 40)}' cannot name a group. Use lowercase letters, digits and "
            f"hyphens, and not {_REPO}, which is built in.",
        )
    targets = [resolving.resolve(office, address) for address in addresses.split(members)]
    with office.store.transaction():
        for target in targets:
            office.store.teams.join_group(name, target.row.id)
        addresses.check_recipient_count(len(_members(office, name)))


def remove(office: Office, given: str, members: str | None) -> None:
    """With no members named, the whole group goes."""
    name = given.removeprefix("+")
    present = {row.id for row in _members(office, name)}
    leaving = (
        [resolving.resolve(office, a).row.id for a in addresses.split(members)]
        if members
        else present
    )
    if strangers := [office.address(id_) for id_ in leaving if id_ not in present]:
        raise Refused("not-a-member", f"{some(strangers)} is not in +{name}. See `peerpost group`.")
    with office.store.transaction():
        for session_id in leaving:
            office.store.teams.leave_group(name, session_id)
