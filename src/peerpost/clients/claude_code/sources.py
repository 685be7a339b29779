"""What could start or name a session: a registry record, a job, or a record of the desktop app."""

import os
from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.claude_code import ROOTS
from peerpost.clients.kit import stamps
from peerpost.clients.protocol import WHOLE, Stamps
from peerpost.host import files

SUPERVISOR_LOCK = "daemon.lock"
_DESKTOP_RECORD = f"{os.sep}local_"


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """Each source is the path of a file."""
        paths, locks = [], []
        for root in ROOTS.find(self.surroundings):
            folder = f"{root}{os.sep}sessions{os.sep}"
            paths += [folder + name for name in files.names(folder) if name.endswith(".json")]
            if os.path.exists(lock := f"{root}{os.sep}{SUPERVISOR_LOCK}"):
                locks.append(lock)
                jobs = f"{root}{os.sep}jobs{os.sep}"
                paths += [f"{jobs}{name}{os.sep}state.json" for name in files.names(jobs)]
        paths += [each for each in known if _DESKTOP_RECORD in each]  # of running sessions only
        found = dict(zip(paths, stamps.of_records(paths), strict=True))
        return found | {WHOLE: stamps.combined(stamps.of_records(locks))}
