"""Matching literal text in any letter case, and cutting an excerpt around the match."""

import re
from bisect import bisect_left, bisect_right

from peerpost.core.text import storable

_BEFORE_CHARS = 70
_AFTER_CHARS = 110
_MATCH_CHARS = 300
# SQLite ends text at the first, and reads the others as U+FFFD.
_UNINDEXABLE = "\0\ufffe\uffff"


def clean(text: str) -> str:
    """The form in which both passages and queries are compared."""
    text = storable(text)
    for character in _UNINDEXABLE:
        text = text.replace(character, "\ufffd")
    return text.replace("\r\n", "\n")


def fold(text: str) -> str:
    """Each character folds by itself, to one or more, so pieces fold like the whole."""
    return text.replace("İ", "i").casefold()


def locate(needle: str, text: str, start: int = 0) -> tuple[int, int] | None:
    """Where the folded needle first stands in the text, from `start` on."""
    rest = text[start:]
    folded = fold(rest)
    if (first := folded.find(needle)) < 0:
        return None
    stop = first + len(needle)
    if len(folded) != len(rest):  # as where ß became ss

        def folded_length(chars: int) -> int:
            return len(fold(rest[:chars]))

        lengths = range(min(len(rest), stop) + 1)
        first = bisect_right(lengths, first, key=folded_length) - 1
        stop = bisect_left(lengths, stop, key=folded_length)
    return start + first, start + stop


def excerpt(text: str, first: int, stop: int) -> tuple[str, tuple[int, int]]:
    """The match with a little on each side, and its place in that."""
    stop = min(stop, first + _MATCH_CHARS)
    begin, end = max(0, first - _BEFORE_CHARS), stop + _AFTER_CHARS
    lead = ("…" if begin else "") + text[begin:first]
    shown = lead + text[first:end] + ("…" if end < len(text) else "")
    return shown, (len(lead), len(lead) + stop - first)


def unquoted(text: str) -> str:
    """Folded, and without what shells and JSON add to a text or change in it."""
    return re.sub(r"""\\[nrt]|[\s\\'"]""", "", fold(text))
