"""`peerpost search`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial

import click

from peerpost.actions import CLIENTS, searching
from peerpost.actions.calls import Timeout
from peerpost.actions.searching import OnProgress, wording
from peerpost.cli import screen
from peerpost.cli.invocation import SECONDS, WAIT_RAN_OUT, Invocation, command, complete_address
from peerpost.cli.screen import Line
from peerpost.core import layout
from peerpost.core.errors import UsageError
from peerpost.core.hits import Query
from peerpost.core.text import one_line, parse_duration


@command()
@click.argument("text")
@click.option(
    "--session", metavar="ADDRESS", shell_complete=complete_address, help="Only this session."
)
@click.option("--repo", metavar="PATH", help="Only sessions in this repository or folder.")
@click.option("--client", type=click.Choice(CLIENTS), help="Only this client's sessions.")
@click.option("--since", metavar="WHEN", help="An age such as 2h or 7d, or a date: 2026-03-01.")
@click.option("--page", default=1, type=click.IntRange(1), metavar="N", help="Show older hits.")
@click.option(
    "--limit",
    default=20,
    show_default=True,
    type=click.IntRange(1, searching.MOST_HITS),
    metavar="N",
    help="Hits on a page.",
)
@click.option("--wait", type=SECONDS, help="Index for this long, then search what there is.")
@click.option("--rebuild", is_flag=True, help="Discard the index first.")
def search(
    call: Invocation,
    text: str,
    session: str | None,
    repo: str | None,
    client: str | None,
    since: str | None,
    page: int,
    limit: int,
    wait: float | None,
    rebuild: bool,
) -> int:
    """Find literal text in the sessions' transcripts, newest first."""
    query = Query(text, session, repo, client, _moment(since), page, limit)
    timeout = None if wait is None else Timeout(wait)
    with _progress_bar() as on_progress:
        found = searching.search(call, query, timeout, on_progress, rebuild=rebuild)
    call.emit(found, lambda: _lines(wording.results(found, "add --page {}", _set_apart)))
    return WAIT_RAN_OUT if found.coverage.pending else 0


def _set_apart(match: str) -> str:
    """The wording spells out controls in other people's text, so these are ours."""
    return f"\0{match}\0"


def _lines(text: str) -> list[Line]:
    lines: list[Line] = []
    given = text.split("\n")
    for line, following in zip(given, [*given[1:], ""], strict=True):
        if "\0" in line:
            lines.append(_excerpt(*line.split("\0")))
        elif "\0" in following:
            address, gap, facts = line.partition("  ")
            lines += screen.paragraph(facts, (address, "bold"), (gap, ""), hang=2, style="dim")
        else:
            lines += screen.prose(line)
    return lines


def _excerpt(before: str, match: str, after: str) -> Line:
    """A terminal gets as much around the match as fits on its line."""
    mark, before = before[:4], before[4:]
    if found := screen.size():
        room = max(found.columns - layout.cells(mark + match), 2)
        before = layout.cut(before[::-1], max(room // 3, room - layout.cells(after)))[::-1]
        after = layout.cut(after, room - layout.cells(before))
    return [(mark, "dim"), (before, ""), (match, "bold red"), (after, "")]


def _moment(when: str | None) -> float | None:
    if when is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(when).timestamp()
    with suppress(UsageError):
        return time.time() - parse_duration(when)
    raise UsageError(
        "usage",
        f"'{one_line(when, 40)}' is no time. Give --since an age such as 90m, 2h or 7d, or a date "
        "such as 2026-03-01 or 2026-03-01T14:00.",
    )


@contextmanager
def _progress_bar() -> Iterator[OnProgress | None]:
    """It appears only on a terminal, and only if the first turn of indexing leaves work."""
    advance: Callable[..., None] | None = None

    def show(done_bytes: int, total_bytes: int) -> None:
        nonlocal advance
        if advance:
            advance(completed=done_bytes)
        elif done_bytes < total_bytes:
            from rich import console, progress

            columns = (
                "Indexing transcripts (Ctrl-C keeps what is done)",
                progress.BarColumn(),
                progress.DownloadColumn(),
                progress.TimeRemainingColumn(),
            )
            bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            advance = partial(bar.update, bar.add_task("", total=total_bytes, completed=done_bytes))
            shown.enter_context(bar)

    with ExitStack() as shown:
        yield show if sys.stderr.isatty() else None
