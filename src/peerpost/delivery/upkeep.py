"""Expiry and pruning. With no daemon, whoever comes by does them."""

from peerpost.core import limits
from peerpost.core.text import span
from peerpost.delivery import proving, transitions
from peerpost.runtime import clock, listening
from peerpost.runtime.context import Office

_MESSAGES_AT_ONCE = 500  # so that no writer waits long


def expire(office: Office) -> None:
    if not (overdue := office.store.mail.overdue(office.now())):
        return
    # While the clock is in doubt, older mail is neither given up nor offered.
    jumped_at = clock.doubt(office) or 0
    overdue = [mail for mail in overdue if mail.sent_at >= jumped_at]
    for recipient in {mail.recipient for mail in overdue if mail.state == "offered"}:
        proving.collect(office, recipient)
    for first in range(0, len(overdue), _MESSAGES_AT_ONCE):
        with office.store.transaction():
            for mail in overdue[first : first + _MESSAGES_AT_ONCE]:
                reason = f"it waited for {span(mail.expires_at - mail.sent_at)}"
                transitions.move(office, mail.id, "expired", reason)


def prune_if_due(office: Office) -> None:
    store, now = office.store, office.now()
    pruned_at = store.upkeep.chore_done_at("prune") or 0
    if clock.doubt(office) or abs(now - pruned_at) < limits.HOUR_S:
        return
    if office.settings_faults:  # the person may have meant to keep history for longer
        return
    before = now - office.settings.history_days * limits.DAY_S
    with store.transaction():
        pruned = store.upkeep.prune_messages(before, now, _MESSAGES_AT_ONCE)
        store.upkeep.prune_leftovers(before, now - limits.COLLISION_WINDOW_S)
        for listener in store.sessions.all_listeners():
            if office.life.of(listener.client_process or listener.process) == "stopped":
                listening.disarm(office, listener.seq, listener.process)
        if len(pruned) < _MESSAGES_AT_ONCE:
            store.upkeep.finish_chore("prune", now)
    office.life.prune()
