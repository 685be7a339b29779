"""Editing a JSON settings file in place. `json.dumps` would lay all of it out anew."""

import json
import re
from typing import Any, NamedTuple

from peerpost.host import files
from peerpost.host.settings_file import LISTED, Entries, Keys, SettingsFile, nested

_SPACE = " \t\r\n"
_BETWEEN = re.compile(f"[{_SPACE},:]*")
_decode_at = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    """Where a member of an object, or an item of a list, stands in the text."""

    name: Any
    start: int
    value_start: int
    end: int


class JsonFile(SettingsFile):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._splice(0, 0, "")

    def put(self, keys: Keys, value: Any) -> None:
        if not self.text.strip():
            self._splice(0, len(self.text), "{}" + self.newline)
        opening = self.text.index("{")
        for depth, key in enumerate(keys):
            is_item = value is LISTED and depth == len(keys) - 1
            if self.text[opening] != ("[" if is_item else "{"):
                kind = "list" if is_item else "object"
                raise self.refusal(f'"{keys[depth - 1]}" is no JSON {kind}')
            if not (found := self._find(opening, key)):
                self._insert(opening, nested(keys[depth:], value))
                return
            opening = found.value_start
        if found and value is not LISTED:
            self._splice(opening, found.end, self._laid_out(value, self._space_before(found.start)))

    def drop(self, keys: Keys) -> None:
        opening = self.text.index("{")
        for key in keys[:-1]:
            parent = self._find(opening, key)
            assert parent
            opening = parent.value_start
        while found := self._find(opening, keys[-1]):
            members = self._members(opening)
            if place := members.index(found):
                self._splice(members[place - 1].end, found.end, "")
            elif members[1:]:
                self._splice(found.start, members[1].start, "")
            elif self._space_before(found.start):
                self._splice(opening + 1, self._skip(found.end), "")
            else:
                self._splice(found.start, found.end, "")

    def is_blank(self) -> bool:
        return not self.data

    def spell(self, entries: Entries) -> str:
        whole: dict[str, Any] = {}
        for keys, value in entries.items():
            table = whole
            for key in keys[: -2 if value is LISTED else -1]:
                table = table.setdefault(key, {})
            if value is LISTED:
                table.setdefault(keys[-2], []).append(keys[-1])
            else:
                table[keys[-1]] = value
        return json.dumps(whole, indent=2, ensure_ascii=False)

    def _insert(self, opening: int, container: Any) -> None:
        """Add the container's one member at the end, spaced as `drop` expects to find it."""
        if members := self._members(opening):
            lead = self._space_before(members[-1].start)
            added = f",{lead}{self._member_text(container, lead)}"
            self._splice(members[-1].end, members[-1].end, added)
        elif self.text[opening + 1] in _SPACE:
            self._splice(opening + 1, opening + 1, self._member_text(container, ""))
        else:
            line = self.text[:opening].rpartition("\n")[2]
            margin = self.newline + line[: len(line) - len(line.lstrip())]
            self._splice(opening, opening + 2, self._laid_out(container, margin))

    def _member_text(self, container: Any, lead: str) -> str:
        if isinstance(container, list):
            return json.dumps(container[0])
        ((key, value),) = container.items()
        return f"{json.dumps(key)}: {self._laid_out(value, lead)}"

    def _laid_out(self, value: Any, lead: str) -> str:
        """Over several lines if the space that leads up to it has a line end."""
        if "\n" not in lead:
            return json.dumps(value, ensure_ascii=False)
        step = re.search(r'\n([ \t]+)"', self.text)
        text = json.dumps(value, indent=step[1] if step else "  ", ensure_ascii=False)
        return text.replace("\n", self.newline + lead.rpartition("\n")[2])

    def _find(self, opening: int, name: str) -> _Member | None:
        """Of two with one name, the last counts."""
        return next((each for each in reversed(self._members(opening)) if each.name == name), None)

    def _members(self, opening: int) -> list[_Member]:
        members, end = [], opening + 1
        while self.text[start := self._skip(end)] not in "]}":
            name, end = _decode_at(self.text, start)
            value_start = start
            if self.text[opening] == "{":
                _, end = _decode_at(self.text, value_start := self._skip(end))
            members.append(_Member(name, start, value_start, end))
        return members

    def _skip(self, position: int) -> int:
        between = _BETWEEN.match(self.text, position)
        assert between
        return between.end()

    def _space_before(self, position: int) -> str:
        return self.text[len(self.text[:position].rstrip(_SPACE)) : position]

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        try:
            self.data = files.parse_object(self.text) if self.text.strip() else {}
        except ValueError as error:
            raise self.refusal(str(error)) from None
