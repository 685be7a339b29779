"""What could start or name a session: the extension's records, and the processes without it."""

from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.pi import RECORDS
from peerpost.clients.protocol import Stamps


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        return RECORDS.stamps(self.surroundings)
