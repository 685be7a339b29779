"""The person's say in what reaches a session: approving, denying, policy and waking."""

import os
import re

from peerpost.actions.calls import Call
from peerpost.core.errors import Refused
from peerpost.core.policy import Rule
from peerpost.core.records import Policy, Receipt
from peerpost.core.spaces import dids
from peerpost.core.text import one_line, storable
from peerpost.delivery import delivering, transitions
from peerpost.delivery.gating import Gate
from peerpost.mail import receipts
from peerpost.runtime import listening
from peerpost.sessions import callers, resolving
from peerpost.store.rows import Mail

_EVERYONE = "*"


def held(call: Call) -> list[Receipt]:
    callers.require_person(call.runtime, "Reading held mail")
    delivering.deliver_all(call.runtime, call.snapshot)
    return _receipts(call, _held(call, None, None), with_body=True)


def _held(call: Call, message_id: str | None, address: str | None) -> list[Mail]:
    recipient = _id_of(call, address) if address else None
    return [
        mail
        for mail in call.runtime.store.mail.all_open()
        if mail.state == "held"
        and (message_id and message_id.lower()) in (None, mail.message_id)
        and recipient in (None, mail.recipient)
    ]


def _id_of(call: Call, address: str) -> str:
    return resolving.resolve(call.runtime, call.snapshot, address).row.id


def _receipts(call: Call, mail: list[Mail], *, with_body: bool = False) -> list[Receipt]:
    return [
        receipts.receipt(call.runtime, call.snapshot, call.caller, each, with_body=with_body)
        for each in dict.fromkeys(one.message_id for one in mail)
    ]


def decide(
    call: Call, message_id: str | None, address: str | None, *, approve: bool, always: bool = False
) -> list[Receipt]:
    """Approve or deny a held message, or all of one session's."""
    callers.require_person(call.runtime, "Approving and denying mail")
    runtime, snapshot = call.runtime, call.snapshot
    if not (waiting := _held(call, message_id, address)):
        raise Refused("not-held", "No such message is held. `peerpost approve` lists what is.")
    with runtime.store.transaction():
        for mail in waiting:
            if always:
                runtime.store.teams.set_policy(mail.recipient, mail.sender, "accept")
            if approve:
                runtime.store.mail.approve(mail.id)
            else:
                transitions.move(runtime, mail.id, "refused", "its person denied it")
        for recipient in {mail.recipient for mail in waiting}:
            Gate(runtime, snapshot, runtime.session(recipient)).apply(to_all=True)
        still_held = [now for m in waiting if (now := runtime.mail(m.id)) and now.state == "held"]
        if len(still_held) == len(waiting):
            cause = f"The client itself holds {still_held[0].message_id}: {still_held[0].reason}."
            raise Refused("not-allowed", cause)
    for each in {mail.message_id for mail in waiting}:
        delivering.hand_over(runtime, snapshot, each)
    return _receipts(call, waiting)


def set_policy(call: Call, rule: Rule | None, address: str, sender: str) -> None:
    """No rule takes the entry away. `*` is everyone, and a profile's DID is all of its sessions."""
    callers.require_person(call.runtime, "Changing policy")
    runtime, snapshot = call.runtime, call.snapshot
    session = address if address == _EVERYONE else _id_of(call, address)
    if sender != _EVERYONE and not re.fullmatch(dids.PROFILE, sender):
        sender = resolving.anywhere(runtime, snapshot, sender, "look").row.id
    with runtime.store.transaction():
        if rule:
            runtime.store.teams.set_policy(session, sender, rule)
        else:
            runtime.store.teams.drop_policy(session, sender)
        for recipient, _ in runtime.store.mail.open_counts():
            Gate(runtime, snapshot, runtime.session(recipient)).apply(to_all=True)
            listening.ring(runtime, recipient)


def policies(call: Call) -> list[Policy]:
    runtime = call.runtime

    def shown(session_id: str) -> str:
        return runtime.address(session_id) if runtime.find_session(session_id) else session_id

    entries = runtime.store.teams.policies()
    return [Policy(shown(session), shown(sender), rule) for session, sender, rule in entries]


def set_wakeable(call: Call, address: str | None, folder: str | None, *, is_on: bool) -> None:
    """Choose whether mail may wake a session that a program keeps open, or all in a folder."""
    runtime, teams = call.runtime, call.runtime.store.teams
    callers.require_person(runtime, "Choosing which sessions mail may wake")
    subjects = [_id_of(call, address)] if address else []
    if folder is not None:
        subjects.append(path := storable(os.path.realpath(os.path.expanduser(folder))))
        if is_on and not os.path.isdir(path):
            raise Refused("bad-path", f"{one_line(folder)} is no folder. Name one that exists.")
    with runtime.store.transaction():
        for subject in subjects:
            (teams.add_wakeable if is_on else teams.drop_wakeable)(subject)
        listening.ring(runtime, *runtime.store.offers.busy_recipients())


def wakeable(call: Call) -> tuple[list[str], list[str]]:
    """The addresses of the sessions, and the folders."""
    subjects = call.runtime.store.teams.wakeable()
    sessions = [call.runtime.address(each) for each in subjects if not os.path.isabs(each)]
    return sessions, [*filter(os.path.isabs, subjects)]
