"""The roster as text that fits the terminal: one block for each checkout or folder.

rich measures and pads the cells. Its Table would take four times as long as all of `who --all`.
"""

import os
import shutil
import textwrap
from functools import cache

from rich.cells import cell_len, set_cell_size

from peerpost.core import wording
from peerpost.core.records import MAILBOX, Session
from peerpost.core.text import one_line, span

_HEADINGS = ("ADDRESS", "TITLE", "SURFACE", "BRANCH", "ACTIVITY")
_GAP, _INDENT = "  ", "      "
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
    wrapper = textwrap.TextWrapper(
        columns, _INDENT, _INDENT, break_long_words=False, break_on_hyphens=False
    )
    wrap = cache(wrapper.fill)  # thousands of stopped sessions have the same remark
    for place, members in sorted(blocks.items(), key=lambda block: _order(block[1][0])):
        lines.append(place)
        for session in members:
            lines.append(_line("* " if session.you else "  ", cells[session.id], widths))
            lines += map(wrap, _remarks(session))
    you = "* is you. " if any(session.you for session in sessions) else ""
    return "\n".join([*lines, f"{you}A full address ends in .{profile}"])


def _cells(session: Session, profile: str, now: float) -> tuple[str, ...]:
    activity = "asking" if session.waits_for else session.activity or session.state
    if session.state == "stopped":
        activity += f" {span(now - session.active_at)}"
    surface = session.surface or ""
    has_branch = session.client != MAILBOX and session.worktree
    return (
        session.address.removesuffix(f".{profile}"),
        one_line(wording.label(session) or ""),
        one_line(f"{session.client.partition('-')[0]} {surface}", 20),
        one_line(session.branch or "(detached)") if has_branch else "",
        activity,
    )


def _rank(session: Session) -> tuple[bool, bool, str]:
    """Running sessions keep their places from one look to the next; the rest go by recency."""
    if session.state == "running":
        return False, not session.nickname, session.address
    return True, False, ""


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


def _remarks(session: Session) -> list[str]:
    waits = f"waits for {', '.join(session.waits_for)}" if session.waits_for else None
    why = None if session.client == MAILBOX else session.why
    return [one_line(remark, 400) for remark in (waits, why, *session.remarks) if remark]


def _widths(rows: list[tuple[str, ...]], columns: int) -> list[int]:
    """An address is never cut. Titles and branches share what is left."""
    widths = [max(map(cell_len, {*column})) for column in zip(*rows, strict=True)]
    while sum(widths) + len(_GAP) * len(widths) > columns:
        spares_branch = widths[_TITLE] > 2 * widths[_BRANCH] or widths[_BRANCH] <= _NARROWEST
        widest = _TITLE if spares_branch else _BRANCH
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    return widths


def _line(mark: str, cells: tuple[str, ...], widths: list[int]) -> str:
    return (mark + _GAP.join(map(_fitted, cells, widths))).rstrip()


@cache  # most cells of a column are alike
def _fitted(text: str, width: int) -> str:
    """Cut in the middle: titles and branches often differ only at the end."""
    keep = min(len(text), width)
    shown = text
    while cell_len(shown) > width:
        keep -= 1
        shown = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return set_cell_size(shown, width)
