"""The screen for starting a worker. A refusal is shown beside the fields, which stay."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static, TextArea

from peerpost.actions import CLIENTS
from peerpost.core import wording
from peerpost.core.errors import PeerpostError
from peerpost.core.text import printable
from peerpost.core.workers import Order, Started
from peerpost.tui import lines
from peerpost.tui.prose import Prose

_KEYS = ("^s", "start"), ("^t", "worktree"), ("tab", "next field"), ("esc", "back")
_HINTS = {
    "name": "its nickname",
    "client": f"{', '.join(CLIENTS)}; or the first that is set up",
    "folder": "the one in which top runs",
    "model": "the client's default",
    "mode": "the client's default",
}


class NewWorker(Screen[Text | None]):
    """It ends with how the launch stands, unless the person leaves first."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("ctrl+s", "start"),
        Binding("ctrl+t", "toggle_worktree"),
        Binding("tab", "app.focus_next", priority=True),
        Binding("enter", "next_field", priority=True),  # before what is typed behind it
    ]

    def __init__(self, folder: str, start: Callable[[Order], Awaitable[Started]]) -> None:
        super().__init__()
        self._start, self._in_worktree = start, False
        self._fields = {
            key: Input(placeholder=hint, classes="panel") for key, hint in _HINTS.items()
        }
        self._fields["folder"].value = folder
        self._fields["client"].suggester = SuggestFromList(CLIENTS)
        self._first_task = TextArea(highlight_cursor_line=False, classes="panel")

    def compose(self) -> ComposeResult:
        for key, field in {**self._fields, "first task, if any": self._first_task}.items():
            assert isinstance(field, Input | TextArea)
            field.border_title, field.cursor_blink = key.capitalize(), False
            yield field
        yield Prose(Text("Start a worker in the background."), classes="outcome")
        yield Static(lines.keys(*_KEYS), classes="keys")

    def on_mount(self) -> None:
        self.set_focus(self._fields["name"])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "next_field" and self.focused is self._first_task)

    def action_next_field(self) -> None:
        self.focus_next()

    def action_toggle_worktree(self) -> None:
        self._in_worktree = not self._in_worktree
        title = "Folder, in a new git worktree" if self._in_worktree else "Folder"
        self._fields["folder"].border_title = title

    def action_start(self) -> None:
        self.query_one(Prose).update(Text("Starting…"))
        self.run_worker(self._launch(), exclusive=True)

    async def _launch(self) -> None:
        given = {key: field.value.strip() or None for key, field in self._fields.items()}
        name, task = given.pop("name") or "", self._first_task.text.strip() or None
        try:
            started = await self._start(Order(name, worktree=self._in_worktree, task=task, **given))
        except PeerpostError as error:
            failure = wording.refusal(error)
        else:
            if started.launch != "failed":
                self.dismiss(Text(printable(wording.started(name, started))))
                return
            failure = wording.started(name, started)
        self.query_one(Prose).update(Text(printable(failure), "red"))
