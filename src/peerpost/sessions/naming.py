"""Giving nicknames. The rules are in core/names.py; here they meet the store."""

from peerpost.core import limits, names
from peerpost.core.errors import Refused
from peerpost.core.names import Giving, Holder, Outcome
from peerpost.core.records import MAILBOX, Note
from peerpost.core.text import clock_time, one_line
from peerpost.runtime import listening, notices
from peerpost.runtime.context import Office
from peerpost.store.rows import NicknameRow, SessionRow

_CHOOSE = "Give it another with `peerpost name NAME` or the set_name tool."


def is_new(office: Office, session_id: str, giving: Giving) -> bool:
    return names.is_new(giving, office.store.names.claims(session_id))


def holding(office: Office, name: str) -> NicknameRow | None:
    return office.store.names.nickname(name, office.now())


def claim(office: Office, session_id: str, giving: Giving, *, tell: bool = True) -> Outcome:
    """Decide a giving and record the outcome. `tell` is off when the caller says it itself."""
    store, name = office.store, names.slug(giving.name)
    with store.transaction():
        ever_granted, copied = store.names.history(name, giving.at, session_id, giving.source)
        rival = rival_for(office, session_id, name)
        claims = store.names.claims(session_id)
        outcome = names.decide(
            giving,
            [each._replace(given_at=_past(office, each.given_at)) for each in claims],
            _as_holder(office, session_id, name, rival),
            ever_granted=ever_granted,
            copied=copied and giving.source != "peerpost",
        )
        store.names.add_claim(session_id, name, giving.at, giving.source, outcome)
        if outcome == "granted":
            _grant(office, session_id, name, giving.at, rival)
        elif tell and outcome in ("held", "unusable"):
            fault = refusal(office, giving.name, outcome, rival)
            text = f"{fault.message} This session stays {office.address(session_id)}."
            notices.tell(office, session_id, Note(fault.code, text), giving.at)
            notices.tell(office, session_id, Note("name", text), giving.at, audience="person")
    return outcome


def rival_for(office: Office, session_id: str, name: str) -> SessionRow | None:
    """The other session whose present nickname or handle this is."""
    held = holding(office, name)
    rival = office.store.sessions.by_handle(name)
    if held and held.ends_at is None:
        rival = office.session(held.session)
    return rival if rival and rival.id != session_id else None


def _as_holder(
    office: Office, session_id: str, name: str, rival: SessionRow | None
) -> Holder | None:
    is_reserved = name == names.TERMINAL and office.session(session_id).client != MAILBOX
    if is_reserved or (rival and rival.handle == name):
        return Holder(0, may_be_running=True)
    held = holding(office, name)
    if not rival or not held:
        return None
    may_be_running = listening.state_of(office, rival) in ("running", "unknown")
    return Holder(_past(office, held.given_at), may_be_running)


def _past(office: Office, given_at: float) -> float:
    """A date in the future is from before the clock was set back: older than any new giving."""
    return given_at if given_at <= office.now() else 0


def _grant(office: Office, session_id: str, name: str, at: float, rival: SessionRow | None) -> None:
    ends_at = at + limits.RENAME_GRACE_S
    former = office.store.names.retire(session_id, name, ends_at)
    office.store.names.grant(name, session_id, at)
    address = office.address(session_id)
    if former and ends_at > office.now():
        text = f"You are now {address}. The name {former} works until {clock_time(ends_at)}."
        notices.tell(office, session_id, Note("renamed", text), at)
    if rival:
        text = (
            f"While this session was stopped, the name {name} was given to session {session_id}. "
            f"You are now {office.address(rival.id)}, and your mail stayed with you. {_CHOOSE}"
        )
        notices.tell(office, rival.id, Note("name-lost", text), at)


def refusal(office: Office, given: str, outcome: Outcome, rival: SessionRow | None) -> Refused:
    if outcome == "unusable":
        cause = f"'{one_line(given, 40)}' makes no nickname: it needs a Latin letter or a digit."
        return Refused("bad-name", f"{cause} {_CHOOSE}")
    holder = "is kept for the person's terminal"
    if rival:
        state = listening.state_of(office, rival)
        holder = f"belongs to {rival.handle} (session {rival.id}, {state})"
    return Refused("name-held", f"The name {names.slug(given)} {holder}. {_CHOOSE}")


def give(office: Office, session_id: str, given: str) -> None:
    """A name from `peerpost name` or `set_name`. The caller has scanned."""
    with office.store.transaction():
        # Given now, it is the latest, whatever the clock has done since the earlier ones.
        earlier = [c.given_at for c in office.store.names.claims(session_id)]
        held = holding(office, names.slug(given))
        at = max(office.now(), *earlier, held.given_at if held else 0)
        outcome = claim(office, session_id, Giving(given, at, source="peerpost"), tell=False)
        if outcome != "granted":
            raise refusal(office, given, outcome, rival_for(office, session_id, names.slug(given)))


def succeed(office: Office, successor: SessionRow) -> None:
    """After /clear the nickname, policies and groups go with the window. Mail stays."""
    store = office.store
    earlier = store.sessions.previous_of_process(successor.process, successor.id)
    if not earlier or store.sessions.predecessors(successor.id):
        return
    if successor.id in store.sessions.predecessors(earlier.id):
        return
    store.sessions.set_successor(earlier.id, successor.id)
    store.names.inherit(earlier.id, successor.id)
    store.teams.inherit(earlier.id, successor.id)


def set_profile(office: Office, given: str) -> None:
    if not (name := names.slug(given)):
        raise Refused(
            "bad-name",
            f"'{one_line(given, 40)}' makes no profile name. Use Latin letters or digits.",
        )
    with office.store.transaction():
        office.profiles()
        office.store.sessions.set_profile(name)
