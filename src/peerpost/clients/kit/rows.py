"""Reading JSON that a client wrote, trusting none of its types."""

import json
import math
from collections.abc import Mapping
from typing import Any

from peerpost.core.text import storable
from peerpost.host import files

Row = dict[str, Any]
LOOK_BACK_BYTES = 16 * 1024 * 1024  # how much of a transcript is read backwards, at the most
_LATEST_S = 32_503_680_000  # the year 3000


def parse(line: bytes | str) -> Row:
    """The object on the line, or an empty one."""
    try:
        row = json.loads(line if isinstance(line, str) else line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def parse_value(text: str) -> Any:
    """The JSON value of any type that the text spells, or None."""
    return parse(f'{{"value":{text}}}').get("value")


def from_file(path: str) -> Row:
    """The object in a JSON file, or an empty one."""
    try:
        return files.read_object(path)
    except (OSError, ValueError):
        return {}


def text(row: Mapping[str, Any], key: str) -> str | None:
    value = row.get(key)
    return storable(value) if isinstance(value, str) and value and "\0" not in value else None


def number(row: Mapping[str, Any], key: str) -> int | None:
    value = row.get(key)
    return value if type(value) is int else None


def part(row: Mapping[str, Any], key: str) -> Row:
    value = row.get(key)
    return value if isinstance(value, dict) else {}


def parts(row: Mapping[str, Any], key: str) -> list[Row]:
    return objects_in(row.get(key))


def objects_in(value: Any) -> list[Row]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def moment(row: Mapping[str, Any], key: str) -> float | None:
    """Seconds since the epoch, from milliseconds or from ISO 8601."""
    value = row.get(key)
    if isinstance(value, str):
        from datetime import datetime

        try:
            value = datetime.fromisoformat(value).timestamp() * 1000
        except (ValueError, OverflowError, OSError):
            return None
    if isinstance(value, int | float) and 0 < value < _LATEST_S * 1000 and math.isfinite(value):
        return value / 1000
    return None
