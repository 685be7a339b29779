"""Giving nicknames. The rules are in core/names.py; here they meet the store."""

from peerpost.core import limits, names
from peerpost.core.errors import Refused
from peerpost.core.names import GivenName, Holder, Outcome
from peerpost.core.records import MAILBOX, Note
from peerpost.core.text import clock_time, one_line
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Runtime
from peerpost.store.rows import NicknameRow, SessionRow

_CHOOSE = "Give it another with `peerpost name NAME` or the set_name tool."


def is_new(runtime: Runtime, session_id: str, given_name: GivenName) -> bool:
    return names.is_new(given_name, runtime.store.names.claims(session_id))


def holding(runtime: Runtime, name: str) -> NicknameRow | None:
    return runtime.store.names.nickname(name, runtime.now())


def claim(
    runtime: Runtime, session_id: str, given_name: GivenName, *, tell: bool = True
) -> Outcome:
    """Decide on a name and record the outcome. `tell` is off when the caller says it itself."""
    store, name = runtime.store, names.slug(given_name.name)
    with store.transaction():
        ever_granted, copied = store.names.history(
            name, given_name.at, session_id, given_name.source
        )
        rival = rival_for(runtime, session_id, name)
        claims = store.names.claims(session_id)
        outcome = names.decide(
            given_name,
            [each._replace(given_at=_past(runtime, each.given_at)) for each in claims],
            _as_holder(runtime, session_id, name, rival),
            ever_granted=ever_granted,
            copied=copied and given_name.source != "peerpost",
        )
        store.names.add_claim(session_id, name, given_name.at, given_name.source, outcome)
        if outcome == "granted":
            _grant(runtime, session_id, name, given_name.at, rival)
        elif tell and outcome in ("held", "unusable"):
            fault = refusal(runtime, given_name.name, outcome, rival)
            text = f"{fault.message} This session stays {runtime.address(session_id)}."
            notices.tell(runtime, session_id, Note(fault.code, text), given_name.at)
            notices.tell(runtime, session_id, Note("name", text), given_name.at, audience="person")
    return outcome


def rival_for(runtime: Runtime, session_id: str, name: str) -> SessionRow | None:
    """The other session whose present nickname or handle this is."""
    held = holding(runtime, name)
    rival = runtime.store.sessions.by_handle(name)
    if held and held.ends_at is None:
        rival = runtime.session(held.session)
    return rival if rival and rival.id != session_id else None


def _as_holder(
    runtime: Runtime, session_id: str, name: str, rival: SessionRow | None
) -> Holder | None:
    is_reserved = name == names.TERMINAL and runtime.session(session_id).client != MAILBOX
    if is_reserved or (rival and rival.handle == name):
        return Holder(0, may_be_running=True)
    held = holding(runtime, name)
    if not rival or not held:
        return None
    may_be_running = listening.state_of(runtime, rival) in ("running", "unknown")
    return Holder(_past(runtime, held.given_at), may_be_running)


def _past(runtime: Runtime, given_at: float) -> float:
    """A date in the future is from before the clock was set back: older than any new name."""
    return given_at if given_at <= runtime.now() else 0


def _grant(
    runtime: Runtime, session_id: str, name: str, at: float, rival: SessionRow | None
) -> None:
    ends_at = at + limits.RENAME_GRACE_S
    former = runtime.store.names.retire(session_id, name, ends_at)
    runtime.store.names.grant(name, session_id, at)
    address = runtime.address(session_id)
    if former and ends_at > runtime.now():
        text = f"You are now {address}. The name {former} works until {clock_time(ends_at)}."
        notices.tell(runtime, session_id, Note("renamed", text), at)
    if rival:
        text = (
            f"While this session was stopped, the name {name} was given to session {session_id}. "
            f"You are now {runtime.address(rival.id)}, and your mail stayed with you. {_CHOOSE}"
        )
        notices.tell(runtime, rival.id, Note("name-lost", text), at)


def refusal(runtime: Runtime, given: str, outcome: Outcome, rival: SessionRow | None) -> Refused:
    if outcome == "unusable":
        cause = f"'{one_line(given, 40)}' makes no nickname: it needs a Latin letter or a digit."
        return Refused("bad-name", f"{cause} {_CHOOSE}")
    holder = "is kept for the person's terminal"
    if rival:
        state = listening.state_of(runtime, rival)
        holder = f"belongs to {rival.handle} (session {rival.id}, {state})"
    return Refused("name-held", f"The name {names.slug(given)} {holder}. {_CHOOSE}")


def give(runtime: Runtime, session_id: str, given: str) -> None:
    """A name from `peerpost name` or `set_name`."""
    with runtime.store.transaction():
        # Given now, it is the latest, whatever the clock has done since the earlier ones.
        earlier = [c.given_at for c in runtime.store.names.claims(session_id)]
        held = holding(runtime, names.slug(given))
        at = max(runtime.now(), *earlier, held.given_at if held else 0)
        outcome = claim(runtime, session_id, GivenName(given, at, source="peerpost"), tell=False)
        if outcome != "granted":
            raise refusal(
                runtime, given, outcome, rival_for(runtime, session_id, names.slug(given))
            )


def succeed(runtime: Runtime, successor: SessionRow) -> None:
    """After /clear the nickname, policies and groups go with the window. Mail stays."""
    store = runtime.store
    earlier = store.sessions.previous_of_process(successor.process, successor.id)
    if not earlier or store.sessions.predecessors(successor.id):
        return
    if successor.id in store.sessions.predecessors(earlier.id):
        return
    store.sessions.set_successor(earlier.id, successor.id)
    store.names.inherit(earlier.id, successor.id)
    store.teams.inherit(earlier.id, successor.id)


def set_profile(runtime: Runtime, given: str) -> None:
    if not (name := names.slug(given)):
        raise Refused(
            "bad-name",
            f"'{one_line(given, 40)}' makes no profile name. Use Latin letters or digits.",
        )
    with runtime.store.transaction():
        runtime.profiles()
        runtime.store.sessions.set_profile(name)
