"""What Spaces have to tell the person unasked."""

from peerpost.core.records import MAILBOX, Note
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts
from peerpost.spaces.contacts import COPIED

_SHARING = "sharing"


def take_sharing_news(runtime: Runtime) -> str | None:
    """For a person's terminal, once after an upgrade: the Space no longer sees every session."""
    with runtime.store.transaction():
        text = _sharing_news(runtime)
        runtime.store.spaces.end_sharing_news()
    return text


def offer_sharing_news(runtime: Runtime) -> None:
    """Leave the same news in every running session, until the person has seen it in one."""
    if (text := _sharing_news(runtime)) is None:
        if (home := contacts.home(runtime)) and home.must_explain_sharing:
            runtime.store.spaces.end_sharing_news()
        return
    for session_id, client in runtime.store.spaces.own_running_sessions():
        if client != MAILBOX:
            notices.tell(runtime, session_id, Note(_SHARING, text), "upgrade", audience="person")


def tell_of_copy(runtime: Runtime) -> None:
    """Say once in each running session, and to each mailbox, that remote mail has stopped."""
    for session_id, client in runtime.store.spaces.own_running_sessions():
        audience: notices.Audience = "model" if client == MAILBOX else "person"
        notices.tell(runtime, session_id, Note("profile-copied", COPIED), "", audience=audience)


def _sharing_news(runtime: Runtime) -> str | None:
    home = contacts.home(runtime)
    if not (home and home.must_explain_sharing) or runtime.store.spaces.shown_sharing_news():
        return None
    return (
        f"{home.name} no longer sees every session on this machine: only mailboxes, shared "
        "folders, and the sessions that had already exchanged mail through it. To share a "
        "repository, run `peerpost space share .` in it."
    )
