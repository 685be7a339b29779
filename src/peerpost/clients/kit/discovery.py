"""What finding sessions takes in any client: its files, its processes and their command lines."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from peerpost.clients.protocol import Depth, Identity, Sighting, Surroundings, Survey
from peerpost.core.records import Problem
from peerpost.host import files, processes

_Found = TypeVar("_Found")


class Surveyor:
    """Makes one survey. What it cannot read becomes a problem there, and hides nothing else."""

    def __init__(self, surroundings: Surroundings, depth: Depth) -> None:
        self._surroundings, self._depth = surroundings, depth
        self._survey = Survey()

    def _report(self, source: str, message: str) -> None:
        self._survey.problems.append(Problem(source, message))

    def _remember(self, kind: str, key: str, value: str) -> None:
        self._survey.memos.append((kind, key, value))

    def _report_unreadable(self, path: str, error: Exception) -> None:
        """Report the file, and drop its memos so that the next survey reads it again."""
        cause = files.cause(error)
        self._report(path, f"Cannot be read: {cause}. A session in it may be missing here.")
        self._survey.memos = [memo for memo in self._survey.memos if memo[1] != path]

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        """Leave the block if the file is gone, and report it too if it cannot be read."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError) as error:
            self._report_unreadable(path, error)

    def _attempt(self, path: str, read: Callable[[str], _Found]) -> _Found | None:
        with self._reading(path):
            return read(path)
        return None


def stamp_of(path: str) -> str:
    """A text that changes when the file does. It is empty if there is no such file."""
    try:
        return files.stamp(os.stat(path))
    except OSError:
        return ""


def record_bytes(sighting: Sighting) -> object:
    """The pulse of a session whose `detail.path` is a file that says all about it."""
    try:
        return files.read_bytes(sighting.detail.path)
    except (OSError, ValueError, AttributeError):
        return None


def nearest(sightings: Iterable[Sighting], ancestors: list[int]) -> Identity | None:
    """The session whose process is the nearest among these ancestors."""
    by_pid = {processes.local_pid(each.process): each for each in sightings}
    for distance, pid in enumerate(ancestors):
        if sighting := by_pid.get(pid):
            return Identity(sighting.id, distance, sighting.process)
    return None


def option(arguments: Sequence[str], *spellings: str) -> str | None:
    """The last value that a command line gives an option, as `--name VALUE` or `--name=VALUE`."""
    value = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, attached = argument.partition("=")
        if argument == "--":
            break
        if name in spellings:
            value = attached if equals else following
    return value
