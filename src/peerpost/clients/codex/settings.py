"""peerpost's entries in a config.toml: the two that `codex plugin add` would write."""

import os
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from peerpost.host.text_file import TextFile

PLUGIN = "peerpost@peerpost"
_MARKETPLACE = "peerpost"


class Settings:
    """Raises PeerpostError for a file that cannot be edited."""

    def __init__(self, root: str) -> None:
        self.root, self.path = root, os.path.join(root, "config.toml")
        self._file = TextFile(self.path)
        try:
            self._document = tomlkit.parse(self._file.text)
        except (TOMLKitError, RecursionError) as error:
            raise self._file.refusal(f"it is not valid TOML ({error})") from None

    def add(self, source: str) -> bool:
        """Whether that changed anything."""
        market = self._set("marketplaces", _MARKETPLACE, source_type="local", source=source)
        is_changed = self._set("plugins", PLUGIN, enabled=True) or market
        self._text()  # so that a refusal comes before anything is written
        return is_changed

    def _set(self, section: str, key: str, **wanted: object) -> bool:
        parent = self._table(self._document, section, is_heading=False)
        table = self._table(parent, key, is_heading=True)
        changes = {name: value for name, value in wanted.items() if table.get(name) != value}
        table.update(changes)
        return bool(changes)

    def _table(self, parent: Any, key: str, *, is_heading: bool) -> Any:
        if key not in parent:
            is_inline = isinstance(parent, InlineTable)
            parent[key] = tomlkit.inline_table() if is_inline else tomlkit.table(not is_heading)
        if not isinstance(parent[key], MutableMapping):
            raise self._file.refusal(f'"{key}" is no table')
        return parent[key]

    def trust_entries(self) -> list[str]:
        return [key for key in self._at("hooks", "state") if key.startswith(f"{PLUGIN}:")]

    def remove(self) -> bool:
        ours: list[tuple[str, ...]] = [("marketplaces", _MARKETPLACE), ("plugins", PLUGIN)]
        ours += [("hooks", "state", key) for key in self.trust_entries()]
        present = [path for path in ours if path[-1] in self._at(*path[:-1])]
        for *above, key in present:
            del self._at(*above)[key]
            while above and not self._at(*above) and above[-1] in self._at(*above[:-1]):
                emptied = above.pop()
                del self._at(*above)[emptied]
        return bool(present)

    def _at(self, *path: str) -> Any:
        table: Any = self._document
        for key in path:
            table = table.get(key)
            if not isinstance(table, MutableMapping):
                return {}
        return table

    def save(self) -> None:
        self._file.save(self._text())

    def _text(self) -> str:
        """Beside dotted keys, tomlkit can write a table that takes in its neighbours."""
        text = tomlkit.dumps(self._document)
        try:
            is_sound = tomlkit.parse(text).unwrap() == self._document.unwrap()
        except TOMLKitError:
            is_sound = False
        if not is_sound:
            raise self._file.refusal(
                "its `plugins` and `marketplaces` must be [tables], not dotted keys"
            )
        return text.rstrip("\n") + "\n" if text.strip() else ""
