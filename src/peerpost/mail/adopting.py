"""Mail that /clear left with a window's earlier session."""

from peerpost.delivery import delivering, transitions
from peerpost.mail import inbox
from peerpost.runtime.context import Office
from peerpost.sessions.callers import Caller
from peerpost.store.rows import Mail


def left_behind(office: Office, session_id: str) -> list[Mail]:
    """Mail for the sessions that this window had before /clear."""
    earlier = map(office.session, office.store.values("predecessors", id=session_id))
    return [
        mail
        for row in earlier
        if row.state == "stopped"
        for mail in office.store.rows(Mail, "open_mail", session=row.id)
    ]


def adopt(office: Office, caller: Caller) -> None:
    inbox.check_reader(caller)
    for earlier in {mail.recipient for mail in left_behind(office, caller.id)}:
        delivering.review(office, earlier)
    with office.store.transaction():
        for mail in left_behind(office, caller.id):
            if transitions.readdress(office, mail, caller.id):
                office.store.write("drop_offers", delivery=mail.id)
                if not transitions.move(office, mail.id, "queued", "adopted"):
                    event = {"delivery": mail.id, "at": office.now(), "state": "queued"}
                    office.store.write("add_event", **event, detail="adopted")
        delivering.review(office, caller.id)
