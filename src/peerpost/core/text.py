"""Text for people and models: ages, counts, and other people's text made safe to show."""

import codecs
import re
import time
from collections.abc import Sequence

from peerpost.core import limits
from peerpost.core.errors import UsageError

# Terminal controls, line separators and the marks that reorder text. Tab and newline may stay.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
BYTE_ORDER_MARK = "\ufeff"
_REMEDY_CHARS = 5000  # room for the longest path
_UNITS_S = {"d": limits.DAY_S, "h": limits.HOUR_S, "m": limits.MINUTE_S, "s": 1}


def decode(data: bytes) -> tuple[str, str]:
    """The text of a file that a person saved, and its encoding: UTF-8, or UTF-16 with a mark.

    UTF-32 begins like UTF-16, and must fail instead of being misread. Raises UnicodeDecodeError.
    """
    encoding = "utf-8" if data[:4] == codecs.BOM_UTF32_LE else _UTF_16.get(data[:2], "utf-8")
    return data.decode(encoding).removeprefix(BYTE_ORDER_MARK), encoding


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey."""
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, chars: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= chars else line[: chars - 1] + "…"


def unbroken(text: str) -> str:
    """A remedy or a path as one line. Its spaces stay as they are, or a command would not work."""
    return printable(text[:_REMEDY_CHARS]).replace("\n", " ").replace("\t", " ")


def storable(text: str) -> str:
    """Replace lone surrogates, which JSON and file names can hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def span(seconds: float) -> str:
    for unit, size in (("d", limits.DAY_S), ("h", limits.HOUR_S), ("min", limits.MINUTE_S)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit}"
    return f"{max(0, int(seconds))} s"


def clock_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """Name a few and count the rest."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest


def parse_duration(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise UsageError(
            "usage",
            f"'{one_line(text, 40)}' is no length of time. "
            "Write seconds, or a number with s, m, h or d, such as 90s or 2h.",
        )
    return float(found[1]) * _UNITS_S[found[2] or "s"]
