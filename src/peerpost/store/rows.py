"""The shapes of rows, with fields in the order of their table or view."""

import json
from typing import NamedTuple

from peerpost.core import offers, tasks, workers
from peerpost.core.policy import Mode
from peerpost.core.records import Note
from peerpost.core.states import State


class SessionRow(NamedTuple):
    id: str
    client: str
    handle: str
    state: str
    state_since: float
    active_at: float
    archived: bool
    root: str | None
    cwd: str | None
    surface: str | None
    transcript: str | None
    display_name: str | None
    title: str | None
    process: str | None
    mode: Mode | None
    mode_process: str | None
    successor: str | None
    turn_hops: int | None
    turn_ended_at: float | None
    turn_failed_at: float | None
    rung_at: float | None
    bookmark: str | None
    conversation: str | None
    client_id: str | None
    forgotten_at: float | None
    guided_process: str | None
    client_mode: str | None
    resume_flags: str | None
    ending: workers.Ending | None
    prompted_at: float | None
    started_by: str | None
    nickname: str | None

    @property
    def present_id(self) -> str:
        """The id under which its client knows it now."""
        return self.client_id or self.id


class NicknameRow(NamedTuple):
    name: str
    session: str
    given_at: float
    ends_at: float | None


class MessageRow(NamedTuple):
    seq: int
    id: str
    sender: str
    sender_mode: Mode
    sent_at: float
    reply_to: str | None
    asks: bool
    hops: int
    key: str | None
    addressed: str
    body: str


class Mail(NamedTuple):
    """A delivery with the facts of its message, but not the body."""

    id: int
    message: int
    recipient: str
    state: State
    evidence: str | None
    reason: str | None
    wakes: bool
    looped: bool
    approved: bool
    awaited: bool
    changed_at: float
    expires_at: float
    notes: str
    is_open: bool
    ended_unseen: bool
    outcome: tasks.Outcome | None
    message_id: str
    sender: str
    sender_mode: Mode
    sent_at: float
    reply_to: str | None
    asks: bool
    hops: int
    task: tasks.State | None

    @property
    def stored_notes(self) -> list[Note]:
        return [Note(*note) for note in json.loads(self.notes)]


class Offer(NamedTuple):
    token: str
    delivery: int | None  # None for a notice
    session: str
    route: str
    process: str | None
    start: int
    stop: int
    is_last: bool
    digest: str
    status: offers.Status
    fragile: bool
    offered_at: float
    cut_by: str | None = None
    cut_at: float | None = None
    reminded: bool = False
    notice: int | None = None
    rested_s: float = 0
    looked_at: float | None = None
    may_be_refused: bool = False
    began_turn: bool = False
    has_guide: bool = False


class Notice(NamedTuple):
    seq: int
    code: str
    text: str
    wakes: bool
    hops: int | None


class Listener(NamedTuple):
    seq: int
    session: str
    role: str
    port: int
    process: str
    client_process: str | None
    question: str | None
    program: str | None


class WakeAttempt(NamedTuple):
    session: str
    process: str | None
    since: float
    failure: str | None


class OpenTurn(NamedTuple):
    """An ask, or other mail that began a turn, which a session has seen in a turn not yet over."""

    delivery: int
    session: str
    process: str | None
    since: float
    reminded: bool
    began_turn: bool


class TaskRow(NamedTuple):
    delivery: int
    asker: str
    state: tasks.State
    progress: str | None
    progress_at: float | None
    nudged_at: float | None
    stall: str | None
    stalled_at: float | None
    is_told: bool
    remote_stall: tasks.Cause | None
    news: str | None
    notice: int | None
    wakes: bool


class WatchRow(NamedTuple):
    watcher: str
    session: str
    event: str
    condition: str
    since: float


class LaunchRow(NamedTuple):
    key: str
    session: str | None
    client: str
    name: str | None = None
    folder: str | None = None
    model: str | None = None
    mode: str | None = None
    acts_unasked: bool = False
    starter: str | None = None
    depth: int = 0
    account_variables: str | None = None
    is_counted: bool = False
    ordered_at: float = 0
    state: workers.Launch = "starting"
    why: str | None = None
    changed_at: float = 0
    launched_at: float = 0
    process: str | None = None
    awaited_until: float = 0
    resumes: int = 0
