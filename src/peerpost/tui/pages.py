"""Screens for reading: a message's thread with its events, and one session."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from peerpost.actions.overview import Overview
from peerpost.core import wording
from peerpost.core.records import Receipt, Session, Task, Turn
from peerpost.core.text import clock_time, one_line, printable
from peerpost.tui import lines

_NEIGHBOUR_CHARS = 2000
Block = tuple[str, Text]  # the classes that style it, and its text


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss")]

    def __init__(self, heading: str, read: Callable[[Overview], Sequence[Block]]) -> None:
        super().__init__()
        self.heading, self.read = heading, read
        self._shown: list[tuple[Block, Static]] = []

    def compose(self) -> ComposeResult:
        scroll = VerticalScroll(classes="panel")
        scroll.border_title = Text(self.heading)
        yield scroll
        yield Static(classes="outcome")
        yield Static(classes="keys")

    def show(self, blocks: Sequence[Block]) -> None:
        """In place, so that a new event does not move the text that is being read."""
        scroll, is_first = self.query_one(VerticalScroll), not self._shown
        for place, block in enumerate(blocks):
            if place == len(self._shown):
                widget = Static(block[1], classes=block[0])
                self._shown.append((block, widget))
                scroll.mount(widget)
            elif block != self._shown[place][0]:
                widget = self._shown[place][1]
                widget.set_classes(block[0]).update(block[1])
                self._shown[place] = block, widget
        while len(self._shown) > len(blocks):
            self._shown.pop()[1].remove()
        for chosen in scroll.query(".chosen") if is_first else ():
            self.call_after_refresh(chosen.scroll_visible, animate=False, top=True)


def thread(receipts: Sequence[Receipt], chosen: str) -> Iterator[Block]:
    for receipt in receipts:
        names = ", ".join(lines.name(each.to) for each in receipt.deliveries)
        facts = [receipt.id, clock_time(receipt.sent_at)]
        facts += [f"answers {receipt.reply_to}"] if receipt.reply_to else []
        is_chosen, body = receipt.id == chosen, receipt.body or ""
        heading = Text.assemble(
            (f"{lines.name(receipt.sender)} → {names}", "bold reverse" if is_chosen else "bold"),
            (f"  {', '.join(facts)}", "dim"),
        )
        yield "heading chosen" if is_chosen else "heading", heading
        yield "quoted", _quoted(body, None if is_chosen else _NEIGHBOUR_CHARS)
        for delivery in receipt.deliveries:
            trail = [
                Text.assemble(
                    (time.strftime("%H:%M:%S ", time.localtime(event.at)), "dim"),
                    lines.word("collected" if event.detail == "ack" else event.state),
                    f"{lines.name(delivery.to)}  ",
                    (one_line(event.detail or "", 400) if event.detail != "ack" else "", "dim"),
                )
                for event in delivery.events
            ]
            told = {event.detail for event in delivery.events}
            yield "facts", Text("\n").join(trail)
            for note in delivery.notes:
                if note.text not in told:
                    yield "note", Text(one_line(note.text, 400))


def session(session: Session, turns: Sequence[Turn], tasks: Sequence[Task]) -> Iterator[Block]:
    facts = {
        "id": session.id,
        "handle": session.handle,
        "title": session.title,
        "client": " ".join(filter(None, (session.client, session.surface))),
        "folder": session.cwd and wording.path(session.cwd),
        "branch": session.branch,
        "state": wording.activity(session),
        "reach": ": ".join(filter(None, (session.reach, session.why))),
        "tasks": "; ".join(f"{wording.task_state(each)}: {each.summary}" for each in tasks),
        "note": "; ".join(session.remarks),
    }
    listed = (
        Text.assemble((f"{key:<8}", "dim"), one_line(value, 400))
        for key, value in facts.items()
        if value
    )
    yield "facts", Text("\n").join(listed)
    for turn in turns:
        when = f"  {clock_time(turn.at)}" if turn.at else ""
        yield "heading", Text.assemble((turn.role, "bold"), (when, "dim"))
        yield "quoted", _quoted(turn.text, _NEIGHBOUR_CHARS)


def _quoted(text: str, chars: int | None) -> Text:
    rest = len(text[chars:]) if chars else 0
    more = f"… and {rest:,} more characters" if rest else ""
    return Text.assemble(printable(text[:chars].rstrip()), (more, "dim"))
