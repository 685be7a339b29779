"""Screens for reading: a message's thread with its events, one session, and the help."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from peerpost.actions.overview import Overview
from peerpost.core import looks, wording
from peerpost.core.records import Receipt, Session, Task, Turn
from peerpost.core.text import clock_time, one_line, printable, unbroken
from peerpost.tui import lines
from peerpost.tui.prose import Prose

_NEIGHBOUR_CHARS = 2000
_KEYS = {
    "↑ ↓  j k": "move; also Page Up, Page Down, Home and End",
    "tab": "switch between sessions and mail",
    "enter": "open a session or a thread. Mail for you is then collected",
    "w  r": "write; reply to mail that is for you",
    "a  d": "approve or deny held mail",
    "n  u": "start a new worker; resume a stopped session",
    "t": "attach to a session in the background",
    "x  y": "stop a session; confirm that",
    "c": "copy the command that is shown, and print it unbroken",
    "/": "filter both lists, as by a name, task or held. esc clears it",
    "s": "add all stopped and archived sessions",
    "q": "go back, or quit",
}
_WORDS = {
    "needs you": "a dialog is open in that session",
    "for you": "mail for you to read, or a task for you to answer",
    "held": "it waits for you to approve it",
    "stalled": "a task that cannot go on",
    "stuck": "other mail that should have woken its session, and cannot",
    "offered": "given to the client, with no proof yet",
    "seen": "a model has answered with all of it in its context",
}


class Block(NamedTuple):
    classes: str  # that style it
    text: Text
    label: str | None = None  # with one, even an empty one, the text is ours and may hold commands


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss")]

    def __init__(self, heading: str, read: Callable[[Overview], Sequence[Block]]) -> None:
        super().__init__()
        self.read, self._scroll = read, VerticalScroll(classes="panel")
        self._scroll.border_title = Text(heading)
        self._shown: list[tuple[Block, Static | Prose]] = []

    def compose(self) -> ComposeResult:
        yield self._scroll
        yield Prose(classes="outcome")
        yield Static(classes="keys")

    def show(self, blocks: Sequence[Block]) -> None:
        """In place, so that a new event does not move the text that is being read."""
        if not self._scroll.is_attached:  # it was closed while its text was being read
            return
        is_first = not self._shown
        for place, block in enumerate(blocks):
            if place < len(self._shown) and block.label != self._shown[place][0].label:
                self._keep(place)
            if place == len(self._shown):
                widget = (
                    Static(block.text, classes=block.classes)
                    if block.label is None
                    else Prose(block.text, classes=block.classes, lead=block.label)
                )
                self._shown.append((block, widget))
                self._scroll.mount(widget)
            elif block != self._shown[place][0]:
                widget = self._shown[place][1]
                widget.set_classes(block.classes).update(block.text)
                self._shown[place] = block, widget
        self._keep(len(blocks))
        for chosen in self._scroll.query(".chosen") if is_first else ():
            self.call_after_refresh(chosen.scroll_visible, animate=False, top=True)

    def _keep(self, number: int) -> None:
        while len(self._shown) > number:
            self._shown.pop()[1].remove()


class Help(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "dismiss")]

    def __init__(self) -> None:
        super().__init__("Help", lambda _: [*_help()])


def _help() -> Iterator[Block]:
    for classes, meanings in (("facts", _KEYS), ("heading", _WORDS)):
        listed = (
            Text.assemble((f"{key:<11}", looks.STYLES.get(key, "bold")), meaning)
            for key, meaning in meanings.items()
        )
        yield Block(classes, Text("\n").join(listed))


def thread(receipts: Sequence[Receipt], chosen: str) -> Iterator[Block]:
    for receipt in receipts:
        names = ", ".join(looks.name(each.to) for each in receipt.deliveries)
        facts = [receipt.id, clock_time(receipt.sent_at)]
        facts += [f"answers {receipt.reply_to}"] if receipt.reply_to else []
        is_chosen, body = receipt.id == chosen, receipt.body or ""
        heading = Text.assemble(
            (f"{looks.name(receipt.sender)} → {names}", "bold reverse" if is_chosen else "bold"),
            (f"  {', '.join(facts)}", "dim"),
        )
        yield Block("heading chosen" if is_chosen else "heading", heading)
        yield Block("quoted", _quoted(body, None if is_chosen else _NEIGHBOUR_CHARS))
        for delivery in receipt.deliveries:
            told = {note.text for note in delivery.notes}
            trail = [
                Text.assemble(
                    (time.strftime("%H:%M:%S ", time.localtime(event.at)), "dim"),
                    lines.word("collected" if event.detail == "ack" else event.state),
                    f"{looks.name(delivery.to)}  ",
                    ("" if event.detail in ("ack", *told) else unbroken(event.detail or ""), "dim"),
                )
                for event in delivery.events
            ]
            yield Block("facts trail", Text("\n").join(trail))
            for note in delivery.notes:
                yield Block("note", Text(unbroken(note.text)), "")


def session(session: Session, turns: Sequence[Turn], tasks: Sequence[Task]) -> Iterator[Block]:
    for key, value in wording.facts(session, tasks):
        yield Block("facts", Text(wording.path(value) if key == "folder" else value), f"{key:<9}")
    for turn in turns:
        if turn.role == "tool":
            yield Block("heading", Text(f"tool: {one_line(turn.text)}", "dim"))
            continue
        when = f"  {clock_time(turn.at)}" if turn.at else ""
        yield Block("heading", Text.assemble((turn.role, "bold"), (when, "dim")))
        yield Block("quoted", _quoted(turn.text, _NEIGHBOUR_CHARS))


def _quoted(text: str, chars: int | None) -> Text:
    rest = len(text[chars:]) if chars else 0
    more = f"… and {rest:,} more characters" if rest else ""
    return Text.assemble(printable(text[:chars].rstrip()), (more, "dim"))
