"""Mail that /clear left with a window's earlier session."""

from peerpost.delivery import delivering, transitions
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, conversations
from peerpost.sessions.callers import Caller


def adopt(runtime: Runtime, caller: Caller) -> None:
    callers.refuse_subagent(caller)
    for earlier in {mail.recipient for mail in conversations.left_behind(runtime, caller.id)}:
        delivering.review(runtime, earlier)
    with runtime.store.transaction():
        for mail in conversations.left_behind(runtime, caller.id):
            if transitions.readdress(runtime, mail, caller.id):
                runtime.store.offers.drop(mail.id)
                if not transitions.move(runtime, mail.id, "queued", "adopted"):
                    runtime.store.mail.add_event(mail.id, runtime.now(), "queued", "adopted")
        delivering.review(runtime, caller.id)
