"""Where the office meets Spaces. It loads `spaces/` only for an address or a session that needs it.

A remote session is a row in `sessions` whose id is its DID, so receipts, replies and the log treat
it like any other. A delivery to it is carried by the link, which runs in a process of its own.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from peerpost.core import addresses, limits
from peerpost.core.errors import PeerpostError
from peerpost.core.records import Note, Roster, Session
from peerpost.core.spaces import bounds, dids
from peerpost.host import doorbell, locks, processes
from peerpost.runtime.context import Office
from peerpost.store.rows import Mail, SessionRow
from peerpost.store.space_rows import LinkRow

if TYPE_CHECKING:
    from peerpost.clients.protocol import Check
    from peerpost.sessions.resolving import Target

NOT_JOINED = "this profile is in no Space: get an invite, and run `peerpost space join INVITE`"
starts_link = True  # whether this process may start the link


def is_remote(session_id: str) -> bool:
    return session_id.startswith("did:")


def link(office: Office) -> LinkRow | None:
    """None on a machine that knows no hub."""
    return office.store.spaces.link()


def lock_path(office: Office) -> str:
    return os.path.join(office.folder, "link.lock")


def is_running(office: Office, row: LinkRow) -> bool:
    """The lock is asked too, since a copy of the state folder names the original's link."""
    is_alive = bool(row.process) and processes.liveness(row.process or "") == "running"
    return is_alive and locks.is_taken(lock_path(office))


def keep_link(office: Office) -> LinkRow | None:
    """Start the link if there is a hub and no link. It never waits, and never fails its caller."""
    row = link(office)
    if row is None or not starts_link or is_running(office, row) or _is_starting(office, row):
        return row
    from peerpost.host import background

    with suppress(OSError, PeerpostError):
        with office.store.unsynced_transaction():
            if link(office) != row:
                return link(office)
            # One in another pid namespace may well be running. If so, ours finds the lock taken.
            if not row.process or processes.liveness(row.process) == "stopped":
                office.store.spaces.note_link_start(office.now())
            elif not _is_due(office):
                return row
        program = [sys.executable, "-E", "-P", "-m", "peerpost"]
        command = [*program, "--home", office.folder, "link", "--until-idle"]
        background.start(command, office.folder, os.path.join(office.folder, "link.log"))
    return row


def _is_starting(office: Office, row: LinkRow) -> bool:
    return not row.process and abs(office.now() - (row.started_at or 0)) < bounds.LINK_START_S


def _is_due(office: Office) -> bool:
    tried_at = office.store.upkeep.chore_done_at("link") or 0
    if is_due := abs(office.now() - tried_at) >= bounds.LINK_START_S:
        office.store.upkeep.finish_chore("link", office.now())
    return is_due


def ring_link(office: Office, *, to_survey: bool = False) -> None:
    def ring() -> None:
        if row := keep_link(office):
            doorbell.ring([(row.survey_port if to_survey else row.mail_port) or 0])

    office.store.after_commit(ring)


def wait_for_link(office: Office, is_done: Callable[[], bool]) -> None:
    """For a moment, and only while no hub is known to be out of reach."""
    deadline = time.monotonic() + bounds.LINK_START_S
    while not is_done() and time.monotonic() < deadline:
        if all(office.store.spaces.hub_troubles()):
            return
        time.sleep(limits.FAST_POLL_S / 2)


def catch_up(office: Office) -> None:
    """Let a link that has only just started fetch what waits for this profile."""

    def is_caught_up() -> bool:
        return (row := link(office)) is None or (bool(row.is_caught_up) and is_running(office, row))

    if keep_link(office):
        wait_for_link(office, is_caught_up)


def note_move(office: Office, mail: Mail, state: str) -> None:
    """In the transaction that changes a delivery's state: the other end must hear of it."""
    if is_remote(mail.sender):
        office.store.peers.note_arrival_change(mail.id, None)
        ring_link(office)
    elif is_remote(mail.recipient) and state in ("cancelled", "expired"):
        peer = dids.profile_of(mail.recipient)
        office.store.peers.leave_marker(mail.id, peer)
        ring_link(office)


def tell_sender(office: Office, mail: Mail, code: str) -> None:
    """A notice for a remote sender goes with the next receipt."""
    is_new = office.store.peers.arrival_remark(mail.id) != code
    if is_new and code not in ("expired", "refused"):  # the state says those
        office.store.peers.note_arrival_change(mail.id, code)
        ring_link(office)


def introduce(office: Office, session: Session) -> Session:
    """One of our own sessions, with its remote address or the reason that it has none."""
    if link(office) is None:
        return session._replace(remote_why=NOT_JOINED)
    from peerpost.spaces import registration

    return registration.introduce(office, session)


def checks(office: Office) -> Iterable["Check"]:
    if link(office) is None:
        return ()
    from peerpost.spaces import registration

    return registration.checks(office)


def news_for_person(office: Office) -> str | None:
    """What an upgrade has changed about Spaces, for a person's terminal. It is given once."""
    if not (office.has_store and office.store.spaces.has_sharing_news()):
        return None
    from peerpost.sessions import callers, presence
    from peerpost.spaces import announcing

    presence.scan(office)
    is_person = callers.surrounding_agent(office)[1] == "person"
    return announcing.take_sharing_news(office) if is_person else None


def profile_did(office: Office) -> str:
    from peerpost.spaces import contacts

    return contacts.key(office).did


def resolve(office: Office, address: str, purpose: Literal["look", "send"]) -> "Target":
    """Like `resolving.resolve`, for those who can do with a session on any machine."""
    from peerpost.sessions import resolving

    address = addresses.checked(address)
    name = addresses.as_name(address.lower())
    is_near = name and name.profile and name.profile != office.profiles()[0]
    if not ("@" in address or is_remote(address) or (is_near and _has_home(office))):
        return resolving.resolve(office, address)
    from peerpost.spaces import lookups

    return lookups.resolve(office, address, purpose)


def _has_home(office: Office) -> bool:
    return bool(office.store.spaces.home())


def writer(
    office: Office, row: SessionRow, message_id: str, address: str | None
) -> "Target | None":
    """The remote session that wrote the message, if the address is none or has been its own."""
    from peerpost.spaces import lookups, peers

    is_meant = address is None or peers.has_been_called(office, row.id, address.strip())
    return lookups.for_reply(office, row, message_id) if is_meant else None


def enqueue(office: Office, delivery: int, recipient: str, reply_to: str | None) -> None:
    from peerpost.spaces import outbox

    outbox.enqueue(office, delivery, recipient, reply_to)


def describe(office: Office, row: SessionRow) -> Session:
    from peerpost.spaces import describing

    return describing.session(office, row)


def notes(office: Office, mail: Mail) -> Iterable[Note]:
    if not is_remote(mail.recipient):
        return ()
    from peerpost.spaces import describing

    return describing.notes(office, mail)


def who(office: Office, you: str | None, space: str, *, everyone: bool, repo: str | None) -> Roster:
    from peerpost.spaces import directory

    found = directory.who(office, you, space, everyone=everyone)
    return found._replace(sessions=[s for s in found.sessions if repo in (None, s.repo, s.cwd)])


def rule_for(office: Office, session_id: str, sender: str) -> str | None:
    """The person's most specific policy."""
    if is_remote(sender):
        return office.store.teams.rule_for_remote_sender(
            session_id, sender, dids.profile_of(sender)
        )
    return office.store.teams.rule_for(session_id, sender)


def policy_subject(office: Office, address: str) -> str:
    """A sender's id. A profile's DID stands for all of its sessions."""
    if re.fullmatch(dids.PROFILE, address):
        return address
    return resolve(office, address, "look").row.id


def announce_guests(office: Office, session_id: str, process: str | None) -> None:
    if waiting := office.store.mail.from_guests(session_id):
        from peerpost.spaces import guests

        guests.announce(office, session_id, process, waiting)
