"""What could start or name a session: the extension's records, and the processes without it."""

import os
from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.kit import stamps
from peerpost.clients.pi import records_folder
from peerpost.clients.protocol import WHOLE, Stamps
from peerpost.host import files


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """Each source is the path of a record."""
        folder = records_folder(self.surroundings) + os.sep
        paths = [folder + name for name in files.names(folder) if name.endswith(".json")]
        found = dict(zip(paths, stamps.of_records(paths), strict=True))
        return found | {WHOLE: stamps.of_value(self.surroundings.memo("bare", "running"))}
