"""A session's last turns, for a caller who may read them."""

import os
import re
from collections.abc import Iterator, Sequence

from peerpost.clients import passages
from peerpost.core import envelope
from peerpost.core.errors import EnvironmentFault
from peerpost.core.records import Turn
from peerpost.core.text import one_line
from peerpost.host import files
from peerpost.runtime.context import Runtime
from peerpost.sessions import fences, presence
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow

_TOOLS_SHOWN = 8
_CALL_CHARS = 200
_SENDS = r"(?i)peerpost\w*[ .]?(send|reply|ask|worker|start)|peerpost +--|send_?message"


def last_turns(
    runtime: Runtime, caller: Caller | None, row: SessionRow, number: int
) -> tuple[list[Turn], str | None]:
    """The turns, with the latest tool calls among them, oldest first; or none, and why.

    With no caller it is a person who looks. Raises Refused across isolation.
    """
    if caller:
        fences.check(runtime, caller, row)
    if not (transcript := presence.transcript_of(runtime, row)):
        return [], None
    if caller is None:
        return _read(runtime, row, transcript, number), None
    reader = fences.Reader(runtime, caller)
    if not (fence := reader.fence(row.id, [row.cwd])):
        # The turns first, so that none is from a folder that the session has entered since.
        turns = _read(runtime, row, transcript, number)
        if not (fence := reader.fence(row.id, _folders_in(runtime, row, transcript))):
            return turns, None
    return [], f"Its turns are left out: {fence.why}."


def _read(runtime: Runtime, row: SessionRow, transcript: str, number: int) -> list[Turn]:
    turns: list[Turn] = []
    calls_left = _TOOLS_SHOWN
    try:
        for turn in runtime.client(row.client).transcripts.last_turns(transcript):
            if not number:
                break
            if turn.role == "tool":
                calls_left -= 1
                turns += [turn._replace(text=_call_in(turn.text))] if calls_left >= 0 else []
            elif text := envelope.unframed(turn.text) if turn.role == "peer" else turn.text:
                number -= 1
                turns.append(turn._replace(text=text))
    except OSError as error:
        message = f"{transcript} cannot be read ({files.cause(error)}). Check its permissions."
        raise EnvironmentFault("unreadable", message) from None
    return turns[::-1]


def _call_in(text: str) -> str:
    """A call that may have sent mail is only named, since that mail may be held from the reader."""
    name, _, arguments = text.partition("\n")
    return name if re.search(_SENDS, text) else one_line(f"{name} {arguments}", _CALL_CHARS)


def _folders_in(runtime: Runtime, row: SessionRow, transcript: str) -> Iterator[str]:
    """Where the transcript shows its session working. It is read only if somebody asks."""
    folders: Sequence[str] = ()
    if os.path.isfile(transcript):  # a place in a database names no folders
        transcripts = runtime.client(row.client).transcripts
        for batch in transcripts.read(passages.Source(transcript, row.id, "", 0, 0), None):
            folders = batch.folders
    yield from folders
