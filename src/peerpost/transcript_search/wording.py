"""Results as text, for people and models. It never repeats the query: see echoes.py."""

import re
from collections.abc import Callable

from peerpost.core.hits import Coverage, Hit, Mention, Results
from peerpost.core.text import clock_time, count, one_line, printable, some
from peerpost.transcript_search.echoes import EXCERPT_MARK, MATCH_MARKS

_PROBLEMS_LISTED = 10
_LEFT_OUT = {
    "open_repos": (
        "Left out: {} of other repositories or folders, apart from the mail that you sent there. "
        "Your user can open them with the setting open_repos."
    ),
    "isolated_repos": "Left out by isolated_repos: {}.",
    "search_exclude": "Left out by search_exclude: {}.",
}


def results(found: Results, next_page: str, highlight: Callable[[str], str] = str) -> str:
    """`next_page` is how this face asks for it, with {} for the number."""
    lines = [line for hit in found.hits for line in (_heading(hit), _excerpt(hit, highlight))]
    if found.more:
        lines.append(f"There are older hits: {next_page.format(found.page + 1)}.")
    if not found.hits:
        so_far = " so far" if found.coverage.pending else ""
        lines.append(f"No hits{so_far}." if found.page == 1 else f"No hits on page {found.page}.")
    return "\n".join([*lines, *coverage(found.coverage)])


def _heading(hit: Hit) -> str:
    address = f"{hit.session.address} (you)" if hit.session.you else hit.session.address
    facts = [address, clock_time(hit.at), f"subagent {hit.role}" if hit.subagent else hit.role]
    return "  ".join([*facts, _mention(hit.message)] if hit.message else facts)


def _mention(message: Mention) -> str:
    states = []
    for each in message.deliveries:
        if each.state == "seen":
            states.append(f"{'collected' if each.evidence == 'ack' else 'seen'} by {each.to}")
        else:
            states.append(f"{each.state}, not seen by {each.to}")
    return f"message {message.id}: {some(states)}"


def _excerpt(hit: Hit, highlight: Callable[[str], str]) -> str:
    first, stop = hit.match
    parts = (hit.text[:first].lstrip(), hit.text[first:stop], hit.text[stop:].rstrip())
    before, match, after = (printable(re.sub(r"\s+", " ", part)) for part in parts)
    return f"  {EXCERPT_MARK} {before}{highlight(match.join(MATCH_MARKS))}{after}"


def coverage(covered: Coverage) -> list[str]:
    unread = f"{len(covered.unreadable) or 'none'} unreadable"
    searched = f"{count(covered.transcripts, 'transcript')} of {count(covered.sessions, 'session')}"
    lines = [f"Searched {searched}; {unread}."]
    for problem in covered.unreadable[:_PROBLEMS_LISTED]:
        lines.append(f"  unreadable: {one_line(f'{problem.source}: {problem.message}', 400)}")
    if covered.pending:
        rest = count(covered.pending, "file")
        lines.append(f"Incomplete: the index still lacks {rest}. Search again to go on.")
    for setting, number in covered.excluded_by.items():
        lines.append(_LEFT_OUT[setting].format(count(number, "session")))
    if covered.withheld:
        lines.append(f"Left out: the text of {count(covered.withheld, 'held or refused message')}.")
    if covered.sends_withheld:
        lines.append("Left out: other sessions' calls that send mail, since some mail is refused.")
    return lines
