"""The values that peerpost hands out. Their fields are its JSON fields.

They are named tuples because importing dataclasses would slow every session's start.
"""

import time
from typing import Any, Literal, NamedTuple

from peerpost.core import limits
from peerpost.core.states import ON_ITS_WAY
from peerpost.core.tasks import Outcome

MAILBOX = "mailbox"
REMOTE = "remote"
Reach = Literal["wake", "next-turn", "on-resume", "none"]


class Session(NamedTuple):
    id: str
    handle: str
    nickname: str | None
    display_name: str | None
    title: str | None
    client: str
    surface: str | None
    cwd: str | None
    repo: str | None
    worktree: str | None
    branch: str | None
    primary_checkout: bool
    state: str
    activity: str | None
    reach: str
    why: str | None
    you: bool
    active_at: float
    processes: int
    waits_for: tuple[str, ...]
    remarks: tuple[str, ...]
    continued_as: str | None = None  # its client's present id for it, where that is another
    did: str | None = None  # these four are for Spaces
    remote_address: str | None = None
    remote_why: str | None = None
    age_s: float | None = None
    context_tokens: int | None = None  # the size of its last request
    started_by: str | None = None  # for a worker, the address of whoever started it

    @property
    def address(self) -> str:
        return self.nickname or self.handle


class Problem(NamedTuple):
    source: str
    message: str


class Roster(NamedTuple):
    sessions: list[Session]
    problems: list[Problem]


class SpaceListing(NamedTuple):
    """The other machines' running sessions in the home Space, as its hub last listed them."""

    space: str
    sessions: list[Session]
    age_s: float | None  # None before the first fetch
    has_more: bool
    is_due: bool  # to be fetched again, if someone looks


class Note(NamedTuple):
    code: str
    text: str


class Event(NamedTuple):
    at: float
    state: str
    detail: str | None


class Delivery(NamedTuple):
    to: Session
    state: str
    evidence: str | None
    notes: list[Note]
    events: list[Event]
    task: str | None = None  # its state, if it is an ask


class Message(NamedTuple):
    id: str
    sender: Session
    body: str
    sent_at: float
    reply_to: str | None
    asks: bool
    outcome: Outcome | None = None


class Receipt(NamedTuple):
    id: str
    deliveries: list[Delivery]
    sent_at: float
    reply_to: str | None
    sender: Session
    body: str | None = None
    replies: tuple[Message, ...] = ()
    not_replies: tuple[Message, ...] = ()  # the last text of turns that ended with no answer

    @property
    def is_on_its_way(self) -> bool:
        return any(delivery.state in ON_ITS_WAY for delivery in self.deliveries)


class Task(NamedTuple):
    id: str
    sender: Session
    to: Session
    summary: str
    state: str
    stalled: str | None
    progress: str | None
    sent_at: float


class Inbox(NamedTuple):
    messages: list[Message]
    more: bool
    notices: list[Note]


class Group(NamedTuple):
    name: str
    members: list[Session]


class Policy(NamedTuple):
    session: str  # an address, or * for all
    sender: str
    rule: str


class Turn(NamedTuple):
    at: float | None
    role: str
    text: str


class LogEntry(NamedTuple):
    seq: int
    at: float
    id: str
    sender: str
    to: str
    state: str
    detail: str | None
    preview: str | None = None  # how its text begins, for a caller who may read that


def as_json(value: Any) -> Any:
    """Records as plain data: `sender` is spelled `from`, and times are ISO 8601 in UTC."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {
            "from" if key == "sender" else key: _field_as_json(key, item)
            for key, item in value.items()
        }
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


def _field_as_json(key: str, item: Any) -> Any:
    if item is None or isinstance(item, str | bool):
        return item
    if key == "at" or key.endswith("_at"):
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(item)) + f".{int(item % 1 * 1e3):03}Z"
    return as_json(item)


def is_remote(session_id: str) -> bool:
    return session_id.startswith("did:")


class Draft(NamedTuple):
    to: str | None  # None: whoever wrote `reply_to`
    text: str
    reply_to: str | None = None
    asks: bool = False
    wake: bool | None = None  # None: wake those who are named, but not members of groups
    key: str | None = None
    expires_s: float = limits.QUEUE_S
    if_stopped: str | None = None
    outcome: Outcome | None = None
