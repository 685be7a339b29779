"""The main screen: sessions by repository above, mail below."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input, Static

from peerpost.actions.overview import Picture
from peerpost.tui import lines
from peerpost.tui.listing import Listing
from peerpost.tui.prose import Prose


class Board(Screen[None]):
    AUTO_FOCUS = "#sessions"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", priority=True),
        Binding("escape", "drop_filter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.sessions, self.mail = Listing("sessions"), Listing("mail")
        self.everyone = False
        self._summary = Static(id="summary")
        self._filter = Input(id="filter", select_on_focus=False)
        self._filter.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield self._summary
        panels = {"Filter": self._filter, "Sessions": self.sessions, "Mail": self.mail}
        for title, panel in panels.items():
            panel.border_title = title
            yield panel.add_class("panel")
        yield Prose(classes="outcome")
        yield Static(classes="keys")

    @property
    def subject(self) -> object:
        """What the cursor is on."""
        row = self.focused.current if isinstance(self.focused, Listing) else None
        return row.subject if row else None

    def show(self, picture: Picture | None) -> None:
        self.picture = picture
        if picture and self.sessions.is_attached and self.mail.is_attached:  # not while it closes
            wanted, width = self._filter.value.strip().lower(), self.size.width
            self._summary.update(lines.summary(picture))
            self.sessions.border_title = lines.sessions_title(picture, everyone=self.everyone)
            self.mail.border_title = lines.mail_title(picture)
            self.sessions.show([*lines.sessions(picture, wanted, width)])
            self.mail.show([*lines.mail(picture, wanted, width)])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "filter" and self._filter.has_focus)

    def on_resize(self) -> None:
        self.show(self.picture)

    def on_input_changed(self) -> None:
        self.show(self.picture)

    def on_input_submitted(self) -> None:
        self.sessions.focus()

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_drop_filter(self) -> None:
        if self._filter.has_focus:
            self.sessions.focus()
        self._filter.value, self._filter.display = "", False
