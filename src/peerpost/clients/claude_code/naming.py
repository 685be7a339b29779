"""Telling a name that the person gave from one that Claude Code merely shows again.

The registry says `user` for both: after a resume, /clear or fork it repeats the old name with a new
date. So a naming is read from its cause, `--name` on the command line or a /rename row in the
transcript. A name with no such cause is passed on with less weight.
"""

import json
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from peerpost.clients.claude_code import entries, jobs
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import option
from peerpost.core import limits
from peerpost.core.names import GivenName
from peerpost.host import processes, tail

_AT_LAUNCH_S = 10
_SAME_MOMENT_S = 2
# Rereading this much is cheaper than a write to the store.
_REMEMBER_EVERY_BYTES = 64 * 1024


class Names(NamedTuple):
    given_names: list[GivenName]
    transcript: str | None = None
    title: str | None = None
    after_clear: bool = False
    memo: str | None = None


def read(record: Record, memo: str | None, *, is_running: bool, thorough: bool) -> Names:
    """Find the names given since the memo. `thorough` also finds a /rename to the name shown."""
    known = rows.parse(memo or "")
    shown = [record.pid, record.name, record.name_source, record.name_since]
    has_changed = known.get("shown") != shown
    if not has_changed and not thorough:
        return Names([])
    job = jobs.read(record.root, record.job)
    arguments = (processes.arguments(record.pid) if is_running else None) or []
    is_chosen = has_changed and record.name and record.name_source in ("user", "collision")
    at_launch = record.name_since - record.started_at < _AT_LAUNCH_S
    may_be_flagged = is_chosen or (has_changed and record.name_source is None)  # as in 2.1.250
    flagged = option(arguments, "--name", "-n") if may_be_flagged and at_launch else None
    by_flag = [GivenName(flagged, record.started_at)] if flagged and _shows(record, flagged) else []

    while True:
        path = entries.find_transcript(record.root, record.session_id, record.cwd)
        lines = tail.Tail(path or "", known.get("mark"))
        start = lines.offset
        renames, title = _scan(lines, record, is_fork="--fork-session" in arguments)
        renamed_at = max([known.get("renamed_at", 0), *(given_name.at for given_name in renames)])
        has_cause = by_flag or abs(renamed_at - record.name_since) < _SAME_MOMENT_S
        is_recent = 0 <= time.time() - record.name_since < limits.TRANSCRIPT_LAG_S
        if not is_chosen or has_cause or not is_recent:
            break
        time.sleep(limits.FAST_POLL_S)

    head = entries.head(path) if has_changed or lines.from_start else entries.Head()
    began_here = head.began_at is None or head.began_at >= record.started_at - _SAME_MOMENT_S
    given_names = sorted(renames + by_flag, key=lambda given_name: given_name.at)
    if job and has_changed and not renames:
        given_names += job.given_names(record.name_since)
    elif is_chosen and not has_cause and not job:
        seen_here = known.get("shown", [None])[0] == record.pid and not at_launch
        kind = _kind_of_name(
            record, head, arguments, is_own=seen_here or (began_here and not head.after_clear)
        )
        given_names.append(GivenName(_without_suffix(record), record.name_since, kind))
    state = {"shown": shown, "mark": lines.mark, "renamed_at": renamed_at}
    is_worth_keeping = has_changed or renames or lines.offset - start > _REMEMBER_EVERY_BYTES
    memo = json.dumps(state) if is_worth_keeping else None
    return Names(given_names, path, title, head.after_clear and began_here, memo)


def _scan(lines: tail.Tail, record: Record, *, is_fork: bool) -> tuple[list[GivenName], str | None]:
    renames, title = [], None
    with suppress(OSError):
        for line in lines:
            if b'"ai-title"' in line:
                title = rows.text(rows.parse(line), "aiTitle") or title
            elif b"<command-name>/rename<" in line:
                row = rows.parse(line)
                command, at = entries.command_in(row), rows.moment(row, "timestamp")
                if command and command[0] == "rename" and command[1] and at:
                    is_copy = "forkedFrom" in row or (is_fork and at < record.started_at)
                    renames.append(GivenName(command[1], at, "inherited" if is_copy else "given"))
    return renames, title


def _shows(record: Record, name: str) -> bool:
    return name.strip() in (record.name, _without_suffix(record))


def _without_suffix(record: Record) -> str:
    """The record's name, without the two words that the client adds to one that collides."""
    name = record.name or ""
    return name.rsplit("-", 2)[0] if record.name_source == "collision" else name


def _kind_of_name(
    record: Record, head: entries.Head, arguments: list[str], *, is_own: bool
) -> Literal["standing", "found", "inherited"]:
    is_branch = head.is_branch or "(Branch" in (record.name or "")
    if is_branch or "--fork-session" in arguments:
        return "inherited"
    is_resumed = {"--resume", "-r", "--continue", "-c"}.intersection(arguments)
    at_launch = record.name_since - record.started_at < _AT_LAUNCH_S
    return "standing" if is_own and not (is_resumed and at_launch) else "found"
