"""peerpost lets coding-agent sessions find and message each other.

Every hook and courier runs this file, so it imports nothing until a name is asked for.
"""

TYPE_CHECKING = False  # type checkers take it as true, and `typing` stays unloaded

__all__ = [
    "Delivery",
    "EnvironmentFault",
    "Event",
    "Hit",
    "Inbox",
    "Mailbox",
    "Message",
    "Note",
    "PeerpostError",
    "Problem",
    "Receipt",
    "Refused",
    "Results",
    "Resumed",
    "Roster",
    "Session",
    "Started",
    "Task",
    "UsageError",
    "ack",
    "as_json",
    "ask",
    "attach",
    "cancel",
    "inbox",
    "reply",
    "resume",
    "search",
    "send",
    "start",
    "status",
    "stop",
    "tasks",
    "who",
]

if TYPE_CHECKING:
    from peerpost.api import (
        Mailbox,
        ack,
        ask,
        attach,
        cancel,
        inbox,
        reply,
        resume,
        search,
        send,
        start,
        status,
        stop,
        tasks,
        who,
    )
    from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused, UsageError
    from peerpost.core.hits import Hit, Results
    from peerpost.core.records import (
        Delivery,
        Event,
        Inbox,
        Message,
        Note,
        Problem,
        Receipt,
        Roster,
        Session,
        Task,
        as_json,
    )
    from peerpost.core.workers import Resumed, Started
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            from importlib import import_module

            for home in ("core.errors", "core.records", "core.hits", "core.workers", "api"):
                if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
