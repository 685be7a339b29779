"""What a search is asked, and what it answers. The fields of the answer are its JSON fields."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from peerpost.core.records import Problem, Session

Role = Literal[
    "user",
    "assistant",
    "thinking",
    "tool-call",
    "tool-result",
    "peer",
    "context",  # what hooks and the client put into the conversation
    "unparsed",  # a damaged row, or one of an unknown kind
]


class Query(NamedTuple):
    text: str
    session: str | None = None  # an address
    repo: str | None = None  # a path
    client: str | None = None
    since: float | None = None
    page: int = 1
    limit: int = 20


class MentionedDelivery(NamedTuple):
    """One delivery of a message, as its receipt has it."""

    to: str  # an address
    state: str
    evidence: str | None


class Mention(NamedTuple):
    id: str
    deliveries: list[MentionedDelivery]


class Hit(NamedTuple):
    session: Session
    at: float
    role: Role
    text: str  # an excerpt
    match: tuple[int, int]  # the characters of `text` that matched
    subagent: bool
    message: Mention | None  # the peerpost message that the match lies in, or names


class Coverage(NamedTuple):
    transcripts: int = 0  # searched to their end
    sessions: int = 0  # that those belong to
    pending: int = 0  # files that are not yet indexed to their end
    excluded: int = 0  # sessions that the settings keep from this search
    withheld: int = 0  # held or refused messages whose text was left out
    sends_withheld: bool = False  # whether calls that send mail were, as some mail is refused
    unreadable: tuple[Problem, ...] = ()
    excluded_by: Mapping[str, int] = {}  # `excluded`, by the name of the setting


class Results(NamedTuple):
    hits: list[Hit]
    coverage: Coverage
    page: int
    more: bool
