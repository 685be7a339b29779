"""Spaces as the rest of peerpost sees them: runtime/remote.py has the protocol."""

from collections.abc import Iterable

from peerpost.clients.protocol import Check
from peerpost.core.records import Note, Session
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Purpose, Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.spaces import describing, guests, peers, registration
from peerpost.store.rows import Mail, SessionRow


class Gateway:
    """The HTTP client is loaded only for what may need the hub."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def resolve(self, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
        from peerpost.spaces import lookups

        return lookups.resolve(self._runtime, snapshot, address, purpose)

    def writer(
        self, snapshot: Snapshot, row: SessionRow, message_id: str, address: str | None
    ) -> Target | None:
        from peerpost.spaces import lookups

        if address is None or peers.has_been_called(self._runtime, row.id, address.strip()):
            return lookups.for_reply(self._runtime, snapshot, row, message_id)
        return None

    def enqueue(self, delivery: int, recipient: str, reply_to: str | None) -> None:
        from peerpost.spaces import outbox

        outbox.enqueue(self._runtime, delivery, recipient, reply_to)

    def describe(self, row: SessionRow) -> Session:
        return describing.session(self._runtime, row)

    def notes(self, mail: Mail) -> Iterable[Note]:
        return describing.notes(self._runtime, mail)

    def announce_guests(self, session_id: str, process: str | None, waiting: list[Mail]) -> None:
        guests.announce(self._runtime, session_id, process, waiting)

    def introduce(self, session: Session) -> Session:
        return registration.introduce(self._runtime, session)

    def checks(self) -> Iterable[Check]:
        return registration.checks(self._runtime)
