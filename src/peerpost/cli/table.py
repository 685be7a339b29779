"""Rows in columns, with numbered notes. rich's Table is too slow for thousands of rows."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from peerpost.cli import screen
from peerpost.cli.screen import Line, Span
from peerpost.core import layout
from peerpost.core.records import Session

GAP = "  "


class Column(NamedTuple):
    heading: str
    least: int | None = None  # the width to which it may be cut; None for never
    weight: int = 1  # its share of the room, where several are cut


class Table:
    def __init__(self, columns: Sequence[Column], rows: Sequence[Sequence[Span]]) -> None:
        """The cells must be printable lines. A later column with nothing in it is left out."""
        places = [p for p in range(len(columns)) if p == 0 or any(row[p][0] for row in rows)]
        self._columns = columns
        self._widths = {
            place: max(map(layout.cells, {columns[place].heading, *(r[place][0] for r in rows)}))
            for place in places
        }
        if width := screen.table_width():
            self._narrow_to(width)

    def _narrow_to(self, width: int) -> None:
        widths, columns = self._widths, self._columns
        for _ in range(sum(widths.values()) + len(GAP) * (len(widths) - 1) - width):
            spare = [p for p in widths if widths[p] > (columns[p].least or widths[p])]
            if not spare:
                break
            widths[max(spare, key=lambda place: widths[place] / columns[place].weight)] -= 1

    def header(self) -> Line:
        return self.line([(column.heading, "dim") for column in self._columns])

    def line(self, row: Sequence[Span]) -> Line:
        spans = [_fitted(row[place], width) for place, width in self._widths.items()]
        while len(spans) > 1 and spans[-1][0].isspace():
            spans.pop()
        spans[-1] = spans[-1][0].rstrip(), spans[-1][1]
        return spans


@cache  # most cells of a column are alike
def _fitted(cell: Span, width: int) -> Span:
    shown = layout.cut(cell[0], width)
    return shown + " " * (width - layout.cells(shown)) + GAP, cell[1]


class Notes:
    """What is said of the rows. Texts that differ only in their commands stand once."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, ...], int] = {}
        self._texts: dict[int, dict[str, Session]] = {}

    def mark(self, session: Session, texts: Iterable[str | None]) -> str:
        """Take in what is said of one session, and give the mark for its row."""
        numbers = []
        for text in filter(None, texts):
            number = self._numbers.setdefault((*text.split("`")[::2],), len(self._numbers) + 1)
            self._texts.setdefault(number, {})[text] = session
            numbers.append(str(number))
        return f" [{','.join(numbers)}]" if numbers else ""

    def lines(self) -> list[Line]:
        return [
            line
            for number, texts in self._texts.items()
            for line in screen.paragraph(_for_all(texts), (f"[{number}] ", "bold"))
        ]


def _for_all(texts: dict[str, Session]) -> str:
    first = next(iter(texts))
    if len(texts) == 1:
        return first
    general = (
        text.replace(f" {each.address}`", " ADDRESS`").replace(
            f" {each.handle.partition('.')[0]}`", " ADDRESS`"
        )
        for text, each in texts.items()
    )
    if all(map((common := next(general)).__eq__, general)):
        return common
    return f"{first.partition(': ')[0]}: `peerpost show ADDRESS` says what to run"


def page(header: Line, rows: list[Line], notes: Notes, footer: str = "") -> list[Line]:
    """The table, arranged so that its header is on the screen when the prompt is back."""
    remarks, found = notes.lines(), screen.size()
    ending = screen.paragraph(footer, style="dim") if footer else []
    if found is None or 1 + len(rows) + _height([*remarks, *ending], found.columns) < found.lines:
        return [header, *rows, *remarks, *ending]
    if remarks:
        ending = screen.paragraph(f"Notes are above. {footer}".strip(), style="dim")
    last = max(found.lines - 2 - len(ending), 1)
    earlier = [header, *rows[:-last]] if rows[:-last] else []
    return [*remarks, *earlier, header, *rows[-last:], *ending]


def _height(lines: list[Line], width: int) -> int:
    return sum(-(-sum(layout.cells(text) for text, _ in line) // width) or 1 for line in lines)
