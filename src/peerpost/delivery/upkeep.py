"""Expiry and pruning. With no daemon, whoever comes by does them."""

from peerpost.core import limits
from peerpost.core.text import span
from peerpost.delivery import proving, transitions
from peerpost.runtime import clock, listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import presence

_MESSAGES_AT_ONCE = 500  # so that no writer waits long


def expire(runtime: Runtime) -> None:
    if not (overdue := runtime.store.mail.overdue(runtime.now())):
        return
    # While the clock is in doubt, older mail is neither given up nor offered.
    jumped_at = clock.doubt(runtime) or 0
    overdue = [mail for mail in overdue if mail.sent_at >= jumped_at]
    if recipients := {mail.recipient for mail in overdue if mail.state == "offered"}:
        snapshot = presence.look_at(runtime, recipients)
        for recipient in recipients:
            proving.collect(runtime, snapshot, recipient)
    for first in range(0, len(overdue), _MESSAGES_AT_ONCE):
        with runtime.store.transaction():
            for mail in overdue[first : first + _MESSAGES_AT_ONCE]:
                reason = f"it waited for {span(mail.expires_at - mail.sent_at)}"
                transitions.move(runtime, mail.id, "expired", reason)


def prune_if_due(runtime: Runtime) -> None:
    store, now = runtime.store, runtime.now()
    pruned_at = store.upkeep.chore_done_at("prune") or 0
    if clock.doubt(runtime) or abs(now - pruned_at) < limits.HOUR_S:
        return
    if runtime.settings_faults:  # the person may have meant to keep history for longer
        return
    before = now - runtime.settings.history_days * limits.DAY_S
    with store.transaction():
        pruned = store.upkeep.prune_messages(before, now, _MESSAGES_AT_ONCE)
        store.upkeep.prune_leftovers(before, now - limits.COLLISION_WINDOW_S)
        for listener in store.sessions.all_listeners():
            if runtime.life.of(listener.client_process or listener.process) == "stopped":
                listening.disarm(runtime, listener.seq, listener.process)
        if len(pruned) < _MESSAGES_AT_ONCE:
            store.upkeep.finish_chore("prune", now)
    runtime.life.prune()
