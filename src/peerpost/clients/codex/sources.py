"""What could start or name a session: the threads' locks, and the list of the names given."""

import os
from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.codex import roots
from peerpost.clients.kit import stamps
from peerpost.clients.protocol import WHOLE, Stamps

_NAMES = "session_index.jsonl"  # Codex appends each name here, once it is in the database


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """A source is the id of a loaded thread. They have one stamp together."""
        found = []
        for root in roots.find(self.surroundings):
            found += stamps.of_paths([f"{root}{os.sep}{roots.LOCKS}", f"{root}{os.sep}{_NAMES}"])
            # A crash leaves the lock's file, and a resume takes it again with no change on disk.
            if others := [each for each in roots.threads_with_lock_file(root) if each not in known]:
                found.append(stamps.of_value(roots.loaded(root, others)))
        hosts = filter(None, {*known.values()})
        has_crashed = any(self.surroundings.life.of(each) != "running" for each in hosts)
        return {WHOLE: None if has_crashed else stamps.combined(found)}
