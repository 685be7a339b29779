"""Who is there, and what they are called."""

from typing import NamedTuple

from peerpost.actions.calls import Call
from peerpost.clients.protocol import Depth
from peerpost.core.records import Roster, Session, SpaceListing, Task, Turn
from peerpost.delivery import task_list
from peerpost.runtime import link_process
from peerpost.sessions import callers, naming, presence, resolving, roster


class Shown(NamedTuple):
    session: Session
    turns: list[Turn]  # tool calls too
    turns_left_out: str | None  # why
    tasks: list[Task]  # the unfinished ones that it has been given


def who(
    call: Call, *, everyone: bool, repo: str | None, space: str | None, with_sizes: bool = True
) -> Roster:
    if space is None:
        return roster.who(
            call.runtime, call.look, call.you, everyone=everyone, repo=repo, with_sizes=with_sizes
        )
    from peerpost.spaces import directory

    found = directory.who(call.runtime, call.snapshot, call.you, space, everyone=everyone)
    return found._replace(sessions=[s for s in found.sessions if repo in (None, s.repo, s.cwd)])


def in_home_space(call: Call) -> SpaceListing | None:
    return roster.in_home_space(call.runtime)


def whoami(call: Call) -> Session:
    return _with_remote_address(call, call.caller.id)


def _with_remote_address(call: Call, session_id: str) -> Session:
    describe = call.describer()
    session = describe.with_size(describe(session_id))
    if call.runtime.store.spaces.link() is None:
        return session._replace(remote_why=link_process.NOT_JOINED)
    return call.runtime.spaces.introduce(session)


def show(call: Call, address: str, turns: int) -> Shown:
    from peerpost.sessions import showing

    runtime = call.runtime
    row = resolving.anywhere(runtime, call.snapshot, address, "look").row
    said, why = showing.last_turns(runtime, None if call.is_by_person else call.caller, row, turns)
    describe = call.describer()
    given = [
        task._replace(sender=describe(task.sender.id), to=describe(row.id))
        for task in task_list.of(runtime, call.snapshot, None if call.is_by_person else row.id)
        if task.to.id == row.id and (why is None or task.sender.id == call.you)
    ]
    return Shown(describe.with_size(describe.row(row)), said, why, given)


def name(call: Call, nickname: str, address: str | None = None) -> Session:
    """Give a nickname to the session at the address, or to the caller."""
    runtime = call.runtime
    if not call.is_by_person:
        callers.refuse_subagent(call.caller)
    snapshot = call.look = presence.scan(runtime, Depth.RECORDS)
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
    known += [each.address for each in roster.on_other_machines(runtime)]
    return [*known, "+repo", *(f"+{each}" for each in runtime.store.teams.group_names())]
