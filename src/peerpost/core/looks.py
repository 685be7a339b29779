"""The short words and the colours that the commands and `top` share.

Only the terminal's own colours are used, and of those only the ones that can be read on both a
light and a dark background. A colour never says anything that the words do not.
"""

from functools import lru_cache

from peerpost.core import wording
from peerpost.core.records import MAILBOX, Session, is_remote
from peerpost.core.text import one_line

STYLES = {
    "busy": "green",
    "asking": "cyan",
    "needs you": "bold red",
    "for you": "bold cyan",
    "stopped": "dim",
    "archived": "dim",
    "unknown": "magenta",
    "held": "bold magenta",
    "stuck": "bold red",
    "stalled": "bold red",
    "unanswered": "red",
    "open": "cyan",
    "done": "green",
    "failed": "red",
    "offered": "cyan",
    "seen": "green",
    "collected": "green",
    "refused": "red",
    "expired": "red",
    "cancelled": "dim",
}
COMMAND_STYLE = "cyan"
_path = lru_cache(1024)(wording.path)  # thousands of sessions share a few folders


def name(session: Session) -> str:
    """Its address, without this profile's name."""
    return session.address if is_remote(session.id) else session.address.partition(".")[0]


def activity(session: Session) -> str:
    if session.activity == "needs-person":
        return "dialog" if is_remote(session.id) else "needs you"
    return session.activity or session.state


def client(session: Session) -> str:
    return one_line(session.client.partition("-")[0], 20)


def place(session: Session) -> str:
    """The repository, or outside git the folder. A mailbox has none."""
    return "" if session.client == MAILBOX else _path(session.repo or session.cwd)


def order(session: Session) -> tuple[bool, str, bool, str]:
    """This machine's sessions by repository, then its mailboxes, then each other machine's."""
    machine = session.address.partition(".")[2] if is_remote(session.id) else ""
    return is_remote(session.id), machine, session.client == MAILBOX, place(session)
