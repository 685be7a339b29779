"""The seam through which search reads a client's transcripts. Only search loads it.

Each client's package has a module `passages` with `library(surroundings) -> Library`.
"""

import os
import time
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple, Protocol

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Surroundings
from peerpost.core.hits import Role
from peerpost.core.records import Problem
from peerpost.host import files

Kind = Literal["main", "subagent", "output"]  # `output`: a tool's, kept beside the transcript
_COARSEST_CLOCK_NS = 2 * 10**9
_OPAQUE_KEYS = ("type", "signature", "encrypted_content")


class Source(NamedTuple):
    """A transcript, or a file that belongs to one."""

    key: str  # its path; where one file holds many transcripts, a made-up path beside that
    session_id: str  # as the survey has it; a subagent's turns belong to the parent
    stamp: str  # changes whenever the text may have
    changed_at: float
    size: int  # in bytes, for showing progress
    kind: Kind = "main"


class Passage(NamedTuple):
    """One thing that was said. A tool call's text begins with the tool's name."""

    at: float | None
    role: Role
    text: str


class Batch(NamedTuple):
    passages: list[Passage]
    mark: str  # where a later reading goes on
    size: int  # how much of the source lies before the mark
    restarts: bool = False  # what earlier batches gave is void
    provisional: bool = False  # it lies behind the mark, and the next batch replaces it


class Library(Protocol):
    def sources(self, known: Mapping[str, str], problems: list[Problem]) -> Iterator[Source]:
        """All that exist now. Each search asks, so it should open no transcript.

        `known` gives the session of each transcript that a survey has reported, in a root or not.
        """

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        """At least one batch, each of a bounded size. Raises OSError or ValueError."""


def library_of(client: str, surroundings: Surroundings) -> Library:
    module = import_module(f"{__package__}.{PACKAGES[client]}.passages")
    library: Library = module.library(surroundings)
    return library


def entries(folder: str, problems: list[Problem]) -> list[os.DirEntry[str]]:
    try:
        return files.entries(folder)
    except OSError as error:
        problems.append(unreadable(folder, error))
        return []


def file_source(
    entry: os.DirEntry[str], session_id: str, problems: list[Problem], kind: Kind = "main"
) -> Source | None:
    try:
        if not entry.is_file():  # opening a pipe would hang
            raise ValueError("it is not a file")
        facts = entry.stat()
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        problems.append(unreadable(entry.path, error))
        return None
    return Source(entry.path, session_id, stamp_of(facts), facts.st_mtime, facts.st_size, kind)


def stamp_of(facts: os.stat_result) -> str:
    stamp = f"{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_size}"
    now = time.time_ns()
    # A second change within one tick of the file system's clock would leave the times as they are.
    return f"{stamp}:{now}" if 0 <= now - facts.st_mtime_ns < _COARSEST_CLOCK_NS else stamp


def unreadable(path: str, error: Exception) -> Problem:
    return Problem(path, files.cause(error))


def words_in(value: Any, opaque: tuple[str, ...] = ()) -> str:
    """Every string and number in a JSON value, one a line, apart from those under `opaque` keys."""
    found, waiting = [], [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [item for key, item in reversed(value.items()) if key not in opaque]
        elif isinstance(value, list):
            waiting += reversed(value)
        elif type(value) in (str, int, float):
            found.append(str(value))
    return "\n".join(found)


def said_in(content: Any) -> str:
    """The text of a message's content: a string, or blocks. Pictures and sound have none."""
    blocks = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_said_in_block, blocks)))


def _said_in_block(block: Any) -> str:
    if not isinstance(block, dict):
        return words_in(block)
    if isinstance(text := block.get("text"), str):
        return text
    source = block.get("source")
    is_encoded = isinstance(source, dict) and source.get("type") == "base64"
    if is_encoded or str(block.get("type")).endswith(("image", "audio")):
        return ""
    return words_in(block, _OPAQUE_KEYS)


def tool_call(at: float | None, name: Any, arguments: Any) -> Passage:
    return Passage(at, "tool-call", f"{name or ''}\n{words_in(arguments)}")
