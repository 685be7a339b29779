"""Messages, receipts, tasks and the log, laid out for a terminal or a pipe."""

import time
from collections.abc import Iterable

from peerpost.cli import screen, table
from peerpost.cli.screen import Line, Span
from peerpost.cli.table import Column
from peerpost.core import envelope, layout, looks, wording
from peerpost.core.records import Delivery, LogEntry, Message, Receipt, Task, is_remote
from peerpost.core.text import clock_time, one_line, span, unbroken

_STATE_CELLS = len("collected")
_STALLS = {
    "held": "its mail is held: `peerpost approve` lists it",
    "needs-person": "a dialog is open there: answer it",
}
_TASK_COLUMNS = (
    Column("ID"),
    Column("AGE"),
    Column("FROM", 6),
    Column("TO", 6),
    Column("STATE"),
    Column("TASK", 12, 3),
    Column("PROGRESS"),
)


def letter(message: Message) -> list[Line]:
    when = clock_time(message.sent_at)
    facts = [when.removeprefix(time.strftime("%Y-")) if screen.size() else when]
    if message.reply_to:
        facts.append(f"{envelope.relation(message.outcome)} {message.reply_to}")
    if message.asks:
        facts.append(f"asks for `peerpost reply {message.id}`")
    lead = (f"{message.id} from ", ""), (message.sender.address, "bold"), (", ", "")
    heading = screen.paragraph(", ".join(facts), *lead, hang=0, style="dim")
    return [*heading, *screen.quoted(message.body)]


def history(receipt: Receipt) -> list[Line]:
    """A receipt with all that has happened to it, and its text."""
    lines: list[Line] = []
    for delivery in receipt.deliveries:
        lines += screen.delivery(receipt.id, delivery)
        for at, state, detail in delivery.events:
            when = time.strftime("  %m-%d %H:%M:%S  ", time.localtime(at))
            word, said = _event(state, detail)
            lead = (when, "dim"), screen.word(word, _STATE_CELLS + 2 if said else 0)
            lines += screen.paragraph(said, *lead)
    if receipt.body is not None:
        lines += [[(receipt.sender.address, "bold"), (" wrote:", "")], *screen.quoted(receipt.body)]
    return lines


def _event(state: str, detail: str | None) -> tuple[str, str]:
    return ("collected", "") if detail == "ack" else (state, unbroken(detail or ""))


def held(receipts: Iterable[Receipt]) -> list[Line]:
    return screen.spaced(
        [
            *screen.receipts([each._replace(deliveries=_held_ones(each))]),
            *screen.paragraph(
                one_line(each.body or ""), (f"  {each.sender.address}: ", "bold"), hang=4
            ),
        ]
        for each in receipts
    )


def _held_ones(receipt: Receipt) -> list[Delivery]:
    return [each for each in receipt.deliveries if each.state == "held"]


def tasks(found: list[Task], now: float) -> list[Line]:
    """With little room, progress stands below its task and a stall is explained in a note."""
    is_fitted, notes = screen.table_width() is not None, table.Notes()
    rows: list[tuple[Span, ...]] = []
    for task in found:
        parties = [looks.name(s) if is_fitted else s.address for s in (task.sender, task.to)]
        word = "stalled" if task.stalled else task.state
        mark = notes.mark(task.to, [_why_stalled(task)])
        rows.append(
            (
                (task.id, "dim"),
                (span(now - task.sent_at), "dim"),
                *((each, "") for each in parties),
                ((word if is_fitted else wording.task_state(task)) + mark, looks.STYLES[word]),
                (one_line(task.summary), ""),
                ("" if is_fitted else one_line(task.progress or ""), ""),
            )
        )
        if is_fitted and task.progress:
            blank = ("", "")
            rows.append((*[blank] * 5, (f"↳ {one_line(task.progress)}", "dim"), blank))
    made = table.Table(_TASK_COLUMNS, rows)
    return table.page(made.header(), [*map(made.line, rows)], notes)


def _why_stalled(task: Task) -> str | None:
    if task.stalled is None:
        return None
    if is_remote(task.to.id):
        return f"{task.stalled}, on another machine: its person can see to that"
    why = _STALLS.get(task.stalled) or task.to.why
    return unbroken(why or f"{task.stalled}: `peerpost doctor` says why")


class Log:
    """One line for each event. Its columns widen as longer names come by."""

    def __init__(self, profile: str) -> None:
        self._ending, self._party_cells = f".{profile}", 0

    def lines(self, entries: list[LogEntry]) -> list[Line]:
        width = screen.table_width()
        parties = [self._parties(each, width) for each in entries]
        self._party_cells = max([self._party_cells, *map(layout.cells, parties)])
        return [self._line(*each, width) for each in zip(entries, parties, strict=True)]

    def _parties(self, entry: LogEntry, width: int | None) -> str:
        if width is None:
            return f"{entry.sender} -> {entry.to}"
        names = (each.removesuffix(self._ending) for each in (entry.sender, entry.to))
        return " → ".join(layout.cut(each, width // 7) for each in names)

    def _line(self, entry: LogEntry, parties: str, width: int | None) -> Line:
        word, detail = _event(entry.state, entry.detail)
        then, form = time.localtime(entry.at), "%m-%d %H:%M:%S"
        if width:
            form = "%H:%M:%S" if then[:3] == time.localtime()[:3] else "%b %d  "
        gap = table.GAP if width is None else " "
        spans = [
            (time.strftime(form, then) + gap, "dim"),
            screen.word(word, _STATE_CELLS + len(gap)),
            (entry.id + gap, "dim"),
            (parties.ljust(self._party_cells), ""),
        ]
        if width is None:
            said = filter(None, (detail, entry.preview and f'"{entry.preview}"'))
            return [*spans, ("".join(gap + each for each in said), "")]
        room = width - sum(layout.cells(text) for text, _ in spans)
        preview = layout.cut(f"  {entry.preview}", room) if entry.preview else ""
        room -= layout.cells(preview)
        # A reason is shown whole or not at all, since it may hold a command.
        fits = detail and layout.cells(detail) + 4 <= room
        return [*spans, (preview, ""), (f"  ({detail})" if fits else "", "dim")]
