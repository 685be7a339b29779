"""What Spaces have to tell the person unasked."""

from peerpost.core.records import MAILBOX, Note
from peerpost.runtime import notices
from peerpost.runtime.context import Office
from peerpost.spaces import contacts
from peerpost.spaces.turns import COPIED

_SHARING = "sharing"


def take_sharing_news(office: Office) -> str | None:
    """For a terminal, once after an upgrade: the Space no longer sees every session."""
    with office.store.transaction():
        text = _sharing_news(office)
        office.store.spaces.end_sharing_news()
    return text


def offer_sharing_news(office: Office) -> None:
    """Leave the same news in every running session, until the person has seen it in one."""
    if (text := _sharing_news(office)) is None:
        if (home := contacts.home(office)) and home.must_explain_sharing:
            office.store.spaces.end_sharing_news()
        return
    for session_id, client in office.store.spaces.own_running_sessions():
        if client != MAILBOX:
            notices.tell(office, session_id, Note(_SHARING, text), "upgrade", audience="person")


def tell_of_copy(office: Office) -> None:
    """Say once in each running session, and to each mailbox, that remote mail has stopped."""
    for session_id, client in office.store.spaces.own_running_sessions():
        audience: notices.Audience = "model" if client == MAILBOX else "person"
        notices.tell(office, session_id, Note("profile-copied", COPIED), "", audience=audience)


def _sharing_news(office: Office) -> str | None:
    home = contacts.home(office)
    if not (home and home.must_explain_sharing) or office.store.spaces.shown_sharing_news():
        return None
    return (
        f"{home.name} no longer sees every session on this machine: only mailboxes, shared "
        "folders, and the sessions that had already exchanged mail through it. To share a "
        "repository, run `peerpost space share .` in it."
    )
