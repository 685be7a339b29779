"""Expiry and pruning. With no daemon, whoever comes by does them."""

from peerpost.core import limits
from peerpost.core.text import span
from peerpost.delivery import proving, transitions
from peerpost.host import processes
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.store.rows import Listener, Mail

_MESSAGES_AT_ONCE = 500  # so that no writer waits long


def expire(office: Office) -> None:
    if not (overdue := office.store.rows(Mail, "overdue_mail", now=office.now())):
        return
    for recipient in {mail.recipient for mail in overdue if mail.state == "offered"}:
        proving.collect(office, recipient)
    with office.store.transaction():
        for mail in overdue:
            reason = f"it waited for {span(mail.expires_at - mail.sent_at)}"
            transitions.move(office, mail.id, "expired", reason)


def prune_if_due(office: Office) -> None:
    store, now = office.store, office.now()
    if abs(now - office.pruned_at) >= limits.HOUR_S:
        office.pruned_at = store.value("chore_done_at", name="prune") or 0
    if abs(now - office.pruned_at) < limits.HOUR_S:
        return
    if office.settings_faults:  # the person may have meant to keep history for longer
        return
    before = now - office.settings.history_days * limits.DAY_S
    with store.transaction():
        pruned = store.values("prune_messages", before=before, limit=_MESSAGES_AT_ONCE)
        store.write("prune_leftovers", before=before, edits_before=now - limits.COLLISION_WINDOW_S)
        for listener in store.rows(Listener, "all_listeners"):
            if processes.liveness(listener.process) == "stopped":
                listening.disarm(office, listener.seq)
        if len(pruned) < _MESSAGES_AT_ONCE:
            store.write("finish_chore", name="prune", at=now)
