"""A file of nested settings, edited so that taking an entry out again gives the same bytes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from peerpost.host.text_file import TextFile

Keys = tuple[str, ...]
Entries = Mapping[Keys, Any]
# As a value: the last of the keys is no key, but a string in a list.
LISTED = "(listed)"


class SettingsFile(TextFile, ABC):
    """Raises PeerpostError for a file that cannot be read or edited. Only `save` writes."""

    data: dict[str, Any]

    def get(self, keys: Keys) -> Any:
        """None if it is not there."""
        value: Any = self.data
        for key in keys:
            if isinstance(value, list):
                value = LISTED if key in value else None
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    @abstractmethod
    def put(self, keys: Keys, value: Any) -> None:
        """Set a value, and make what is missing above it."""

    @abstractmethod
    def drop(self, keys: Keys) -> None:
        """Take out a value that is there."""

    @abstractmethod
    def is_blank(self) -> bool:
        """Whether it holds nothing that a person could have meant to keep."""

    @abstractmethod
    def spell(self, entries: Entries) -> str:
        """The entries as a person would write them into such a file."""


def nested(keys: Keys, value: Any) -> Any:
    """The value inside one object for each key."""
    for key in reversed(keys):
        value = [key] if value is LISTED else {key: value}
    return value
