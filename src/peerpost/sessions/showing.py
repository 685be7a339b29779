"""A session's last turns, for a caller who may read them."""

import os
from collections.abc import Iterator, Sequence

from peerpost.clients import passages
from peerpost.core.records import Turn
from peerpost.runtime.context import Runtime
from peerpost.sessions import fences, presence, roster
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow


def last_turns(
    runtime: Runtime, caller: Caller, row: SessionRow, number: int
) -> tuple[list[Turn], str | None]:
    """The turns, oldest first; or none, and why they are left out. Refuses across isolation."""
    fences.check(runtime, caller, row)
    if not (transcript := presence.transcript_of(runtime, row)):
        return [], None
    reader = fences.Reader(runtime, caller)
    if not (fence := reader.fence(row.id, [row.cwd])):
        # The turns first, so that none is from a folder that the session has entered since.
        turns = roster.last_turns(runtime, row, number)
        if not (fence := reader.fence(row.id, _folders_in(runtime, row, transcript))):
            return turns, None
    return [], f"Its turns are left out: {fence.why}."


def _folders_in(runtime: Runtime, row: SessionRow, transcript: str) -> Iterator[str]:
    """Where the transcript shows its session working. It is read only if somebody asks."""
    folders: Sequence[str] = ()
    if os.path.isfile(transcript):  # a place in a database names no folders
        transcripts = runtime.client(row.client).transcripts
        for batch in transcripts.read(passages.Source(transcript, row.id, "", 0, 0), None):
            folders = batch.folders
    yield from folders
