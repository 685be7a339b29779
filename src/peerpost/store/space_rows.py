"""The shapes of the rows in the tables of Spaces, with fields in the order of their table."""

from typing import Any, Literal, NamedTuple

from peerpost.core.states import State


class Hub(NamedTuple):
    id: int
    addresses: str
    pin: str | None
    token: str | None
    generation: int
    trouble: str | None
    mark: str | None
    route: str | None


class Space(NamedTuple):
    name: str
    hub: int
    is_home: bool
    registered_name: str | None
    revision: str | None
    trouble: str | None
    must_explain_sharing: bool
    contact: str | None


class Peer(NamedTuple):
    did: str
    space: str | None
    name: str | None
    is_vouched_for: bool
    hub: int | None
    reply_pass: str | None
    seq: int
    round: int
    holdup: str | None


class RemoteSession(NamedTuple):
    session: str
    peer: str
    nickname: str | None
    handle: str | None
    heard_at: float
    details: str
    called: str


class Outgoing(NamedTuple):
    delivery: int
    peer: str
    session: str
    hub: int
    kind: Literal["letter", "reply"]
    seq: int
    phase: Literal["unposted", "posted", "taken", "done"]
    version: int
    serial: int


class Arrived(NamedTuple):
    peer: str
    message: str
    session: str
    seq: int
    hub: int
    delivery: int | None
    serial: int
    state: State
    evidence: Any
    reason: str | None
    adopted_by: str | None
    remark: str | None
    is_reported: bool


class LinkRow(NamedTuple):
    id: int | None
    process: str | None
    started_at: float | None
    mail_port: int | None
    survey_port: int | None
    is_foreground: bool
    is_caught_up: bool
    must_end: bool
