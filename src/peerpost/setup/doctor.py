"""Checks of the store, the clients, the sessions and the mail. Each fault has its remedy."""

import os
import stat
import sys
import time
from collections.abc import Iterator

from peerpost.clients.protocol import Check, Depth
from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault
from peerpost.core.text import count, some, span
from peerpost.delivery import delivering
from peerpost.host import shell
from peerpost.runtime import faults, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, presence
from peerpost.sessions.roster import Describer
from peerpost.setup import installing
from peerpost.store import copies
from peerpost.store.database import damaged
from peerpost.store.rows import Mail

_RECENT_FAULT_S = 10 * limits.MINUTE_S


def examine(runtime: Runtime) -> list[Check]:
    """With a store that cannot be used, all else is still checked."""
    try:
        if fault := copies.fault_in(runtime.store.connection):
            raise damaged(runtime.store.path, fault)
        delivering.deliver_all(runtime, presence.scan(runtime))
        snapshot = presence.scan(runtime, Depth.RECORDS)
        store = Check("store", True, f"{runtime.store.path} is sound")
        needing_it = [*_sessions(runtime, snapshot), *_mail(runtime, snapshot)]
        needing_it += runtime.spaces.checks() if runtime.store.spaces.link() else []
    except EnvironmentFault as error:
        cause, _, remedy = error.message.partition(". ")
        store, needing_it = Check("store", False, cause, remedy), []
    checks = [store, *_files(runtime), *_clients(runtime), *needing_it, *_faults(runtime)]
    return [check._replace(remedy=None) if check.ok else check for check in checks]


def _files(runtime: Runtime) -> Iterator[Check]:
    mode = os.stat(runtime.folder).st_mode if os.path.isdir(runtime.folder) else 0
    if sys.platform != "win32" and mode & (stat.S_IRWXG | stat.S_IRWXO):
        remedy = f"Run `{shell.line(['chmod', '700', runtime.folder], None, {})}`."
        yield Check("store", False, f"{runtime.folder} is open to other users", remedy)
    for fault in runtime.settings_faults:
        yield Check("settings", False, f"{fault.source}, {fault.message}", "Correct that file.")


def _clients(runtime: Runtime) -> Iterator[Check]:
    for name in (present := installing.present(runtime)):
        for check in runtime.client(name).installer().checks(installing.command(runtime)):
            yield check._replace(subject=f"{name} {check.subject}")
    if not present:
        yield Check("clients", True, "none found; mailboxes and MCP hosts work without one")


def _sessions(runtime: Runtime, snapshot: Snapshot) -> Iterator[Check]:
    for problem in snapshot.problems:
        remedy = "Restart that session; if none runs, delete the file."
        yield Check("records", False, f"{problem.source}: {problem.message}", remedy)
    describe, failed, without = Describer(runtime, snapshot), [], []
    for session_id in snapshot.live:
        row, sighting = (
            runtime.session(session_id),
            presence.sighting_of(runtime, snapshot, session_id),
        )
        assert sighting
        address, access = (
            runtime.address(session_id),
            health.access_of(runtime, snapshot, row, sighting),
        )
        found = health.findings(runtime, snapshot, row, sighting)
        failed += [
            Check("sessions", False, f"{address}: {each.cause}", _sentence(each.remedy))
            for each in found
        ]
        if not (found or access.courier_is_due or listening.courier_of(runtime, session_id)):
            without.append(address)
    yield from failed
    if without:
        message = f"running without peerpost: {some(without, 10)}"
        remedy = "Run `peerpost install`, then restart and resume them."
        yield Check("sessions", False, message, remedy)
    elif not failed:
        yield Check("sessions", True, f"{len(snapshot.live)} running, none without peerpost")
    for row in runtime.store.sessions.unstopped():
        if row.state == "unknown":
            yield Check("sessions", True, f"{runtime.address(row.id)}: {describe(row.id).why}")


def _mail(runtime: Runtime, snapshot: Snapshot) -> Iterator[Check]:
    waiting, describe = runtime.store.mail.all_open(), Describer(runtime, snapshot)
    stuck: dict[str, list[tuple[Mail, str]]] = {}
    for mail in sorted(waiting, key=lambda each: each.sent_at):
        if why := health.why_stuck(mail, describe(mail.recipient), runtime.now()):
            stuck.setdefault(mail.recipient, []).append((mail, why))
    if held := [mail for mail in waiting if mail.state == "held"]:
        message = f"{count(len(held), 'message')} held: {some([m.message_id for m in held])}"
        yield Check("mail", False, message, "`peerpost approve` lists them, and says why.")
    for recipient, ((oldest, why), *later) in stuck.items():
        what, age = count(1 + len(later), "message"), span(runtime.now() - oldest.sent_at)
        message = f"{what} stuck for {describe(recipient).address}, the oldest for {age}"
        yield Check("mail", False, message, _sentence(why))
    if not held and not stuck:
        yield Check("mail", True, f"{len(waiting)} on the way, none held or stuck")


def _faults(runtime: Runtime) -> Iterator[Check]:
    """One that is long past is still named, but fails nothing."""
    for line in faults.latest(runtime.folder, 1):
        path = faults.path(runtime.folder)
        is_recent = os.path.exists(path) and time.time() - os.path.getmtime(path) < _RECENT_FAULT_S
        remedy = f"If it comes again once its cause is mended, report it. All are in {path}."
        yield Check("faults", not is_recent, f"the latest: {line}", remedy)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
