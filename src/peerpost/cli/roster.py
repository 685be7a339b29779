"""The roster as a table: one row for each session, and each remedy once."""

import os
from collections.abc import Iterator

from peerpost.cli import screen, table
from peerpost.cli.screen import Line, Span
from peerpost.cli.table import Column
from peerpost.core import looks, wording
from peerpost.core.records import MAILBOX, Roster, Session, SpaceListing, is_remote
from peerpost.core.text import count, one_line, span, unbroken

_WIDE = 110  # from this many columns on, the surface, the folder and the branch are spelled out
_REMOTE_ROWS = 20
_TITLE_CHARS = 2000
_COLUMNS = (
    Column("  ADDRESS"),
    Column("STATE"),
    Column("CLIENT"),
    Column("WHERE", 10, 2),
    Column("BRANCH", 8),
    Column("TITLE", 10, 3),
)


def render(found: Roster, listing: SpaceListing | None, profile: str, now: float) -> list[Line]:
    width = screen.table_width()
    remote = listing.sessions[: width and _REMOTE_ROWS] if listing else []
    shown = sorted([*found.sessions, *remote], key=_rank)
    is_narrow, notes = width is not None and width < _WIDE, table.Notes()
    names = [("* " if each.you else "  ") + looks.name(each) for each in shown]
    rows = [
        (
            (name if width is None or len(name) <= width // 3 else "", "bold" if each.you else ""),
            _state(each, now, notes.mark(each, _remarks(each)), is_fitted=bool(width)),
            *place,
            _title(each, is_fitted=bool(width)),
        )
        for name, each, place in zip(names, shown, _places(shown, is_narrow=is_narrow), strict=True)
    ]
    made = table.Table(_COLUMNS, rows)
    lines: list[Line] = []
    for name, row in zip(names, rows, strict=True):
        # An address is never cut. A very long one gets a line of its own.
        lines += [made.line(row)] if row[0][0] else [[(name, row[0][1])], made.line(row)]
    footer = _legend(shown, profile, is_narrow=is_narrow)
    if listing:
        footer += _about_cache(listing, remote)
    elif ages := [each.age_s for each in shown if each.age_s is not None]:
        footer += f"\nThe oldest of these facts are as of {span(max(ages))} ago."
    if found.problems and screen.size():
        footer += f"\nSee the {count(len(found.problems), 'problem')} above."
    return table.page(made.header(), lines, notes, footer)


def _legend(shown: list[Session], profile: str, *, is_narrow: bool) -> str:
    you = "* is you. " if any(each.you for each in shown) else ""
    plus = "+ is a worktree. " if is_narrow and any(map(_is_in_worktree, shown)) else ""
    return f"{you}{plus}Local addresses end in .{profile}"


def _about_cache(listing: SpaceListing, shown: list[Session]) -> str:
    command = f"`peerpost who --space {listing.space}`"
    if listing.age_s is None:
        return f"\nOther machines are not known yet: {command} asks the hub."
    if age := wording.age_if_old(listing):
        return f"\nOther machines are as of {age} ago: {command} asks the hub."
    if listing.has_more or len(shown) < len(listing.sessions):
        return f"\nOther machines have more: {command} lists all."
    return ""


def _rank(session: Session) -> tuple[object, ...]:
    """Running sessions keep their places from one look to the next; the rest go by recency."""
    if session.state != "running":
        return *looks.order(session), True
    return *looks.order(session), False, _is_in_worktree(session), session.address


def _state(session: Session, now: float, mark: str, *, is_fitted: bool) -> Span:
    word = looks.activity(session) if is_fitted else session.activity or session.state
    age = f" {_age(int(now - session.active_at))}" if session.state == "stopped" else ""
    is_cut_off = session.state == "running" and session.reach == "none" and word != "needs you"
    return word + age + mark, "red" if is_cut_off else looks.STYLES.get(word, "")


def _age(seconds: int) -> str:
    return span(seconds).replace(" min", "m").replace(" ", "")


def _places(shown: list[Session], *, is_narrow: bool) -> Iterator[tuple[Span, ...]]:
    """The client, folder and branch of each. Thousands of sessions share a few of those."""
    labels = wording.shortest_ends({*map(looks.place, shown)}) if is_narrow else {}
    known: dict[object, tuple[Span, ...]] = {}
    for each in shown:
        key = each.id if each.did else (each.client, each.surface, each.cwd)
        if key not in known:
            known[key] = (
                (_client(each, is_narrow=is_narrow), "dim"),
                (_checkout(each, labels) if is_narrow else _folder(each), ""),
                ("" if is_narrow else _branch(each), "dim"),
            )
        yield known[key]


def _client(session: Session, *, is_narrow: bool) -> str:
    """With little room, the app that its window is in says most."""
    surface = one_line(session.surface or "", 20)
    if is_narrow:
        return surface if surface in ("desktop", "vscode") else looks.client(session)
    return f"{looks.client(session)} {surface}".rstrip()


def _is_in_worktree(session: Session) -> bool:
    return bool(session.repo) and session.client != MAILBOX and not session.primary_checkout


def _checkout(session: Session, labels: dict[str, str]) -> str:
    place, branch = labels[looks.place(session)], _branch(session)
    if not branch:
        return place + _if_deleted(session)
    return f"{place}{'+' if _is_in_worktree(session) else ':'}{branch.rpartition('/')[2]}"


def _folder(session: Session) -> str:
    if session.client == MAILBOX:
        return ""
    folder = wording.path(session.worktree or session.cwd)
    if _is_in_worktree(session):
        return f"{folder} (worktree of {looks.place(session)})"
    return folder + _if_deleted(session)


def _if_deleted(session: Session) -> str:
    is_here = session.cwd and session.client != MAILBOX and not is_remote(session.id)
    return (
        " (deleted)" if is_here and not (session.repo or os.path.isdir(session.cwd or "")) else ""
    )


def _branch(session: Session) -> str:
    has_one = session.client != MAILBOX and session.repo
    return one_line(session.branch or "(detached)", 500) if has_one else ""


def _title(session: Session, *, is_fitted: bool) -> Span:
    """What waits for the person comes first, since the notes may be off the screen."""
    if not (session.remarks or session.waits_for):
        return one_line(wording.label(session) or "", _TITLE_CHARS), ""
    news = [each.partition(": ")[0] for each in session.remarks] if is_fitted else []
    waits = f"waits for {', '.join(session.waits_for)}" if session.waits_for else None
    text = "; ".join(filter(None, (*news, waits, wording.label(session))))
    return one_line(text, _TITLE_CHARS), "magenta" if news else ""


def _remarks(session: Session) -> Iterator[str]:
    if session.why and session.client != MAILBOX:
        is_theirs = is_remote(session.id) and session.state == "running"
        yield unbroken(f"its machine says: {session.why}" if is_theirs else session.why)
    yield from map(unbroken, session.remarks)
