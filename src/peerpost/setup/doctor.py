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
from peerpost.host import shell
from peerpost.mail import receipts
from peerpost.runtime import elsewhere, faults, listening
from peerpost.runtime.context import Office
from peerpost.sessions import health, presence
from peerpost.sessions.roster import Describer
from peerpost.setup import installing
from peerpost.store import copies
from peerpost.store.database import damaged
from peerpost.store.rows import Mail

_RECENT_FAULT_S = 10 * limits.MINUTE_S


def examine(office: Office) -> list[Check]:
    """With a store that cannot be used, all else is still checked."""
    try:
        if fault := copies.fault_in(office.store.connection):
            raise damaged(office.store.path, fault)
        receipts.tend_all(office)
        presence.scan(office, Depth.RECORDS)
        store = Check("store", True, f"{office.store.path} is sound")
        needing_it = [*_sessions(office), *_mail(office), *elsewhere.checks(office)]
    except EnvironmentFault as error:
        cause, _, remedy = error.message.partition(". ")
        store, needing_it = Check("store", False, cause, remedy), []
    checks = [store, *_files(office), *_clients(office), *needing_it, *_faults(office)]
    return [check._replace(remedy=None) if check.ok else check for check in checks]


def _files(office: Office) -> Iterator[Check]:
    mode = os.stat(office.folder).st_mode if os.path.isdir(office.folder) else 0
    if sys.platform != "win32" and mode & (stat.S_IRWXG | stat.S_IRWXO):
        remedy = f"Run `{shell.line(['chmod', '700', office.folder], None, {})}`."
        yield Check("store", False, f"{office.folder} is open to other users", remedy)
    for fault in office.settings_faults:
        yield Check("settings", False, f"{fault.source}, {fault.message}", "Correct that file.")
    for problem in office.problems:
        remedy = "Restart that session; if none runs, delete the file."
        yield Check("records", False, f"{problem.source}: {problem.message}", remedy)


def _clients(office: Office) -> Iterator[Check]:
    for name in (present := installing.present(office)):
        for check in office.client(name).installer().checks(installing.command(office)):
            yield check._replace(subject=f"{name} {check.subject}")
    if not present:
        yield Check("clients", True, "none found; mailboxes and MCP hosts work without one")


def _sessions(office: Office) -> Iterator[Check]:
    describe, failed, without = Describer(office), [], []
    for session_id in office.live:
        row, sighting = office.session(session_id), presence.sighting_of(office, session_id)
        assert sighting
        address, intake = office.address(session_id), health.intake_of(office, row, sighting)
        found = health.findings(office, row, sighting)
        failed += [
            Check("sessions", False, f"{address}: {each.cause}", _sentence(each.remedy))
            for each in found
        ]
        if not (found or intake.courier_is_due or listening.courier_of(office, session_id)):
            without.append(address)
    yield from failed
    if without:
        message = f"running without peerpost: {some(without, 10)}"
        remedy = "Run `peerpost install`, then restart and resume them."
        yield Check("sessions", False, message, remedy)
    elif not failed:
        yield Check("sessions", True, f"{len(office.live)} running, none without peerpost")
    for row in office.store.sessions.unstopped():
        if row.state == "unknown":
            yield Check("sessions", True, f"{office.address(row.id)}: {describe(row.id).why}")


def _mail(office: Office) -> Iterator[Check]:
    waiting, describe = office.store.mail.all_open(), Describer(office)
    stuck: dict[str, list[tuple[Mail, str]]] = {}
    for mail in sorted(waiting, key=lambda each: each.sent_at):
        if why := health.why_stuck(mail, describe(mail.recipient), office.now()):
            stuck.setdefault(mail.recipient, []).append((mail, why))
    if held := [mail for mail in waiting if mail.state == "held"]:
        message = f"{count(len(held), 'message')} held: {some([m.message_id for m in held])}"
        yield Check("mail", False, message, "`peerpost approve` lists them, and says why.")
    for recipient, ((oldest, why), *later) in stuck.items():
        what, age = count(1 + len(later), "message"), span(office.now() - oldest.sent_at)
        message = f"{what} stuck for {describe(recipient).address}, the oldest for {age}"
        yield Check("mail", False, message, _sentence(why))
    if not held and not stuck:
        yield Check("mail", True, f"{len(waiting)} on the way, none held or stuck")


def _faults(office: Office) -> Iterator[Check]:
    """One that is long past is still named, but fails nothing."""
    for line in faults.latest(office.folder, 1):
        path = faults.path(office.folder)
        is_recent = os.path.exists(path) and time.time() - os.path.getmtime(path) < _RECENT_FAULT_S
        remedy = f"If it comes again once its cause is mended, report it. All are in {path}."
        yield Check("faults", not is_recent, f"the latest: {line}", remedy)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
