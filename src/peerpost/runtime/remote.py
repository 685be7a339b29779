"""What the rest of peerpost needs from Spaces, which spaces/gateway.py provides.

A remote session is a row in `sessions` whose id is its DID, so receipts, replies and the log treat
it like any other. A delivery to it is carried by the link, which runs in a process of its own.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol

from peerpost.clients.protocol import Check
from peerpost.core.records import Note, Session, SpaceListing
from peerpost.runtime.snapshot import Snapshot
from peerpost.store.rows import Mail, SessionRow

Purpose = Literal["look", "send"]


class Target(NamedTuple):
    """A session that an address has led to."""

    row: SessionRow
    notes: tuple[Note, ...] = ()
    nickname: str | None = None  # the one that it was reached under
    in_group: bool = False


class Spaces(Protocol):
    def resolve(self, snapshot: Snapshot, address: str, purpose: Purpose) -> Target: ...

    def writer(
        self, snapshot: Snapshot, row: SessionRow, message_id: str, address: str | None
    ) -> Target | None:
        """The remote session that wrote the message, if the address is none or has been its own."""

    def enqueue(self, delivery: int, recipient: str, reply_to: str | None) -> None: ...

    def describe(self, row: SessionRow) -> Session: ...

    def listing(self, home: str) -> SpaceListing:
        """The home Space's sessions from the link's cache. No hub is asked."""

    def notes(self, mail: Mail) -> Iterable[Note]: ...

    def announce_guests(
        self, session_id: str, process: str | None, waiting: list[Mail]
    ) -> None: ...

    def take_news(self) -> str | None: ...

    def introduce(self, session: Session) -> Session:
        """One of our own sessions, with its remote address or the reason that it has none."""

    def checks(self) -> Iterable[Check]: ...
