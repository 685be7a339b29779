"""Mail that /clear left with a window's earlier session."""

from peerpost.delivery import delivering, transitions
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import conversations
from peerpost.sessions.callers import Caller


def adopt(runtime: Runtime, snapshot: Snapshot, caller: Caller) -> None:
    for earlier in {mail.recipient for mail in conversations.left_behind(runtime, caller.id)}:
        delivering.update(runtime, snapshot, earlier)
    with runtime.store.transaction():
        for mail in conversations.left_behind(runtime, caller.id):
            if transitions.readdress(runtime, mail, caller.id):
                runtime.store.offers.drop(mail.id)
                if not transitions.move(runtime, mail.id, "queued", "adopted"):
                    runtime.store.mail.add_event(mail.id, runtime.now(), "queued", "adopted")
        delivering.update(runtime, snapshot, caller.id)
