"""Editing a JSON settings file that belongs to the person."""

import json
import re
from typing import Any

from peerpost.host import files
from peerpost.host.text_file import TextFile


class JsonFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._file = TextFile(path)
        try:
            self.data = files.parse_object(self._file.text) if self._file.text.strip() else {}
        except ValueError as error:
            raise self._file.refusal(str(error)) from None

    def member(self, parent: dict[str, Any], key: str, kind: type) -> Any:
        """`parent[key]`, made if it is missing."""
        if not isinstance(value := parent.setdefault(key, kind()), kind):
            raise self._file.refusal(f'"{key}" is no JSON {"object" if kind is dict else "list"}')
        return value

    def save(self) -> None:
        found = re.search(r"\n([ \t]+)\S", self._file.text)
        indent = found[1] if found else "  "
        self._file.save(json.dumps(self.data, indent=indent, ensure_ascii=False) + "\n")
