"""Adding tables to a TOML settings file, and taking them out again.

A whole table is added and cut as text, because tomlkit would take the comments that follow a table
away with it. Inline tables and changed values are left to tomlkit. Every edit is read back.
"""

import re
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from peerpost.host.settings_file import Entries, Keys, SettingsFile, nested

# From the blank line above a heading to the last line below it that is no comment.
_SECTION = re.compile(
    r"(?P<lead>(?:\r?\n){1,2}|\A)[ \t]*(?P<heading>\[[^\r\n]*)"
    r"(?:(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\r?\n[ \t]*[^\s#\[][^\r\n]*)*"
)


class TomlFile(SettingsFile):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        try:
            self.data = _parse(self.text)
        except (TOMLKitError, RecursionError) as error:
            raise self.refusal(f"it is not valid TOML ({error})") from None

    def put(self, keys: Keys, value: dict[str, Any]) -> None:
        def change(document: Any, new_table: Callable[[], Any]) -> None:
            table = document
            for key in keys:
                if key not in table:
                    table[key] = new_table()
                if not isinstance(table := table[key], MutableMapping):
                    raise self.refusal(f'"{key}" is no table')
            for name in table.keys() - value.keys():
                del table[name]
            table.update({name: each for name, each in value.items() if table.get(name) != each})

        self._edit(keys, change, self._with_table(keys, value))

    def drop(self, keys: Keys) -> None:
        def change(document: Any, _: object) -> None:
            for key in keys[:-1]:
                document = document[key]
            del document[keys[-1]]

        self._edit(keys, change, self._without_table(keys))

    def is_blank(self) -> bool:
        return not self.text.strip()

    def spell(self, entries: Entries) -> str:
        tables = (tomlkit.dumps(nested(keys, value)).strip() for keys, value in entries.items())
        return "\n\n".join(tables)

    def _with_table(self, keys: Keys, value: dict[str, Any]) -> str:
        """It goes before the file's last line end, if that has one, so that the end stays."""
        table = self.spell({keys: value}).replace("\n", self.newline)
        if not self.text:
            return table + self.newline
        body = re.sub(r"\r?\n\Z", "", self.text)
        return f"{body}{self.newline}{self.newline}{table}{self.text[len(body) :]}"

    def _without_table(self, keys: Keys) -> str:
        text = self.text
        for found in reversed([*_SECTION.finditer(text)]):
            if keys[-1] in found["heading"] and _keys_of(found)[: len(keys)] == keys:
                rest = text[found.end() :]
                if not found["lead"]:
                    rest = re.sub(r"\A(\r?\n){1,2}", "", rest)
                text = text[: found.start()] + rest
        return text

    def _edit(self, keys: Keys, change: Callable[[Any, Any], None], as_text: str) -> None:
        change(wanted := deepcopy(self.data), dict)
        if self._adopt(as_text, keys, wanted):
            return
        change(document := tomlkit.parse(self.text), tomlkit.inline_table)
        if not self._adopt(document.as_string(), keys, wanted):
            raise self.refusal(f"its `{keys[0]}` must be written as [tables]")

    def _adopt(self, text: str, keys: Keys, wanted: dict[str, Any]) -> bool:
        """Take the text if it means what is wanted."""
        with suppress(TOMLKitError):
            if _pruned(data := _parse(text), keys[:-1]) == _pruned(wanted, keys[:-1]):
                self.text, self.data = text, data
                return True
        return False


def _parse(text: str) -> dict[str, Any]:
    return tomlkit.parse(text).unwrap()


def _keys_of(section: re.Match[str]) -> Keys:
    """There are none if it only looks like a heading, as inside a string."""
    keys: list[str] = []
    with suppress(TOMLKitError):
        _parse(section.string[: section.start()])
        table: Any = _parse(section["heading"])
        while table and isinstance(table, dict):
            ((key, table),) = table.items()
            keys.append(key)
    return tuple(keys)


def _pruned(table: Any, keys: Keys) -> Any:
    """Without empty tables along the keys: one with no heading goes with the last table in it."""
    if not (keys and isinstance(table, dict) and keys[0] in table):
        return table
    rest = {key: value for key, value in table.items() if key != keys[0]}
    inner = _pruned(table[keys[0]], keys[1:])
    return rest if inner == {} else rest | {keys[0]: inner}
