"""The person's say in what reaches a session: approving, denying and policy."""

from peerpost.core.errors import Refused
from peerpost.core.policy import Rule
from peerpost.core.records import Policy
from peerpost.delivery import transitions
from peerpost.delivery.gating import Gate
from peerpost.runtime import elsewhere, listening
from peerpost.runtime.context import Office
from peerpost.sessions import callers, presence, resolving
from peerpost.store.rows import Mail

_EVERYONE = "*"


def held(office: Office, message_id: str | None = None, address: str | None = None) -> list[Mail]:
    recipient = resolving.resolve(office, address).row.id if address else None
    return [
        mail
        for mail in office.store.mail.all_open()
        if mail.state == "held"
        and (message_id and message_id.lower()) in (None, mail.message_id)
        and recipient in (None, mail.recipient)
    ]


def decide(
    office: Office,
    message_id: str | None,
    address: str | None,
    *,
    approve: bool,
    always: bool = False,
) -> list[str]:
    """Approve or deny held mail, and give the ids of the messages."""
    callers.require_person(office, "Approving and denying mail")
    presence.scan(office)
    if not (waiting := held(office, message_id, address)):
        raise Refused("not-held", "No such message is held. `peerpost approve` lists what is.")
    with office.store.transaction():
        for mail in waiting:
            if always:
                office.store.teams.set_policy(mail.recipient, mail.sender, "accept")
            if approve:
                office.store.mail.approve(mail.id)
            else:
                transitions.move(office, mail.id, "refused", "its person denied it")
        for recipient in {mail.recipient for mail in waiting}:
            Gate(office, office.session(recipient)).review()
        still_held = [now for m in waiting if (now := office.mail(m.id)) and now.state == "held"]
        if len(still_held) == len(waiting):
            cause = f"The client itself holds {still_held[0].message_id}: {still_held[0].reason}."
            raise Refused("not-allowed", cause)
    return list(dict.fromkeys(mail.message_id for mail in waiting))


def set_policy(office: Office, rule: Rule | None, address: str | None, sender: str | None) -> None:
    """No rule takes the entry away. No address means every session, or every sender."""
    callers.require_person(office, "Changing policy")
    presence.scan(office)
    session = (
        _EVERYONE
        if address in (None, _EVERYONE)
        else resolving.resolve(office, address or "").row.id
    )
    subject = (
        _EVERYONE if sender in (None, _EVERYONE) else elsewhere.policy_subject(office, sender or "")
    )
    with office.store.transaction():
        if rule:
            office.store.teams.set_policy(session, subject, rule)
        else:
            office.store.teams.drop_policy(session, subject)
        for recipient in {mail.recipient for mail in office.store.mail.all_open()}:
            Gate(office, office.session(recipient)).review()
            listening.ring(office, recipient)


def policies(office: Office) -> list[Policy]:
    def shown(session_id: str) -> str:
        return office.address(session_id) if office.find_session(session_id) else session_id

    entries = office.store.teams.policies()
    return [Policy(shown(session), shown(sender), rule) for session, sender, rule in entries]
