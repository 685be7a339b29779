"""Whom a message is for: those named, the members of groups, or the writer that it answers."""

from peerpost.core import addresses
from peerpost.core.errors import Refused, unknown_message
from peerpost.core.records import is_remote
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import groups, resolving
from peerpost.sessions.callers import Caller
from peerpost.store.rows import SessionRow


def of(
    runtime: Runtime, snapshot: Snapshot, caller: Caller, to: str | None, reply_to: str | None
) -> list[Target]:
    writer = _writer(runtime, caller, reply_to) if reply_to else None
    if writer and reply_to and is_remote(writer.id):
        if target := runtime.spaces.writer(snapshot, writer, reply_to, to):
            return [target]
    elif writer and (to is None or _has_been_called(runtime, writer, to)):
        return [resolving.resolve(runtime, snapshot, writer.present_id)]
    if to is None:
        raise Refused("bad-reply", f"{reply_to} is your own. Use `send` and name the recipient.")
    found: dict[str, Target] = {}
    for address in addresses.split(to):
        if address.startswith("+"):
            found = {
                t.row.id: t for t in groups.expand(runtime, snapshot, caller.id, address)
            } | found
        else:
            target = resolving.anywhere(runtime, snapshot, address, "send")
            found[target.row.id] = target
    addresses.check_recipient_count(len(found))
    if writer and writer.id not in found:
        raise Refused(
            "bad-reply",
            f"{reply_to} was written by {runtime.address(writer.id)}, and a reply goes to the "
            "writer. Address it there, or leave out reply_to.",
        )
    return list(found.values())


def _writer(runtime: Runtime, caller: Caller, message_id: str) -> SessionRow | None:
    """Who wrote the message that is being answered; None when the caller follows up its own."""
    deliveries = runtime.store.mail.deliveries_of(message_id)
    if not deliveries:
        raise unknown_message(message_id)
    if any(mail.recipient == caller.id for mail in deliveries):
        return runtime.session(deliveries[0].sender)
    if deliveries[0].sender == caller.id:
        return None
    raise Refused(
        "bad-reply",
        f"{message_id} was not written to {runtime.address(caller.id)}. Send a new message.",
    )


def _has_been_called(runtime: Runtime, row: SessionRow, address: str) -> bool:
    """A reply follows the id, even where the writer's name has since gone to another."""
    claims = runtime.store.names.claims(row.id)
    granted = [name for name, _, _, outcome in claims if outcome == "granted"]
    name = addresses.as_name(address.strip())
    return bool(name and name.session in granted and name.profile in (None, *runtime.profiles()))
