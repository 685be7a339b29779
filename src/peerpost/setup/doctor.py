"""Checks of the store, the clients and the mail. Each fault has its remedy."""

import os
import stat
import sys
from collections.abc import Iterator

from peerpost.clients.protocol import Check, Depth
from peerpost.core import limits
from peerpost.core.text import count, some, span
from peerpost.mail import receipts
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Office
from peerpost.sessions import presence
from peerpost.sessions.roster import Describer
from peerpost.setup import installing
from peerpost.store.rows import Mail, SessionRow


def examine(office: Office) -> list[Check]:
    receipts.tend_all(office)
    presence.scan(office, Depth.RECORDS)
    checks = [*_store(office), *_records(office), *_clients(office), *_mail(office)]
    checks += elsewhere.checks(office)
    return [check._replace(remedy=None) if check.ok else check for check in checks]


def _store(office: Office) -> Iterator[Check]:
    verdict = office.store.value("integrity")
    state = "is sound" if verdict == "ok" else f"is damaged: {verdict}"
    remedy = "Restore it from a backup, or move it aside to start with no mail and no nicknames."
    yield Check("store", verdict == "ok", f"{office.store.path} {state}", remedy)
    if sys.platform != "win32" and os.stat(office.folder).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        remedy = f"Run `chmod 700 {office.folder}`."
        yield Check("store", False, f"{office.folder} is open to other users", remedy)


def _records(office: Office) -> Iterator[Check]:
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
    if behind := installing.without_courier(office):
        message = f"running without peerpost: {some(behind, 10)}"
        yield Check(
            "sessions", False, message, "Run `peerpost install`, then restart and resume them."
        )
    else:
        yield Check("sessions", True, f"{len(office.live)} running, none without peerpost")
    rows = office.store.rows(SessionRow, "unstopped_sessions")
    if unknown := [office.address(row.id) for row in rows if row.state == "unknown"]:
        message = (
            f"peerpost cannot tell whether these run, so their mail waits: {some(unknown, 10)}"
        )
        yield Check("sessions", True, message)


def _mail(office: Office) -> Iterator[Check]:
    waiting, describe = office.store.rows(Mail, "all_open_mail"), Describer(office)
    overdue = office.now() - limits.NO_PROOF_NOTICE_S
    held = [mail for mail in waiting if mail.state == "held"]
    stuck = [
        mail
        for mail in waiting
        if mail.wakes
        and mail.state != "held"
        and mail.sent_at < overdue
        and mail.recipient in office.live
        and describe(mail.recipient).activity != "busy"
    ]
    if held:
        message = f"{count(len(held), 'message')} held: {some([m.message_id for m in held])}"
        yield Check("mail", False, message, "`peerpost approve` lists them, and says why.")
    for recipient in dict.fromkeys(mail.recipient for mail in stuck):
        own, to = [mail for mail in stuck if mail.recipient == recipient], describe(recipient)
        age = span(office.now() - min(mail.sent_at for mail in own))
        message = f"{count(len(own), 'message')} stuck for {to.address}, the oldest for {age}"
        remedy = to.why or f"Type a prompt there, and see `peerpost status {own[0].message_id}`."
        yield Check("mail", False, message, remedy)
    if not held and not stuck:
        yield Check("mail", True, f"{len(waiting)} on the way, none held or stuck")
