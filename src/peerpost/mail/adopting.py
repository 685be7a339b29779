"""Mail that /clear left with a window's earlier session."""

from peerpost.delivery import delivering, transitions
from peerpost.runtime.context import Office
from peerpost.sessions import callers, conversations
from peerpost.sessions.callers import Caller


def adopt(office: Office, caller: Caller) -> None:
    callers.refuse_subagent(caller)
    for earlier in {mail.recipient for mail in conversations.left_behind(office, caller.id)}:
        delivering.review(office, earlier)
    with office.store.transaction():
        for mail in conversations.left_behind(office, caller.id):
            if transitions.readdress(office, mail, caller.id):
                office.store.offers.drop(mail.id)
                if not transitions.move(office, mail.id, "queued", "adopted"):
                    office.store.mail.add_event(mail.id, office.now(), "queued", "adopted")
        delivering.review(office, caller.id)
