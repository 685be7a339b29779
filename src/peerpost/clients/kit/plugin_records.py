"""For a client that lists no running sessions, so that our plugin keeps a record of them.

The records are JSON files in the state folder, whose names begin with a pid. A process
that has not loaded the plugin is called bare. Every send imports this module.
"""

import os
from typing import NamedTuple

from peerpost.clients.kit import stamps
from peerpost.clients.protocol import WHOLE, Depth, Stamps, Surroundings
from peerpost.host import files

BARE_MEMO = ("bare", "running")  # the process of each session that was last found in a bare one


class PluginRecords(NamedTuple):
    client: str

    def folder(self, surroundings: Surroundings) -> str:
        return os.path.join(surroundings.state_folder, self.client)

    def paths(self, surroundings: Surroundings) -> list[str]:
        folder = self.folder(surroundings) + os.sep
        return [folder + name for name in files.names(folder) if name.endswith(".json")]

    def may_have_sessions(self, surroundings: Surroundings, depth: Depth) -> bool:
        return bool(depth > Depth.LIVE or self.paths(surroundings) or surroundings.memo(*BARE_MEMO))

    def stamps(self, surroundings: Surroundings) -> Stamps:
        """Stamp each record by its path, and the bare processes as a whole."""
        paths = self.paths(surroundings)
        found = dict(zip(paths, stamps.of_records(paths), strict=True))
        return found | {WHOLE: stamps.of_value(surroundings.memo(*BARE_MEMO))}
