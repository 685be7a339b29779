"""Fitting text to a terminal's cells. A command, written between backticks, is never broken."""

import re
from collections.abc import Callable
from functools import cache

COMMAND = r"(`[^`\n]+`)"
_WORD = rf"(?:{COMMAND}|\S)+"


@cache
def _measure() -> Callable[[str], int]:
    from rich.cells import cell_len  # slow to load, and most text is ASCII

    return cell_len


def cells(text: str) -> int:
    return len(text) if text.isascii() else _measure()(text)


def cut(text: str, width: int) -> str:
    """The beginning of the text, with an ellipsis if there is more."""
    if cells(text) <= width:
        return text
    kept = text[: max(width - 1, 0)]
    while cells(kept) >= width and kept:
        kept = kept[:-1]
    return f"{kept.rstrip()}…"


def wrap(text: str, width: int) -> list[str]:
    """Break one line between words. A word or a command that is too long gets a line of its own."""
    lines, begin, end = [], 0, 0
    for word in re.finditer(_WORD, text):
        if end > begin and cells(text[begin : word.end()]) > width:
            lines.append(text[begin:end])
            begin = word.start()
        end = word.end()
    return [*lines, text[begin:end]]
