"""Reaching the person: a line in a session's window, and their `notify_command`."""

import json

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Sighting
from peerpost.core import envelope, limits, names
from peerpost.core.records import Note, as_json
from peerpost.delivery import tasks
from peerpost.runtime import notices, notifying
from peerpost.runtime.context import Runtime
from peerpost.store.rows import Mail

_PREVIEWS = 3


def tell_of_hold(runtime: Runtime, delivery: int) -> None:
    """In the recipient's window, and in the sender's, which is where the person may be."""
    if not (mail := runtime.mail(delivery)):
        return
    sender, recipient = runtime.address(mail.sender), runtime.address(mail.recipient)
    note = Note(
        "held", f"Message {mail.message_id} from {sender} to {recipient} is held: {mail.reason}."
    )
    for session_id in {mail.recipient, mail.sender}:
        if runtime.session(session_id).client in PACKAGES:
            notices.tell(
                runtime,
                session_id,
                note,
                delivery,
                audience="person",
                wakes=session_id == mail.recipient,
            )
    _notify_of(runtime, "held", mail, note.text)


def tell_of_mail(runtime: Runtime, delivery: int) -> None:
    """Of mail for the person's own mailbox."""
    if mail := runtime.mail(delivery):
        _notify_of(
            runtime,
            "mail",
            mail,
            f"{runtime.address(mail.sender)}: {tasks.summary_of(runtime, mail)}",
        )


def tell_of_dialog(runtime: Runtime, sighting: Sighting) -> None:
    """Of a session that has mail to work on, and has been at a dialog for a moment."""
    since = sighting.activity_since or 0
    is_due = sighting.activity == "needs-person" and runtime.now() - since >= limits.DIALOG_NOTIFY_S
    if (
        is_due
        and runtime.settings.notify_command
        and notices.once(runtime, sighting.id, "dialog", str(since))
    ):
        address = runtime.address(sighting.id)
        _notify(
            runtime,
            {
                "event": "needs-person",
                "session": address,
                "text": f"{address} waits for you at a dialog.",
            },
        )


def _notify_of(runtime: Runtime, event: str, mail: Mail, text: str) -> None:
    sender, to = runtime.address(mail.sender), runtime.address(mail.recipient)
    _notify(
        runtime,
        {"event": event, "session": to, "text": text, "id": mail.message_id, "from": sender},
    )


def _notify(runtime: Runtime, event: dict[str, str]) -> None:
    """Nothing waits for the command, and a flood of mail does not become a flood of programs."""
    command, teams, now = runtime.settings.notify_command, runtime.store.teams, runtime.now()
    if (
        not command
        or teams.recent_wakes(names.TERMINAL, event["event"], now)
        >= limits.NOTIFICATIONS_PER_MINUTE
    ):
        return
    teams.note_wake(names.TERMINAL, event["event"], now)
    full = as_json({"id": None, "from": None, **event, "at": now})
    runtime.store.after_commit(lambda: notifying.start(runtime.folder, command, json.dumps(full)))


def previews(runtime: Runtime, text: str) -> list[str]:
    """For a session's window: who wrote each message in an offer's text, and how it begins."""
    made = (runtime.store.offers.get(token) for token in envelope.outer_frames(text))
    mail = [
        each
        for offer in made
        if offer and not offer.start and (each := runtime.mail(offer.delivery))
    ]
    lines = [
        f"mail from {runtime.address(each.sender)}: {tasks.summary_of(runtime, each)}"
        for each in mail[:_PREVIEWS]
    ]
    return [*lines, f"and {len(mail) - _PREVIEWS} more"] if mail[_PREVIEWS:] else lines
