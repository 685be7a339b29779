"""The seam between peerpost and a client. A client reports facts; peerpost decides.

A client is its `Traits` and a few parts: `Discovery`, `Routes`, `Hooks` and `Proof` below,
`passages.Transcripts` and `kit.installer.Installer`, and perhaps `Sources`, `Native`, `App` and
`launcher.Launcher`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple, Protocol

from peerpost.core import offers
from peerpost.core.envelope import utf8_size
from peerpost.core.limits import TOOL_RESULT_BYTES
from peerpost.core.names import GivenName
from peerpost.core.policy import Mode
from peerpost.core.records import Problem
from peerpost.host.life import Life


class Surroundings(Protocol):
    """What peerpost lends a client."""

    home: str
    environment: Mapping[str, str]
    state_folder: str
    life: Life

    def extra_roots(self) -> list[str]:
        """Config roots from the settings, and those where sessions have been seen."""

    def memos(self, kind: str) -> Mapping[str, str]:
        """What earlier surveys asked to have remembered."""

    def memo(self, kind: str, key: str) -> str | None: ...


class Part(Protocol):
    """A piece of a client. One is made for each thread that needs it."""

    surroundings: Surroundings

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings


# Discovering


class Depth(IntEnum):
    LIVE = 2  # running sessions; a send pays for this, so it must not grow with history
    RECORDS = 3  # also all that could name, archive or keep alive a session that seems stopped
    EVERYTHING = 4  # also every stopped session on disk


WHOLE = ""  # the source that stands for all of a client's records
# By source, a number that changes with it, alike in every process. None: it must be read again.
Stamps = Mapping[str, int | None]


class Sighting(NamedTuple):
    """What one of the client's records says of a session. None means that it does not say."""

    id: str  # lowercase
    state: Literal["running", "stopped", "unknown"]
    root: str | None = None
    cwd: str | None = None
    surface: str | None = None
    transcript: str | None = None  # a path, or the client's name for a place in a database
    display_name: str | None = None
    name_is_generated: bool = False
    former_generated_names: Sequence[str] = ()
    title: str | None = None
    archived: bool | None = None
    active_at: float | None = None
    activity: str | None = None
    activity_since: float | None = None
    process: str | None = None  # the key of the process that has it open
    given_names: Sequence[GivenName] = ()
    aliases: Sequence[str] = ()
    after_clear: bool = False  # it continues the window of this process's previous session
    detail: Any = None  # the client's own
    client_id: str | None = None  # set by peerpost, once `id` has become the conversation's
    sources: tuple[str, ...] = (WHOLE,)  # what `survey_some` needs to sight it again


class Survey:
    def __init__(self) -> None:
        self.sightings: list[Sighting] = []
        # (earlier id, later id): one conversation went on under another id. A fork is no such pair.
        self.continuations: list[tuple[str, str]] = []
        self.problems: list[Problem] = []
        # Live processes whose record is unreadable: their sessions become `unknown`.
        self.doubtful_pids: set[int] = set()
        # (kind, key, value), stored in one transaction with the sightings.
        self.memos: list[tuple[str, str, str]] = []
        # False if a session may yet appear, or be named, with no change in any stamp.
        self.is_settled = True

    @property
    def is_conclusive(self) -> bool:
        return self.is_settled and not (self.problems or self.doubtful_pids)


class StoppedSession(NamedTuple):
    """A stopped session, as its client needs it named to open it again."""

    id: str
    root: str | None
    cwd: str | None
    transcript: str


class Command(NamedTuple):
    """A run of a client's program."""

    arguments: list[str]
    folder: str | None = None
    variables: Mapping[str, str] = {}

    def line(self) -> str:
        """Spell it for a person to paste into a shell."""
        from peerpost.host import shell

        return shell.line(*self)


class Origin(NamedTuple):
    """Where a command or a tool call comes from."""

    ancestors: list[int]  # nearest first
    meta: Mapping[str, Any]  # an MCP call's `_meta`; empty for a command


class Identity(NamedTuple):
    session_id: str
    distance: int  # the client's place among the ancestors; the nearest client wins
    process: str | None = None
    subagent: bool = False


BY_ENVIRONMENT = 1000  # the distance of an identity that only a variable vouches for


class Discovery(Part, Protocol):
    """Finds sessions. Callers survey and identify through `Client`, which may spare loading it."""

    def survey(self, depth: Depth) -> Survey:
        """Sight the sessions. Stopped ones that are unchanged since their memo may be left out."""

    def survey_some(self, sources: Collection[str]) -> Survey:
        """Sight the sessions of these sources. Change no file, since the result may be dropped.

        Only a client that has `Sources` needs it.
        """
        raise NotImplementedError

    def named_by(self, origin: Origin) -> str | None:
        """Give the id that a call names, where one process holds many sessions.

        `identify` is then given that one, and none of the others of its process.
        """
        return None

    def pulse(self, sighting: Sighting) -> object:
        """Give a cheap value that changes when a survey would say more of this running session.

        Every idle courier asks for it every few seconds, and surveys only when it has changed.
        """

    def locate(self, session_id: str, root: str | None, transcript: str | None) -> str | None:
        """Find the transcript as it is now. None if there is none to resume."""

    def resume_command(self, saved: StoppedSession) -> Command:
        """Give the command that opens a stopped session as it was, from any folder."""

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        """Find the session that a call comes from. `live` has all that run in its ancestors."""


# Reaching a session


class Route(NamedTuple):
    """A way in. One with no room only rings, and the hook that follows carries the mail."""

    name: str
    room: int = 0
    size: Callable[[str], int] = utf8_size
    ring_again_s: float = 10
    reaches_person: bool = False  # the hook that follows it can show the person a line
    is_screened: bool = False  # the client's own inbound rule can drop it without a trace
    fragile: bool = False  # an early Esc takes its text out of the conversation, with no trace


class Access(NamedTuple):
    """How a running session can be reached now."""

    reach: Literal["wake", "next-turn", "none"]
    why: str | None = None
    routes: Sequence[Route] = ()  # the ways to wake it, best first
    mode: Mode = "asks"
    rule: Literal["accept", "hold", "refuse", "unknown"] = "accept"  # the client's own setting
    rule_why: str | None = None
    courier_is_due: bool = False  # it has peerpost, and its courier comes with its first turn
    opened_at: float = 0  # where one process can close a session and open it again
    routes_if_allowed: Sequence[Route] = ()  # for a session that a program keeps open
    fault: str | None = None  # what the client itself knows to be wrong
    needs_courier: bool = True  # false where its hooks are commands
    remedy: str = "restart the session and resume it"  # for a courier or a wake that has failed


TOOL_RESULT = Route("inbox", TOOL_RESULT_BYTES)


class Routes(Part, Protocol):
    """Knows the ways into a running session from outside."""

    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        """Tell how the session can be reached now."""

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        """Hand over the text, or ring. Raises OSError if it surely did not arrive.

        A client whose `access` never names a route leaves this out.
        """
        raise OSError("its client cannot be woken")


# Answering hooks


class NativeSend(NamedTuple):
    """A call of the client's own messaging tool."""

    to: str
    text: str
    is_ours: bool  # the address is one that only peerpost can serve
    is_local: bool = False  # the client has a teammate or subagent of this name


class Hook(NamedTuple):
    """`step` follows a round of tools, `tool` precedes one, and `bell` answers a ring.

    `knock` is a prompt of ours whose only purpose is to show the person a notice.

    A turn ends with `stop`, or with `error` when the model failed.
    """

    kind: Literal[
        "start", "prompt", "tool", "step", "stop", "error", "bell", "knock", "end", "other"
    ]
    session_id: str
    route: Route | None = None  # None where this event cannot carry text to the model
    subagent: bool = False
    mode: Mode | None = None
    client_mode: str | None = None  # the same in the client's own words, for its launcher
    resume_flags: Sequence[str] | None = None  # of its command line, which a resume must repeat
    ending: Literal["quit", "cut-off", "unclear"] = "unclear"  # of an `end`; see core/workers.py
    last_chance: bool = False  # no other event can carry quiet mail, so this `stop` does
    is_read_at_once: bool = False  # what a `start` is answered may be read before any other hook
    prompt: str = ""  # where it may be an offer of ours that is coming in
    by_person: bool = False
    worked: bool = False  # tools other than peerpost's and tool look-ups ran
    can_show: bool = True  # the person sees what it is answered for them
    is_for_parent_only: bool = False  # the tool would read its session's mail, or rename it
    lists_sessions: bool = False
    will_edit: str | None = None
    edited: Sequence[str] = ()
    native_send: NativeSend | None = None
    payload: Mapping[str, Any] = {}


class Answer(NamedTuple):
    context: str = ""  # for the model
    for_person: str = ""
    denial: str = ""  # stops the tool call, or a prompt that peerpost itself caused


class HookOutput(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    status: int = 0


class Hooks(Part, Protocol):
    """Translates the client's hook payloads, and peerpost's answers to them."""

    def read(self, payload: dict[str, Any], meta: Mapping[str, Any]) -> Hook:
        """Tell what has happened. It runs at every step of every session: no I/O as a rule."""

    def sight(self, hook: Hook) -> Sighting:
        """Sight the session of a hook that this process was given. Records may lag behind it."""

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        """Put the answer into the form that the client expects."""


# Proving


class FrameEvent(NamedTuple):
    """What a transcript shows of one frame. With no token, it concerns all that are on offer."""

    kind: offers.Shown
    token: str = ""


class ProofReport(NamedTuple):
    """What a transcript shows after one bookmark, and the bookmark to go on from."""

    events: list[FrameEvent]  # in the order in which they happened
    bookmark: str | None
    readable: bool = True
    evidence: Literal["transcript", "request"] = "transcript"


class Proof(Part, Protocol):
    """Reads a transcript for what became of the frames that were offered."""

    def bookmark(self, transcript: str | None) -> str:
        """Mark the present end of the transcript, which may not exist yet."""

    def prove(
        self, transcript: str, bookmark: str | None, digests: Mapping[str, str]
    ) -> ProofReport:
        """Read on from the bookmark, for the frames with these tokens and digests."""


# Installing


class Check(NamedTuple):
    subject: str
    ok: bool
    message: str
    remedy: str | None = None


# Optional parts


class Sources(Part, Protocol):
    """Tells cheaply whether a session may have begun, or been named. Every send asks.

    A source is the client's own name for something that a survey reads, such as a file's path.
    A client without this part is surveyed in whole each time.
    """

    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """Stamp the sources. Raises OSError.

        A changed stamp has that source read again; a new or missing one, or a change of `WHOLE`,
        has the client surveyed. `known` has each source of the last sightings, with its process.
        """


class Usage(Part, Protocol):
    """For a client that records how large its requests are."""

    def context_tokens(self, transcript: str) -> int | None:
        """Give the size of the session's last request. Each send asks. Raises OSError."""


class LostMessage(NamedTuple):
    key: str
    sender: str
    text: str


class Native(Part, Protocol):
    """For a client that has a channel of its own between sessions."""

    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str]:
        """Read on for that channel's messages that no model was given, and give a new bookmark."""


class Pause(NamedTuple):
    """A stopped session that its app starts again by itself."""

    why: str
    ring: str  # how a session of the same app can have it started


class App(Part, Protocol):
    """For a client with an app that pauses sessions, and whose records we could only read about."""

    def pause_of(self, session_id: str) -> Pause:
        """Tell how a stopped session of the app is started again."""

    def describe_records(self) -> Iterator[str]:
        """Give lines for a bug report: what was found and understood, with no person's words."""


class Traits(NamedTuple):
    """What peerpost must know of a client without loading a part. Its package has `TRAITS`."""

    session_variable: str  # in the environment of the commands that a session runs
    longest_wait_s: float  # a tool call that lasts longer is given up or set aside by the client
    resumes_by_itself: bool  # whether queued mail starts a turn on resume
    # False if a survey would find nothing. It must cost next to nothing, and import no part.
    may_have_sessions: Callable[[Surroundings, Depth], bool] = lambda _surroundings, _depth: True
    tool_result: Route = TOOL_RESULT  # how much one MCP result may hold
    tool_meta: Mapping[str, Any] = {}  # the `_meta` of each listed tool
    # Handled as a hook's payload when the client connects. The output joins the MCP instructions.
    handshake_hook: Mapping[str, Any] | None = None
    alias_prefix: str | None = None  # begins its app's own ids, and may stand before a session's
    tells_of_compaction: bool = True  # a `start` hook follows each
    shows_mail: bool = False  # its window shows a message's text by itself
    has_transcript_files: bool = True  # false where a transcript is a place in a database
    # What a session sets for the commands that it runs, as NAME or NAME=VALUE. No worker gets it.
    passed_on: Sequence[str] = ()
    account_variables: Sequence[str] = ()  # those that choose its provider, endpoint or key
    sandbox_variables: Sequence[str] = ()  # set for a command that runs in its sandbox
    needed_variables: Sequence[str] = ()  # further ones that a worker should get if they are set
