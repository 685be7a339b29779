"""What is said of starting, resuming and stopping sessions.

A worker is a session that peerpost has started. A launch is one start or resume.
"""

from typing import Literal, NamedTuple

from peerpost.core.records import Receipt, Session

# ready: mail will wake it. starting: the wait ran out. needs-person: a dialog is open.
Launch = Literal["ready", "starting", "needs-person", "failed"]

# What is known of how a session's last run ended:
#   starting  peerpost has launched it, and its client has yet to tell of it
#   open      nothing has told of an end. If it has stopped all the same, it was cut off
#   cut-off   a signal ended it that did not come from the closing of its window
#   unclear   it ended in a way that a shutdown shares with a closed window
#   idle      its client put it away for being idle
#   quit      its person ended it
#   stopped   somebody ran `stop`
Ending = Literal["starting", "open", "cut-off", "unclear", "idle", "quit", "stopped"]
ON_PURPOSE: tuple[Ending, ...] = ("quit", "stopped")

# Sessions on other surfaces are a script's, or an app's to open and close.
OWN_SURFACES = ("cli", "background")


class Order(NamedTuple):
    """What `start` is asked for."""

    name: str
    client: str | None = None
    folder: str | None = None
    worktree: bool = False
    model: str | None = None
    mode: str | None = None
    task: str | None = None


class Started(NamedTuple):
    session: Session | None  # None until its client has given it an id
    launch: Launch
    why: str | None
    task: Receipt | None


class Resumed(NamedTuple):
    session: Session
    launch: Launch | None  # None if it was only listed
    why: str | None
    command: str | None  # the client's own, as one line for a shell
