"""The optional part by which a client's sessions are started, resumed and stopped.

A launcher only runs the client's own means. peerpost applies the guards, lets one launch happen at
a time, names the session, watches it until mail will wake it, and checks its id, folder and mode.

`start` and `resume` run in a process of their own, so they may take their time. A method that
fails raises OSError, whose text is shown as it is and so names the cause and the remedy.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from peerpost.clients.protocol import Command, Part, Sighting
from peerpost.core.workers import Ending


class PermissionMode(NamedTuple):
    """How much a session may do without asking."""

    name: str  # as `--mode` takes it
    acts_unasked: bool
    width: tuple[int, ...] = (0,)  # a rank for each thing that the client's modes vary
    aliases: tuple[str, ...] = ()  # other spellings

    def is_wider_than(self, other: "PermissionMode") -> bool:
        ranks = zip(
            (self.acts_unasked, *self.width), (other.acts_unasked, *other.width), strict=True
        )
        return any(ours > theirs for ours, theirs in ranks)


class NewWorker(NamedTuple):
    key: str  # a UUID. It is the same if a start that was cut short is made again
    name: str  # of lowercase letters, digits and inner dashes
    folder: str
    model: str | None  # never begins with a dash
    mode: str
    ordered_at: float


class KnownSession(NamedTuple):
    """What peerpost has on record of a session, running or not."""

    id: str
    key: str  # names its terminal. For a worker it is the one that `start` was given
    root: str | None
    cwd: str
    transcript: str | None  # None if it has had no turn yet
    name: str | None  # its nickname
    model: str | None  # only if it was given to `start`
    mode: str | None  # the last `Hook.client_mode`, or else the one that it was launched in
    flags: Sequence[str]  # the last `Hook.resume_flags`
    is_worker: bool
    process: str | None  # the key of the last process that had it open
    ending: Ending | None  # as its hooks told it


class Opened(NamedTuple):
    """The session that a launch has opened, or is about to."""

    id: str  # as a `Sighting` will have it
    root: str | None
    process: str | None = None  # where known. While it lives, the session counts as starting


class Hitch(NamedTuple):
    """Why a launch gets no further."""

    why: str
    is_dialog: bool = False  # otherwise it has failed


class Launcher(Part, Protocol):
    def obstacle(self, *, for_worker: bool) -> str | None:
        """Tell what this machine lacks for a launch, with the remedy. It must be quick."""

    def modes(self, folder: str) -> Sequence[PermissionMode]:
        """List the modes for a new worker there.

        The first is the one that the person's settings give. If that is too wide for the
        starter, the next is taken that is narrower and allowed.
        """

    def mode_of(self, session: KnownSession) -> PermissionMode:
        """Tell the mode that the session has, or last had. In doubt, give the narrower."""

    def start(self, worker: NewWorker) -> Opened:
        """Open a new session with no prompt, or find the one that was opened for this key."""

    def resume(self, session: KnownSession, mode: PermissionMode) -> Opened:
        """Open a stopped session in its folder, with its root and model, and in that mode.

        A worker may have no transcript yet, and must come back under its id all the same.
        """

    def hitch(self, session: KnownSession) -> Hitch | None:
        """Tell what holds up a launch whose session has not been sighted yet, if anything."""

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        """End the session and the commands that it runs, and return once they have ended.

        `spared` are the pids of other sessions and of peerpost's shared processes.
        """

    def attach_command(self, session: KnownSession) -> Command | None:
        """Give the command that shows a running session, unless it has a window of its own."""

    def ending(self, session: KnownSession) -> Ending | None:
        """Tell how a stopped session ended. Override it where the client's records say more."""
        return session.ending
