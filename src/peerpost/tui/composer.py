"""The screen for writing a message. A refusal is shown beside the text, which stays."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static, TextArea

from peerpost.core import wording
from peerpost.core.errors import PeerpostError
from peerpost.core.records import Draft
from peerpost.core.text import printable
from peerpost.tui import lines
from peerpost.tui.prose import Prose

_KEYS = ("^s", "send"), ("^t", "kind"), ("tab", "other field"), ("esc", "back")
_MANNERS = {
    "a message": (False, None),
    "a question that wants an answer": (True, None),
    "a message that wakes groups too": (False, True),
    "a quiet message that wakes nobody": (False, False),
}


class Composer(Screen[Draft | None]):
    """It ends with the draft if that is still unsent."""

    BINDINGS: ClassVar[list[BindingType]] = [
        # With no priority, so that they wait their turn behind what was typed before them.
        Binding("escape", "leave"),
        Binding("ctrl+s", "send"),
        Binding("ctrl+t", "next_manner"),
        Binding("tab", "app.focus_next", priority=True),
    ]

    def __init__(
        self, draft: Draft, addresses: Sequence[str], send: Callable[[Draft], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._draft, self._addresses, self._send = draft, addresses, send
        self._manner = [*_MANNERS.values()].index((draft.asks, draft.wake))

    def compose(self) -> ComposeResult:
        to = Input(
            self._draft.to,
            placeholder="name, name, +repo or +group",
            suggester=SuggestFromList(self._addresses),
            disabled=bool(self._draft.reply_to),
            classes="panel",
        )
        to.border_title = "To"
        to.cursor_blink = False
        yield to
        body = TextArea(self._draft.text, highlight_cursor_line=False, classes="panel")
        body.cursor_blink = False
        yield body
        yield Prose(classes="outcome")
        yield Static(lines.keys(*_KEYS), classes="keys")

    def on_mount(self) -> None:
        self._show_manner()
        body = self.query_one(TextArea)
        body.move_cursor(body.document.end)
        self.set_focus(body if self._draft.to else self.query_one(Input))

    def on_input_submitted(self) -> None:
        self.query_one(TextArea).focus()

    def _show_manner(self) -> None:
        answers = f", in answer to {self._draft.reply_to}" if self._draft.reply_to else ""
        self.query_one(TextArea).border_title = f"Write {[*_MANNERS][self._manner]}{answers}"

    def _written(self) -> Draft:
        asks, wake = [*_MANNERS.values()][self._manner]
        to, text = self.query_one(Input).value, self.query_one(TextArea).text
        return self._draft._replace(to=to, text=text, asks=asks, wake=wake)

    def action_next_manner(self) -> None:
        self._manner = (self._manner + 1) % len(_MANNERS)
        self._show_manner()

    def action_leave(self) -> None:
        self.dismiss(self._written())

    async def action_send(self) -> None:
        try:
            await self._send(self._written())
        except PeerpostError as error:
            refusal = Text(printable(wording.refusal(error)), "red")
            (outcome := self.query_one(Prose)).update(refusal, printable(error.message))
            copy = [("^o", "copy")] if outcome.commands else []
            self.query_one(".keys", Static).update(lines.keys(*_KEYS, *copy))
        else:
            self.dismiss(None)
