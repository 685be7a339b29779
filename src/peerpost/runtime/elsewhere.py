"""Where peerpost meets Spaces. It loads `spaces/` only for an address or a session that needs it.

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
from peerpost.runtime.context import Runtime
from peerpost.store.rows import Mail, SessionRow
from peerpost.store.space_rows import LinkRow

if TYPE_CHECKING:
    from peerpost.clients.protocol import Check
    from peerpost.sessions.resolving import Target

NOT_JOINED = "this profile is in no Space: get an invite, and run `peerpost space join INVITE`"
starts_link = True  # whether this process may start the link


def is_remote(session_id: str) -> bool:
    return session_id.startswith("did:")


def link(runtime: Runtime) -> LinkRow | None:
    """None on a machine that knows no hub."""
    return runtime.store.spaces.link()


def lock_path(runtime: Runtime) -> str:
    return os.path.join(runtime.folder, "link.lock")


def is_running(runtime: Runtime, row: LinkRow) -> bool:
    """The lock is asked too, since a copy of the state folder names the original's link."""
    is_alive = bool(row.process) and processes.liveness(row.process or "") == "running"
    return is_alive and locks.is_taken(lock_path(runtime))


def keep_link(runtime: Runtime) -> LinkRow | None:
    """Start the link if there is a hub and no link. It never waits, and never fails its caller."""
    row = link(runtime)
    if row is None or not starts_link or is_running(runtime, row) or _is_starting(runtime, row):
        return row
    from peerpost.host import background

    with suppress(OSError, PeerpostError):
        with runtime.store.unsynced_transaction():
            if link(runtime) != row:
                return link(runtime)
            # One in another pid namespace may well be running. If so, ours finds the lock taken.
            if not row.process or processes.liveness(row.process) == "stopped":
                runtime.store.spaces.note_link_start(runtime.now())
            elif not _is_due(runtime):
                return row
        program = [sys.executable, "-E", "-P", "-m", "peerpost"]
        command = [*program, "--home", runtime.folder, "link", "--until-idle"]
        background.start(command, runtime.folder, os.path.join(runtime.folder, "link.log"))
    return row


def _is_starting(runtime: Runtime, row: LinkRow) -> bool:
    return not row.process and abs(runtime.now() - (row.started_at or 0)) < bounds.LINK_START_S


def _is_due(runtime: Runtime) -> bool:
    tried_at = runtime.store.upkeep.chore_done_at("link") or 0
    if is_due := abs(runtime.now() - tried_at) >= bounds.LINK_START_S:
        runtime.store.upkeep.finish_chore("link", runtime.now())
    return is_due


def ring_link(runtime: Runtime, *, to_survey: bool = False) -> None:
    def ring() -> None:
        if row := keep_link(runtime):
            doorbell.ring([(row.survey_port if to_survey else row.mail_port) or 0])

    runtime.store.after_commit(ring)


def wait_for_link(runtime: Runtime, is_done: Callable[[], bool]) -> None:
    """For a moment, and only while no hub is known to be out of reach."""
    deadline = time.monotonic() + bounds.LINK_START_S
    while not is_done() and time.monotonic() < deadline:
        if all(runtime.store.spaces.hub_troubles()):
            return
        time.sleep(limits.FAST_POLL_S / 2)


def catch_up(runtime: Runtime) -> None:
    """Let a link that has only just started fetch what waits for this profile."""

    def is_caught_up() -> bool:
        return (row := link(runtime)) is None or (
            bool(row.is_caught_up) and is_running(runtime, row)
        )

    if keep_link(runtime):
        wait_for_link(runtime, is_caught_up)


def note_move(runtime: Runtime, mail: Mail, state: str) -> None:
    """In the transaction that changes a delivery's state: the other end must hear of it."""
    if is_remote(mail.sender):
        runtime.store.peers.note_arrival_change(mail.id, None)
        ring_link(runtime)
    elif is_remote(mail.recipient) and state in ("cancelled", "expired"):
        peer = dids.profile_of(mail.recipient)
        runtime.store.peers.leave_marker(mail.id, peer)
        ring_link(runtime)


def tell_sender(runtime: Runtime, mail: Mail, code: str) -> None:
    """A notice for a remote sender goes with the next receipt."""
    is_new = runtime.store.peers.arrival_remark(mail.id) != code
    if is_new and code not in ("expired", "refused"):  # the state says those
        runtime.store.peers.note_arrival_change(mail.id, code)
        ring_link(runtime)


def introduce(runtime: Runtime, session: Session) -> Session:
    """One of our own sessions, with its remote address or the reason that it has none."""
    if link(runtime) is None:
        return session._replace(remote_why=NOT_JOINED)
    from peerpost.spaces import registration

    return registration.introduce(runtime, session)


def checks(runtime: Runtime) -> Iterable["Check"]:
    if link(runtime) is None:
        return ()
    from peerpost.spaces import registration

    return registration.checks(runtime)


def news_for_person(runtime: Runtime) -> str | None:
    """What an upgrade has changed about Spaces, for a person's terminal. It is given once."""
    if not (runtime.has_store and runtime.store.spaces.has_sharing_news()):
        return None
    from peerpost.sessions import callers, presence
    from peerpost.spaces import announcing

    presence.scan(runtime)
    is_person = callers.surrounding_agent(runtime)[1] == "person"
    return announcing.take_sharing_news(runtime) if is_person else None


def profile_did(runtime: Runtime) -> str:
    from peerpost.spaces import contacts

    return contacts.key(runtime).did


def resolve(runtime: Runtime, address: str, purpose: Literal["look", "send"]) -> "Target":
    """Like `resolving.resolve`, for those who can do with a session on any machine."""
    from peerpost.sessions import resolving

    address = addresses.checked(address)
    name = addresses.as_name(address.lower())
    is_near = name and name.profile and name.profile != runtime.profiles()[0]
    if not ("@" in address or is_remote(address) or (is_near and _has_home(runtime))):
        return resolving.resolve(runtime, address)
    from peerpost.spaces import lookups

    return lookups.resolve(runtime, address, purpose)


def _has_home(runtime: Runtime) -> bool:
    return bool(runtime.store.spaces.home())


def writer(
    runtime: Runtime, row: SessionRow, message_id: str, address: str | None
) -> "Target | None":
    """The remote session that wrote the message, if the address is none or has been its own."""
    from peerpost.spaces import lookups, peers

    is_meant = address is None or peers.has_been_called(runtime, row.id, address.strip())
    return lookups.for_reply(runtime, row, message_id) if is_meant else None


def enqueue(runtime: Runtime, delivery: int, recipient: str, reply_to: str | None) -> None:
    from peerpost.spaces import outbox

    outbox.enqueue(runtime, delivery, recipient, reply_to)


def describe(runtime: Runtime, row: SessionRow) -> Session:
    from peerpost.spaces import describing

    return describing.session(runtime, row)


def notes(runtime: Runtime, mail: Mail) -> Iterable[Note]:
    if not is_remote(mail.recipient):
        return ()
    from peerpost.spaces import describing

    return describing.notes(runtime, mail)


def who(
    runtime: Runtime, you: str | None, space: str, *, everyone: bool, repo: str | None
) -> Roster:
    from peerpost.spaces import directory

    found = directory.who(runtime, you, space, everyone=everyone)
    return found._replace(sessions=[s for s in found.sessions if repo in (None, s.repo, s.cwd)])


def rule_for(runtime: Runtime, session_id: str, sender: str) -> str | None:
    """The person's most specific policy."""
    if is_remote(sender):
        return runtime.store.teams.rule_for_remote_sender(
            session_id, sender, dids.profile_of(sender)
        )
    return runtime.store.teams.rule_for(session_id, sender)


def policy_subject(runtime: Runtime, address: str) -> str:
    """A sender's id. A profile's DID stands for all of its sessions."""
    if re.fullmatch(dids.PROFILE, address):
        return address
    return resolve(runtime, address, "look").row.id


def announce_guests(runtime: Runtime, session_id: str, process: str | None) -> None:
    if waiting := runtime.store.mail.from_guests(session_id):
        from peerpost.spaces import guests

        guests.announce(runtime, session_id, process, waiting)
