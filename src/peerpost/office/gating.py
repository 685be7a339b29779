"""Holding and refusing mail, and the person's say in it. The rule is in core/policy.py."""

from functools import cache, cached_property

from peerpost.clients.protocol import Intake
from peerpost.core import policy
from peerpost.core.errors import Refused
from peerpost.core.policy import Case, Rule, Verdict
from peerpost.core.records import Note, Policy
from peerpost.core.states import State
from peerpost.office import (
    callers,
    elsewhere,
    listening,
    notices,
    presence,
    resolving,
    roster,
    transitions,
)
from peerpost.office.context import Office
from peerpost.store.rows import Mail, Offer, SessionRow

EVERYONE = "*"
_NO_INTAKE = Intake("none")
_STATES: dict[Rule, State] = {"accept": "queued", "hold": "held", "refuse": "refused"}


class Gate:
    """One session's terms, as of the last scan."""

    def __init__(self, office: Office, row: SessionRow) -> None:
        self._office, self._row = office, row
        self.sighting = presence.sighting_of(office, row.id)

    @property
    def intake(self) -> Intake:
        if self.sighting is None:
            return _NO_INTAKE
        return roster.intake_of(self._office, self._row, self.sighting)

    @cached_property
    def _mode(self) -> str:
        return callers.mode_of(self._office, self._row, self.sighting)

    def read_terms(self) -> tuple[Intake, str]:
        """They come from the client's files, which are better read before the store is locked."""
        return self.intake, self._mode

    def verdict(
        self, sender: str, sender_mode: str, reply_to: str | None, *, approved: bool = False
    ) -> Verdict:
        store, recipient = self._office.store, self._row.id
        if elsewhere.is_remote(recipient):
            return Verdict("accept")  # its own profile decides
        return policy.decide(
            Case(
                client_rule=self.intake.rule,
                rule=elsewhere.rule_for(self._office, recipient, sender),
                sender_mode=sender_mode,
                recipient_mode=self._mode,
                answers_recipient=bool(reply_to)
                and store.value("sender_of", id=reply_to) == recipient,
                approved=approved,
                bypass_rule=self._office.settings.bypass_mail,
            )
        )

    def reason(self, verdict: Verdict, message_id: str) -> str | None:
        if verdict.by == "client":
            setting = f'{self.intake.rule_why} is "{verdict.rule}"'
            return f'{setting}; its person can set it to "accept"'
        if verdict.rule == "refuse":
            return "its person's policy refuses it; they can change that with `peerpost policy`"
        if verdict.rule == "accept":
            return None
        cause = "its person's policy holds it"
        if verdict.by == "bypass":
            cause = "the session bypasses permissions and the sender does not"
        elif verdict.by == "remote":
            cause = (
                "it is from another profile and the session asks for no permissions (`peerpost "
                "policy accept --from PROFILE_DID` accepts a profile)"
            )
        return f"{cause}; its person releases it with `peerpost approve {message_id}`"

    def review(self) -> None:
        """Decide again on all that waits: modes and settings change."""
        office = self._office
        if elsewhere.is_remote(self._row.id):
            return
        offers = office.store.rows(Offer, "offers", session=self._row.id)
        with_client = {offer.delivery for offer in offers if offer.status == "parked"}
        decide = cache(self.verdict)  # a long queue has few senders
        for mail in office.store.rows(Mail, "open_mail", session=self._row.id):
            if mail.state == "offered" or mail.id in with_client:
                continue
            verdict = decide(mail.sender, mail.sender_mode, mail.reply_to, approved=mail.approved)
            if (state := _STATES[verdict.rule]) == mail.state:
                continue
            with office.store.transaction():
                # Another process may have released and offered it since it was read.
                if office.mail(mail.id) == mail:
                    reason = self.reason(verdict, mail.message_id) or "released"
                    transitions.move(office, mail.id, state, reason)
                    if state == "held":
                        tell_person(office, mail.id)


def tell_person(office: Office, delivery: int) -> None:
    if mail := office.mail(delivery):
        text = (
            f"Message {mail.message_id} from {office.address(mail.sender)} is held: {mail.reason}."
        )
        notices.tell(office, mail.recipient, Note("held", text), delivery, audience="person")


def held(office: Office, message_id: str | None = None, address: str | None = None) -> list[Mail]:
    recipient = resolving.resolve(office, address).row.id if address else None
    return [
        mail
        for mail in office.store.rows(Mail, "all_open_mail")
        if mail.state == "held"
        and message_id in (None, mail.message_id)
        and recipient in (None, mail.recipient)
    ]


def decide(
    office: Office, message_id: str | None, address: str | None, *, approve: bool
) -> list[str]:
    """Approve or deny held mail, and give the ids of the messages."""
    callers.require_person(office, "Approving and denying mail")
    if not (waiting := held(office, message_id, address)):
        raise Refused("not-held", "No such message is held. `peerpost approve` lists what is.")
    with office.store.transaction():
        for mail in waiting:
            if approve:
                office.store.write("approve", id=mail.id)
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
    pair = {
        key: EVERYONE
        if given in (None, EVERYONE)
        else elsewhere.policy_subject(office, given or "")
        if key == "sender"
        else resolving.resolve(office, given or "").row.id
        for key, given in (("session", address), ("sender", sender))
    }
    with office.store.transaction():
        office.store.write("set_policy" if rule else "drop_policy", **pair, rule=rule)
        for recipient in {mail.recipient for mail in office.store.rows(Mail, "all_open_mail")}:
            Gate(office, office.session(recipient)).review()
            listening.ring(office, recipient)


def policies(office: Office) -> list[Policy]:
    def shown(session_id: str) -> str:
        return office.address(session_id) if office.find_session(session_id) else session_id

    entries = office.store.tuples("policies")
    return [Policy(shown(session), shown(sender), rule) for session, sender, rule in entries]
