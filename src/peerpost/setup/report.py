"""`doctor --report`: one block for a bug report, with none of the person's own words in it."""

import os
import platform
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import apsw

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Check
from peerpost.core.errors import EnvironmentFault
from peerpost.core.text import printable
from peerpost.core.version import VERSION
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.store.rows import SessionRow

_FAULTS_SHOWN = 20
_KEYS = r"did:key:[\w/#:.-]+|peerpost://\S+|https?://\S+|(?<=@)[a-z0-9-]+\.[a-z0-9-]+"
_QUOTED = r"(?<=not )'[^']*'|(?<=unknown key )'[^']*'"  # what a person wrote into the settings


def compose(runtime: Runtime, checks: list[Check]) -> str:
    rows: list[SessionRow] = []
    profiles: list[str] = []
    with suppress(EnvironmentFault):  # a check names it
        rows, profiles = runtime.store.sessions.everyone(), runtime.profiles()
    text = "\n".join(_lines(runtime, checks, rows))
    return f"```\n{printable(_redacted(runtime, text, rows, profiles))}\n```"


def _lines(runtime: Runtime, checks: list[Check], rows: list[SessionRow]) -> Iterator[str]:
    yield f"peerpost {VERSION}, Python {platform.python_version()}"
    yield f"SQLite {apsw.sqlite_lib_version()}, {platform.platform()}"
    yield "\nSessions"
    kinds = Counter((row.client, row.surface or "-", row.state) for row in rows)
    yield from (f"{number} x {' '.join(kind)}" for kind, number in sorted(kinds.items()))
    for name in PACKAGES:
        if app := runtime.client(name).app:
            yield f"\nRecords of {name}"
            try:
                yield from app.describe_records()
            except OSError as error:
                yield faults.cause_of(error)
    yield "\nFindings"
    yield from (f"{'ok  ' if c.ok else 'FAIL'} {c.subject}: {c.message}" for c in checks)
    yield "\nThe end of the fault log"
    yield from faults.latest(runtime.folder, _FAULTS_SHOWN) or ["(empty)"]


def _redacted(runtime: Runtime, text: str, rows: list[SessionRow], profiles: list[str]) -> str:
    """Nicknames come from titles, handles from folders, and the profile from the user's name."""
    home = os.path.expanduser("~")
    folders = {row.cwd: "FOLDER" for row in rows if row.cwd and len(row.cwd) > 3} | {home: "~"}
    # A client names a transcript's folder after the session's, with hyphens for all punctuation.
    dashed = {re.sub("[^A-Za-z0-9]", "-", folder): word for folder, word in folders.items()}
    for folder, word in sorted((folders | dashed).items(), key=lambda each: -len(each[0])):
        text = re.sub(rf"{re.escape(folder)}(?![A-Za-z0-9])", word, text, flags=re.IGNORECASE)
    for number, row in enumerate(rows, 1):
        for name in filter(None, (row.nickname, row.handle)):
            for profile in profiles[:1]:
                text = re.sub(rf"(?<![\w-]){name}\.{profile}\b", f"session-{number}", text)
        text = text.replace(row.handle, f"session-{number}")
    users = {os.path.basename(home), *map(runtime.environment.get, ("USER", "USERNAME"))}
    for user in sorted(filter(None, {*users, *profiles}), key=len, reverse=True):
        text = re.sub(
            rf"(?<![A-Za-z0-9]){re.escape(user)}(?![A-Za-z0-9])", "USER", text, flags=re.IGNORECASE
        )
    return re.sub(f"{_KEYS}|{_QUOTED}", "…", text)
