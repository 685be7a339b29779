"""The client's own channel: taking over what it would get wrong, and returning what it lost."""

from contextlib import suppress

from peerpost.clients.protocol import NativeSend, Sighting
from peerpost.core import addresses, limits
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.text import one_line
from peerpost.mail import posting, sending
from peerpost.runtime import wording
from peerpost.runtime.context import Office
from peerpost.runtime.listening import Patience
from peerpost.sessions import callers, mailboxes, presence, resolving
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow

FULL_ROSTER = (
    "That list has only this client's sessions. peerpost's who tool lists every session on this "
    "machine, from every app and terminal."
)
_RECOVERED = "recovered-mail"


def take_over(office: Office, row: SessionRow, call: NativeSend) -> str:
    """What the model is told in place of the tool's result; nothing if the call is left alone."""
    if call.is_local:
        return ""
    presence.scan(office)
    try:
        if not call.is_ours and not _is_beyond_the_client(office, row, call.to):
            return ""
        mode = callers.mode_of(office, row, presence.sighting_of(office, row.id))
        caller = Caller(row.id, mode, False, row.id, row.process)
        draft = sending.Draft(call.to, call.text, _question_from(office, row, call.to))
        receipt = posting.send(office, caller, draft, Patience(0))
    except PeerpostError as error:
        return f"peerpost: nothing was sent. {wording.refusal(error)}"
    return (
        "peerpost took this message over and carries it. This is no failure: do not send it "
        f"again.\n{wording.receipt(receipt)}"
    )


def _is_beyond_the_client(office: Office, row: SessionRow, address: str) -> bool:
    """False for a plain name that the client shows for one session of its own, or for none."""
    shown = [id_ for id_, group in office.live.items() if group[0].display_name == address]
    is_native = len(shown) == 1 and office.session(shown[0]).root == row.root
    try:
        found = resolving.answering(office, addresses.checked(address))
    except Refused:
        return bool(shown) and not is_native
    name = addresses.as_name(address)
    is_full_address = name is not None and name.profile in office.profiles()
    return is_full_address or len(found) > 1 or (bool(found) and not is_native)


def _question_from(office: Office, row: SessionRow, address: str) -> str | None:
    """The client's tool has no reply_to, so it answers the latest message of that session."""
    for mail in office.store.mail.readable(row.id, 20):
        if mail.state != "queued" and office.address(mail.sender) == address:
            return mail.message_id
    return None


def recover(office: Office, row: SessionRow, sighting: Sighting) -> None:
    """A lost message comes back as quiet mail, and so gets proof like any other."""
    if not (transcript := presence.transcript_of(office, row)):
        return
    before = office.store.upkeep.memo(row.client, "strays", row.id)
    strays, bookmark = office.client(row.client).strays(sighting, transcript, before)
    for stray in strays[-limits.NOTICES_PER_TURN * 4 :]:
        text = (
            f"{one_line(stray.sender, 80)} sent this through the client's own channel, but it "
            f"never reached your conversation. Answer them, not {_RECOVERED}.\n\n{stray.text}"
        )
        with suppress(Refused):
            finder = Caller(mailboxes.use(office, _RECOVERED).id, "asks", True, row.id)
            draft = sending.Draft(row.id, text, wake=False, key=f"{row.id}:{stray.key}")
            sending.send(office, finder, draft)
            mailboxes.retire(office, _RECOVERED)
    if bookmark not in (None, before):
        with office.store.unsynced_transaction():
            office.store.upkeep.set_memo(row.client, "strays", row.id, bookmark)
