"""The part of a client through which search and `show` read its transcripts."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from operator import ne
from typing import Any, Literal, NamedTuple, Protocol

from peerpost.clients.protocol import Part
from peerpost.core.hits import Role
from peerpost.core.records import Problem, Turn
from peerpost.host import changes, files

Kind = Literal["main", "subagent", "output"]  # `output`: a tool's, kept beside the transcript
_COARSEST_CLOCK_NS = 2 * 10**9
_OPAQUE_KEYS = ("type", "signature", "encrypted_content", "blob")


class Source(NamedTuple):
    """A transcript, or a file that belongs to one."""

    key: str  # its path; where one file holds many transcripts, a made-up path beside that
    session_id: str  # as the survey has it; a subagent's turns belong to the parent
    stamp: str  # changes whenever the text may have
    changed_at: float
    size: int  # in bytes, for showing progress
    kind: Kind = "main"

    @property
    def name(self) -> str:
        """The file's name, which is the same for all copies of it, packed or not."""
        return self.key.rpartition(os.sep)[2].partition(".jsonl")[0]


class Passage(NamedTuple):
    """One thing that was said. A tool call's text begins with the tool's name."""

    at: float | None
    role: Role
    text: str


class Batch(NamedTuple):
    passages: list[Passage]
    mark: str  # where a later reading goes on
    size: int  # how much of the source lies before the mark
    restarts: bool = False  # what earlier batches gave is void, and may have been deleted
    provisional: bool = False  # it lies behind the mark, and the next batch replaces it
    folders: Sequence[str] = ()  # all that the source has shown its session working in so far


class Walk:
    """One listing of transcripts, from which a later search tells cheaply what has changed."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.owners: dict[str, str] = {}  # the session of a problem's path, where that is known
        self._landmarks: dict[str, changes.Stamp] = {}
        self._files: dict[str, changes.Stamp] = {}
        self._is_repeatable = True

    def watch(self, path: str) -> None:
        """Note a path that decides which transcripts there are. Call it before reading that."""
        began_ns, (stamp,) = time.time_ns(), changes.stamps([path])
        self._landmarks[path] = stamp
        self._is_repeatable &= changes.was_at_rest(stamp, began_ns)

    def fail(self, path: str, error: Exception) -> None:
        self.problems.append(unreadable(path, error))
        self._is_repeatable = False

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        self.watch(folder)
        try:
            return files.entries(folder)
        except OSError as error:
            self.fail(folder, error)
            return []

    def source(self, path: str, session_id: str, kind: Kind = "main") -> Source | None:
        try:
            facts = os.stat(path)
            if not stat.S_ISREG(facts.st_mode):  # opening a pipe would hang
                raise ValueError("it is not a file")
        except (OSError, ValueError) as error:
            self._is_repeatable = False
            if os.path.lexists(path) or not isinstance(error, FileNotFoundError):
                self.fail(path, error)
                self.owners[path] = session_id
            return None
        stamp, now_ns = f"{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_size}", time.time_ns()
        self._files[path] = changes.stamp_of(facts)
        # A second change within one tick of the file system's clock would leave the times alone.
        if 0 <= now_ns - facts.st_mtime_ns < _COARSEST_CLOCK_NS:
            stamp, self._files[path] = f"{stamp}:{now_ns}", None
        return Source(path, session_id, stamp, facts.st_mtime, facts.st_size, kind)

    def changed_files(self) -> list[str] | None:
        """List the changed transcripts. None if there may be others now, which takes a new walk."""
        is_same = changes.stamps(self._landmarks) == list(self._landmarks.values())
        if not (is_same and self._is_repeatable):
            return None
        differ = map(ne, self._files.values(), changes.stamps(self._files))
        return list(compress(self._files, differ))


class Transcripts(Part, Protocol):
    """Reads what was said in a client's sessions."""

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        """Give the live conversation's turns and tool calls, latest first. Raises OSError."""

    def folders(self) -> list[str]:
        """List the folders to look for transcripts in. Each search asks."""

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        """List all that exist now. It is asked again when what `walk` watched has changed.

        `known` gives the session of each transcript that a survey has reported, in a root or not.
        """

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        """Read on from the mark, in one or more bounded batches. Raises OSError or ValueError."""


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
    is_encoded |= "mimeType" in block and "data" in block
    if is_encoded or str(block.get("type")).endswith(("image", "audio")):
        return ""
    return words_in(block, _OPAQUE_KEYS)


def tool_call(at: float | None, name: Any, arguments: Any) -> Passage:
    return Passage(at, "tool-call", f"{name or ''}\n{words_in(arguments)}")


def calls_in(found: Iterable[Passage]) -> list[Turn]:
    """The tool calls among one row's passages, as turns with the role `tool`, latest first."""
    return [Turn(each.at, "tool", each.text) for each in found if each.role == "tool-call"][::-1]


def mail_in(text: str) -> str:
    """What a hook or an extension gave a model, from its first frame on. Empty if it has none."""
    found = re.search(r"\[peerpost:[0-9a-f]+ begin\]", text)
    return text[found.start() :] if found else ""
