"""A list whose cursor stays on its row while rows come and go around it.

Approving acts on the cursor, so a message that arrives must never slide under it.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Row(NamedTuple):
    text: Text
    key: str | int | None = None  # None for a line that cannot be chosen
    subject: Any = None


class Listing(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "leap(-1)"),
        Binding("end", "leap(1)"),
    ]

    class Moved(Message):
        """The cursor or the focus is somewhere else."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = ()
        self._choices: list[int] = []
        self._place = 0

    @property
    def current(self) -> Row | None:
        return self.rows[self._choices[self._place]] if self._choices else None

    def show(self, rows: Sequence[Row]) -> None:
        before = self.current
        # Unattended, it keeps showing its top, where the news is.
        stays = before and (self.has_focus or self._place or not self.screen.is_active)
        has_shrunk, self.rows = len(rows) < len(self.rows), rows
        self._choices = [line for line, row in enumerate(rows) if row.key is not None]
        keys = [rows[line].key for line in self._choices]
        self.virtual_size = Size(0, len(rows))
        kept = keys.index(before.key) if before and stays and before.key in keys else self._place
        self._go(kept, follow=has_shrunk or kept != self._place)

    def _go(self, place: int, *, follow: bool = True) -> None:
        self._place = max(0, min(place, len(self._choices) - 1))
        if self._choices and follow:
            region = Region(0, self._choices[self._place], 1, 1)
            self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, steps: int) -> None:
        self._go(self._place + steps)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self.size.height)

    def action_leap(self, direction: int) -> None:
        self.action_move(direction * len(self.rows))

    def on_focus(self) -> None:
        self.action_move(0)

    def on_resize(self) -> None:
        self.action_move(0)

    def on_blur(self) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (line := offset.y + self.scroll_offset.y) in self._choices:
            self._go(self._choices.index(line))

    def render_line(self, y: int) -> Strip:
        line, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if line >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        row = self.rows[line]
        is_chosen = self.has_focus and row is self.current
        text = Text(row.text.plain) if is_chosen else row.text.copy()
        text.truncate(width, overflow="ellipsis", pad=True)
        text.stylize("reverse" if is_chosen else "none")
        return Strip(text.render(self.app.console), width).apply_style(self.rich_style)
