"""Sentences that are broken between words, and never within a command."""

import re

from rich.cells import chop_cells
from rich.text import Text
from textual.widget import Widget

from peerpost.core import layout, looks


class Prose(Widget):
    """A command that is wider than the screen is cut. `c` gives all of it."""

    def __init__(self, text: Text | None = None, *, classes: str, lead: str = "") -> None:
        super().__init__(classes=classes)
        self.text, self._lead = text or Text(), lead
        self.commands: list[str] = []

    def update(self, text: Text, advice: str = "") -> None:
        """Only the commands in `advice` can be copied. It must hold no peer's words."""
        self.commands = [each.strip("`") for each in re.findall(layout.COMMAND, advice)]
        if (text, text.style) != (self.text, self.text.style):
            self.text = text
            self.refresh(layout=True)

    def _wrapped(self, width: int) -> list[str]:
        room = max(width - len(self._lead), 1)
        lines = (line for each in self.text.plain.split("\n") for line in layout.wrap(each, room))
        return [
            part
            for line in lines
            for part in ([line] if re.search(layout.COMMAND, line) else chop_cells(line, room))
        ] or [""]

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._wrapped(width))

    def render(self) -> Text:
        width, height = self.content_size
        wrapped = self._wrapped(width)
        if 0 < height < len(wrapped):
            wrapped[height - 1 :] = [" ".join(wrapped[height - 1 :])]
        shown: list[Text] = []
        for line in wrapped:
            text = Text(line, self.text.style)
            text.highlight_regex(layout.COMMAND, looks.COMMAND_STYLE)
            text = Text.assemble((" " * len(self._lead) if shown else self._lead, "dim"), text)
            text.truncate(width, overflow="ellipsis")
            shown.append(text)
        return Text("\n").join(shown)
