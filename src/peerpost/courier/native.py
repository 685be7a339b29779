"""The client's own channel: taking over what it would get wrong, and returning what it lost."""

from contextlib import suppress

from peerpost.clients.protocol import NativeSend, Sighting
from peerpost.core import addresses, limits, wording
from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.records import Draft
from peerpost.core.text import one_line
from peerpost.mail import sending
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, mailboxes, presence, resolving
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow

FULL_ROSTER = (
    "That list has only this client's sessions. peerpost's who tool lists every session on this "
    "machine, from every app and terminal."
)
_RECOVERED = "recovered-mail"


def take_over(runtime: Runtime, row: SessionRow, call: NativeSend) -> str:
    """What the model is told in place of the tool's result; nothing if the call is left alone."""
    if call.is_local:
        return ""
    snapshot = presence.catch_up(runtime, presence.look_at(runtime))
    try:
        if not call.is_ours and not _is_beyond_the_client(runtime, snapshot, row, call.to):
            return ""
        mode = callers.mode_of(
            runtime, snapshot, row, presence.sighting_of(runtime, snapshot, row.id)
        )
        caller = Caller(row.id, mode, False, row.id, row.process)
        draft = Draft(call.to, call.text, _question_from(runtime, row, call.to))
        receipt = sending.post(runtime, snapshot, caller, draft)
    except PeerpostError as error:
        return f"peerpost: nothing was sent. {wording.refusal(error)}"
    return (
        "peerpost took this message over and carries it. This is no failure: do not send it "
        f"again.\n{wording.receipt(receipt)}"
    )


def _is_beyond_the_client(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, address: str
) -> bool:
    """False for a plain name that the client shows for one session of its own, or for none."""
    shown = presence.showing(runtime, snapshot, address)
    is_native = len(shown) == 1 and runtime.session(shown[0]).root == row.root
    try:
        found = resolving.answering(runtime, snapshot, addresses.checked(address))
    except Refused:
        return bool(shown) and not is_native
    name = addresses.as_name(address)
    is_full_address = name is not None and name.profile in runtime.profiles()
    return is_full_address or len(found) > 1 or (bool(found) and not is_native)


def _question_from(runtime: Runtime, row: SessionRow, address: str) -> str | None:
    """The client's tool has no reply_to, so it answers the latest message of that session."""
    for mail in runtime.store.mail.readable(row.id, 20):
        if mail.state != "queued" and runtime.address(mail.sender) == address:
            return mail.message_id
    return None


def recover(runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting) -> None:
    """A lost message comes back as quiet mail, and so gets proof like any other."""
    channel = runtime.client(row.client).native
    if not channel or not (transcript := presence.transcript_of(runtime, row)):
        return
    before = runtime.store.upkeep.memo(row.client, "strays", row.id)
    lost, bookmark = channel.lost_messages(sighting, transcript, before)
    for each in lost[-limits.NOTICES_PER_TURN * 4 :]:
        text = (
            f"{one_line(each.sender, 80)} sent this through the client's own channel, but it "
            f"never reached your conversation. Answer them, not {_RECOVERED}.\n\n{each.text}"
        )
        with suppress(Refused):
            finder = Caller(mailboxes.use(runtime, _RECOVERED).id, "asks", True, row.id)
            draft = Draft(row.id, text, wake=False, key=f"{row.id}:{each.key}")
            sending.accept(runtime, snapshot, finder, draft)
            mailboxes.retire(runtime, _RECOVERED)
    if bookmark != before:
        with runtime.store.unsynced_transaction():
            runtime.store.upkeep.set_memo(row.client, "strays", row.id, bookmark)
