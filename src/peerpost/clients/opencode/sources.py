"""What could start or name a session: the plugin's records, and the processes without it."""

from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.opencode import RECORDS, is_in_bare_session
from peerpost.clients.protocol import WHOLE, Stamps


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        if is_in_bare_session(self.surroundings):
            return {WHOLE: None}
        return RECORDS.stamps(self.surroundings)
