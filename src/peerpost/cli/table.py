"""The roster as text that fits the terminal: one block for each checkout or folder."""

import os
import shutil
import textwrap
from collections.abc import Iterator

from peerpost.core import wording
from peerpost.core.records import MAILBOX, Session
from peerpost.core.text import one_line, span

_HEADINGS = ("ADDRESS", "TITLE", "SURFACE", "BRANCH", "ACTIVITY")
_GAP = "  "
_NARROWEST = 8
_TITLE, _BRANCH = 1, 3


def render(sessions: list[Session], profile: str, now: float) -> str:
    columns = shutil.get_terminal_size().columns
    cells = {session.id: _cells(session, profile, now) for session in sessions}
    widths = _widths([_HEADINGS, *cells.values()], columns)
    blocks: dict[str, list[Session]] = {}
    for session in sorted(sessions, key=_rank):
        blocks.setdefault(_place(session), []).append(session)
    lines = [_line("  ", _HEADINGS, widths)]
    for place, members in sorted(blocks.items(), key=lambda block: _order(block[1][0])):
        lines.append(place)
        for session in members:
            lines.append(_line("* " if session.you else "  ", cells[session.id], widths))
            lines += _remarks(session, columns)
    you = "* is you. " * any(session.you for session in sessions)
    return "\n".join([*lines, f"{you}A full address ends in .{profile}"])


def _cells(session: Session, profile: str, now: float) -> tuple[str, ...]:
    activity = "asking" if session.waits_for else session.activity or session.state
    if session.state == "stopped":
        activity += f" {span(now - session.active_at)}"
    surface = session.surface or ""
    if session.client != MAILBOX and session.worktree:
        branch = session.branch or "(detached)"
    else:
        branch = ""
    return (
        session.address.removesuffix(f".{profile}"),
        one_line(wording.label(session) or ""),
        one_line(f"{session.client.partition('-')[0]} {surface}", 20),
        one_line(branch),
        activity,
    )


def _rank(session: Session) -> tuple[bool, bool, str]:
    """Running sessions keep their places from one look to the next; the rest go by recency."""
    is_running = session.state == "running"
    return not is_running, is_running and not session.nickname, session.address * is_running


def _order(session: Session) -> tuple[bool, str, bool, str]:
    folder = session.worktree or session.cwd or ""
    return session.client == MAILBOX, session.repo or folder, not session.primary_checkout, folder


def _place(session: Session) -> str:
    if session.client == MAILBOX:
        return "mailboxes"
    if not session.cwd:
        return "(folder unknown)"
    if session.primary_checkout:
        return f"{wording.path(session.worktree)} (primary checkout)"
    if session.worktree:
        return f"{wording.path(session.worktree)} (worktree of {wording.path(session.repo)})"
    return wording.path(session.cwd) + ("" if os.path.isdir(session.cwd) else " (deleted)")


def _remarks(session: Session, columns: int) -> Iterator[str]:
    waits = f"waits for {', '.join(session.waits_for)}" if session.waits_for else None
    why = None if session.client == MAILBOX else session.why
    for remark in filter(None, (waits, why, *session.remarks)):
        text = f"      {one_line(remark, 400)}"
        if len(text) <= columns:
            yield text
        else:
            yield textwrap.fill(
                text,
                columns,
                subsequent_indent=" " * 6,
                break_on_hyphens=False,
                break_long_words=False,
            )


def _widths(rows: list[tuple[str, ...]], columns: int) -> list[int]:
    """An address is never cut. Titles and branches share what is left."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    while sum(widths) + len(_GAP) * len(widths) > columns:
        widest = (
            _TITLE
            if widths[_TITLE] > 2 * widths[_BRANCH] or widths[_BRANCH] <= _NARROWEST
            else _BRANCH
        )
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    return widths


def _line(mark: str, cells: tuple[str, ...], widths: list[int]) -> str:
    return (mark + _GAP.join(map(_fitted, cells, widths))).rstrip()


def _fitted(text: str, width: int) -> str:
    """Cut in the middle: titles and branches often differ only at the end."""
    keep = min(len(text), width)
    shown = text
    while _width(shown) > width:
        keep -= 1
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return shown + " " * (width - _width(shown))


def _width(text: str) -> int:
    if text.replace("…", "").isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
