"""The person's say in what reaches a session: approving, denying and policy."""

from peerpost.core.errors import Refused
from peerpost.core.policy import Rule
from peerpost.core.records import Policy
from peerpost.delivery import transitions
from peerpost.delivery.gating import Gate
from peerpost.runtime import elsewhere, listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, presence, resolving
from peerpost.store.rows import Mail

_EVERYONE = "*"


def held(runtime: Runtime, message_id: str | None = None, address: str | None = None) -> list[Mail]:
    recipient = resolving.resolve(runtime, address).row.id if address else None
    return [
        mail
        for mail in runtime.store.mail.all_open()
        if mail.state == "held"
        and (message_id and message_id.lower()) in (None, mail.message_id)
        and recipient in (None, mail.recipient)
    ]


def decide(
    runtime: Runtime,
    message_id: str | None,
    address: str | None,
    *,
    approve: bool,
    always: bool = False,
) -> list[str]:
    """Approve or deny held mail, and give the ids of the messages."""
    callers.require_person(runtime, "Approving and denying mail")
    presence.scan(runtime)
    if not (waiting := held(runtime, message_id, address)):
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
            Gate(runtime, runtime.session(recipient)).review()
        still_held = [now for m in waiting if (now := runtime.mail(m.id)) and now.state == "held"]
        if len(still_held) == len(waiting):
            cause = f"The client itself holds {still_held[0].message_id}: {still_held[0].reason}."
            raise Refused("not-allowed", cause)
    return list(dict.fromkeys(mail.message_id for mail in waiting))


def set_policy(
    runtime: Runtime, rule: Rule | None, address: str | None, sender: str | None
) -> None:
    """No rule takes the entry away. No address means every session, or every sender."""
    callers.require_person(runtime, "Changing policy")
    presence.scan(runtime)
    session = (
        _EVERYONE
        if address in (None, _EVERYONE)
        else resolving.resolve(runtime, address or "").row.id
    )
    subject = (
        _EVERYONE
        if sender in (None, _EVERYONE)
        else elsewhere.policy_subject(runtime, sender or "")
    )
    with runtime.store.transaction():
        if rule:
            runtime.store.teams.set_policy(session, subject, rule)
        else:
            runtime.store.teams.drop_policy(session, subject)
        for recipient in {mail.recipient for mail in runtime.store.mail.all_open()}:
            Gate(runtime, runtime.session(recipient)).review()
            listening.ring(runtime, recipient)


def policies(runtime: Runtime) -> list[Policy]:
    def shown(session_id: str) -> str:
        return runtime.address(session_id) if runtime.find_session(session_id) else session_id

    entries = runtime.store.teams.policies()
    return [Policy(shown(session), shown(sender), rule) for session, sender, rule in entries]
