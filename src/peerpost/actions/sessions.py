"""Who is there, and what they are called."""

from typing import NamedTuple

from peerpost.actions.calls import Call
from peerpost.clients.protocol import Depth
from peerpost.core.records import Roster, Session, Turn
from peerpost.runtime import link_process
from peerpost.sessions import callers, naming, presence, resolving, roster


class Shown(NamedTuple):
    session: Session
    turns: list[Turn]
    turns_left_out: str | None  # why


def who(call: Call, *, everyone: bool, repo: str | None, space: str | None) -> Roster:
    if space is None:
        return roster.who(call.runtime, call.snapshot, call.you, everyone=everyone, repo=repo)
    from peerpost.spaces import directory

    found = directory.who(call.runtime, call.snapshot, call.you, space, everyone=everyone)
    return found._replace(sessions=[s for s in found.sessions if repo in (None, s.repo, s.cwd)])


def whoami(call: Call) -> Session:
    return _with_remote_address(call, call.caller.id)


def _with_remote_address(call: Call, session_id: str) -> Session:
    session = call.describer()(session_id)
    if call.runtime.store.spaces.link() is None:
        return session._replace(remote_why=link_process.NOT_JOINED)
    return call.runtime.spaces.introduce(session)


def show(call: Call, address: str, turns: int) -> Shown:
    from peerpost.sessions import showing

    runtime = call.runtime
    row = resolving.anywhere(runtime, call.snapshot, address, "look").row
    if call.is_by_person:
        return Shown(call.describer().row(row), roster.last_turns(runtime, row, turns), None)
    return Shown(call.describer().row(row), *showing.last_turns(runtime, call.caller, row, turns))


def name(call: Call, nickname: str, address: str | None = None) -> Session:
    """Give a nickname to the session at the address, or to the caller."""
    runtime = call.runtime
    if not call.is_by_person:
        callers.refuse_subagent(call.caller)
    snapshot = presence.scan(runtime, Depth.RECORDS)
    session_id = resolving.resolve(runtime, snapshot, address).row.id if address else call.caller.id
    naming.give(runtime, session_id, nickname)
    return _with_remote_address(call, session_id)


def profile(call: Call, new_name: str | None = None) -> str:
    if new_name is not None:
        callers.require_person(call.runtime, "Renaming the profile")
        naming.set_profile(call.runtime, new_name)
        link_process.ring_link(call.runtime, to_survey=True)  # an idle link has ended
    return call.runtime.profiles()[0]


def profile_did(call: Call) -> str:
    from peerpost.spaces import keys

    return keys.of(call.runtime).did


def forget(call: Call, address: str) -> Session:
    callers.require_person(call.runtime, "Forgetting a session")
    row = resolving.resolve(call.runtime, call.snapshot, address).row
    presence.forget(call.runtime, row)
    return call.describer()(row.id)


def addresses(call: Call) -> list[str]:
    """Those of the running sessions and of the groups, for a shell to complete."""
    runtime = call.runtime
    presence.scan(runtime)
    known = [runtime.address(row.id) for row in runtime.store.sessions.unstopped()]
    return [*known, "+repo", *(f"+{each}" for each in runtime.store.teams.group_names())]
