"""The part of a client through which search and `show` read its transcripts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from peerpost.clients.protocol import Part
from peerpost.core.hits import Role
from peerpost.core.records import Problem, Turn
from peerpost.host import files

if TYPE_CHECKING:
    from peerpost.clients.kit.walk import Walk

Kind = Literal["main", "subagent", "output"]  # `output`: a tool's, kept beside the transcript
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
        """The same for all copies of it, packed or not."""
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


class Transcripts(Part, Protocol):
    """Reads what was said in a client's sessions."""

    def last_turns(self, transcript: str) -> Iterator[Turn]:
        """Give the live conversation's turns and tool calls, latest first. Raises OSError."""

    def folders(self) -> list[str]:
        """List the folders to look for transcripts in. Each search asks."""

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: "Walk"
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
