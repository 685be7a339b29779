"""Spaces as the rest of peerpost sees them: runtime/remote.py has the protocol."""

from collections.abc import Iterable

from peerpost.clients.protocol import Check
from peerpost.core.records import Note, Session, SpaceListing
from peerpost.core.spaces import dids
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Purpose, Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.spaces import announcing, describing, directory_cache, peers
from peerpost.store.rows import Mail, SessionRow


class Gateway:
    """Cryptography and HTTP are loaded only by the methods that need them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def resolve(self, snapshot: Snapshot, address: str, purpose: Purpose) -> Target:
        from peerpost.spaces import directory, lookups

        if any(self._runtime.store.spaces.hub_troubles()):
            directory.recall(self._runtime, address)
        return lookups.resolve(self._runtime, snapshot, address, purpose)

    def writer(
        self, snapshot: Snapshot, row: SessionRow, message_id: str, address: str | None
    ) -> Target | None:
        from peerpost.spaces import lookups

        if address is None or peers.has_been_called(self._runtime, row.id, address.strip()):
            return lookups.for_reply(self._runtime, snapshot, row, message_id)
        return None

    def enqueue(self, delivery: int, recipient: str, reply_to: str | None) -> None:
        """Hand a delivery to the link, in the transaction that accepts the message."""
        runtime, profile = self._runtime, dids.profile_of(recipient)
        came_by = runtime.store.peers.hub_that_brought(profile, reply_to)
        is_reply = runtime.store.spaces.hub(came_by) is not None
        runtime.store.peers.enqueue(
            delivery=delivery,
            peer=profile,
            session=dids.session_of(recipient),
            hub=came_by if is_reply else peers.get(runtime, profile).hub,
            kind="reply" if is_reply else "letter",
            least_seq=int(runtime.now() * 1000),
        )
        link_process.ring_link(runtime)

    def describe(self, row: SessionRow) -> Session:
        return describing.session(self._runtime, row)

    def listing(self, home: str) -> SpaceListing:
        return directory_cache.listing(self._runtime, home)

    def notes(self, mail: Mail) -> Iterable[Note]:
        return describing.notes(self._runtime, mail)

    def announce_guests(self, session_id: str, process: str | None, waiting: list[Mail]) -> None:
        announcing.tell_of_guests(self._runtime, session_id, process, waiting)

    def take_news(self) -> str | None:
        return announcing.take_sharing_news(self._runtime)

    def introduce(self, session: Session) -> Session:
        from peerpost.spaces import registration

        return registration.introduce(self._runtime, session)

    def checks(self) -> Iterable[Check]:
        from peerpost.spaces import diagnosis

        return diagnosis.checks(self._runtime)
