"""One root error. Its class says whose fault it is; its message names the cause and the remedy."""

from collections.abc import Sequence

from peerpost.core.records import Session


class PeerpostError(Exception):
    exit_status = 1

    def __init__(self, code: str, message: str, candidates: Sequence[Session] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.candidates = tuple(candidates)


class EnvironmentFault(PeerpostError):
    """The machine, a file or a client is in the way."""


class UsageError(PeerpostError):
    """The call itself is malformed."""

    exit_status = 2


class Refused(PeerpostError):
    """The request was understood and turned down. Nothing was stored."""

    exit_status = 3


def unexpected(error: Exception) -> EnvironmentFault:
    if isinstance(error, FileNotFoundError) and error.filename is None:  # as from os.getcwd
        return EnvironmentFault("system", "The current folder is gone. Change to one that exists.")
    if isinstance(error, OSError):
        return EnvironmentFault("system", f"{error}. Mend that and try again.")
    return EnvironmentFault(
        "internal",
        f"peerpost failed unexpectedly ({type(error).__name__}: {error}). If it was upgraded "
        "while this session ran, restart the session; otherwise run `peerpost doctor`.",
    )


def unknown_message(message_id: str) -> Refused:
    return Refused(
        "unknown-message",
        f"There is no message {message_id[:40]!r}. `peerpost log` lists recent ones.",
    )
