"""Laying text out. A terminal gets colours and lines that fit; a pipe gets all of it, plain."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from peerpost.core import layout, looks, wording
from peerpost.core.records import Delivery, Receipt
from peerpost.core.text import printable

Span = tuple[str, str]  # text, and its style, such as "bold red"
Line = Sequence[Span]
_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "magenta": "35", "cyan": "36"}


def size(stream: TextIO | None = None) -> os.terminal_size | None:
    """None if the stream is no terminal."""
    stream = stream or sys.stdout
    if not stream.isatty():
        return None
    try:
        columns, lines = os.get_terminal_size(stream.fileno())
    except OSError:  # Windows calls NUL a terminal
        return None
    return os.terminal_size((_chosen_width() or columns or 80, lines or 24))


def _chosen_width() -> int | None:
    chosen = os.environ.get("COLUMNS", "")
    return int(chosen) or None if chosen.isdecimal() else None


def table_width() -> int | None:
    """None if nothing is to be cut. COLUMNS asks for a width in a pipe too."""
    return found.columns if (found := size()) else _chosen_width()


def render(lines: Sequence[Line], stream: TextIO) -> str:
    """The only place where escape codes are written. Those in the text are spelled out."""
    if not _has_colour(stream):
        return "\n".join(printable("".join([text for text, _ in line])) for line in lines)
    return "\n".join("".join(map(_painted, line)) for line in lines)


def _has_colour(stream: TextIO) -> bool:
    # The older Windows console sets neither variable, and would print the codes.
    kind = os.environ.get("TERM") or os.environ.get("WT_SESSION") or "dumb"
    return stream.isatty() and kind != "dumb" and not os.environ.get("NO_COLOR")


def _painted(span: Span) -> str:
    text, codes = printable(span[0]), ";".join(map(_CODES.__getitem__, span[1].split()))
    return f"\x1b[{codes}m{text}\x1b[0m" if codes and text.strip() else text


def word(text: str, width: int = 0) -> Span:
    """A state or an activity, in its colour."""
    return text.ljust(width), looks.STYLES.get(text, "")


def quoted(text: str) -> list[Line]:
    """Someone's own text, unbroken. It is indented, so that it cannot pose as a heading."""
    return [[(f"  {line}" if line else "", "")] for line in printable(text.rstrip()).split("\n")]


def paragraph(
    text: str,
    *lead: Span,
    hang: int | None = None,
    style: str = "",
    stream: TextIO | None = None,
) -> list[Line]:
    """Our own sentences, after `lead`. Later lines begin below the text, or at column `hang`."""
    if (found := size(stream)) is None:
        return [[*lead, (text, "")]]
    first = sum(layout.cells(each) for each, _ in lead)
    hang = first if hang is None else hang
    lines: list[Line] = []
    for given in printable(_with_tilde(text)).split("\n"):
        if lines and given.startswith(" "):  # a snippet to paste
            lines.append([(given, style)])
            continue
        begun = lead if not lines else [(" " * hang, "")]
        head = layout.wrap(given, found.columns - (hang if lines else first))[0]
        lines.append([*begun, *_with_commands(head, style)])
        if rest := given[len(head) :].lstrip():
            later = layout.wrap(rest, found.columns - hang)
            lines += [[(" " * hang, ""), *_with_commands(each, style)] for each in later]
    return lines


def prose(text: str, stream: TextIO | None = None) -> list[Line]:
    """A paragraph for each line, at that line's indent."""
    parts = ((line[: len(line) - len(line.lstrip())], line.lstrip()) for line in text.splitlines())
    return [
        line for indent, words in parts for line in paragraph(words, (indent, ""), stream=stream)
    ]


def spaced(blocks: Iterable[list[Line]]) -> list[Line]:
    """With an empty line between them."""
    return [line for block in blocks if block for line in ([], *block)][1:]


def delivery(message_id: str, delivery: Delivery) -> list[Line]:
    state, _, rest = wording.delivery(message_id, delivery).partition(" ")
    return paragraph(rest, word(state), (" ", ""), hang=2)


def receipts(found: Iterable[Receipt]) -> list[Line]:
    return [line for r in found for each in r.deliveries for line in delivery(r.id, each)]


def _with_tilde(text: str) -> str:
    """Commands and snippets keep their full paths, since ~ means nothing inside quotes."""
    home = re.escape(os.path.expanduser("~").rstrip(os.sep) + os.sep)
    pattern = rf"(?m){layout.COMMAND}|(^ .*)|(?<!\S){home}"
    return re.sub(pattern, lambda found: found[1] or found[2] or f"~{os.sep}", text)


def _with_commands(text: str, style: str) -> Iterator[Span]:
    for number, part in enumerate(re.split(layout.COMMAND, text)):
        yield part, looks.COMMAND_STYLE if number % 2 else style
