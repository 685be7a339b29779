"""Holding and refusing mail. The rule is in core/policy.py."""

from contextlib import suppress
from functools import cache

from peerpost.clients.protocol import Access
from peerpost.core import limits, policy
from peerpost.core.errors import EnvironmentFault
from peerpost.core.policy import Case, Rule, Verdict
from peerpost.core.records import is_remote
from peerpost.core.spaces import dids
from peerpost.core.states import State
from peerpost.delivery import person, transitions
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, health, presence
from peerpost.store.rows import Mail, SessionRow

_NO_ACCESS = Access("none")
_STATES: dict[Rule, State] = {"accept": "queued", "hold": "held", "refuse": "refused"}


class Gate:
    """One session's terms."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot, row: SessionRow) -> None:
        self._runtime, self._snapshot, self._row = runtime, snapshot, row
        self._mode: str | None = None
        self.sighting = presence.sighting_of(runtime, snapshot, row.id)

    @property
    def access(self) -> Access:
        if self.sighting is None:
            return _NO_ACCESS
        return health.access_of(self._runtime, self._snapshot, self._row, self.sighting)

    def read_terms(self) -> tuple[Access, str]:
        """They come from the client's files, which are better read before the store is locked."""
        self._mode = self._mode or callers.mode_of(
            self._runtime, self._snapshot, self._row, self.sighting
        )
        return self.access, self._mode

    def verdict(
        self, sender: str, sender_mode: str, reply_to: str | None, *, approved: bool = False
    ) -> Verdict:
        store, recipient = self._runtime.store, self._row.id
        if is_remote(recipient):
            return Verdict("accept")  # its own profile decides
        access, mode = self.read_terms()
        return policy.decide(
            Case(
                client_rule=access.rule,
                rule=self._rule_for(sender),
                sender_mode=sender_mode,
                recipient_mode=mode,
                answers_recipient=bool(reply_to) and store.mail.sender_of(reply_to) == recipient,
                approved=approved,
                bypass_rule=self._bypass_rule(sender),
            )
        )

    def _bypass_rule(self, sender: str) -> str:
        """Whoever was allowed to start a worker that acts unasked may write to it."""
        settings, row = self._runtime.settings, self._row
        if sender == row.started_by and settings.unasked_workers == "allow":
            launch = self._runtime.store.launches.of(row.id)
            return "accept" if launch and launch.acts_unasked else settings.bypass_mail
        return settings.bypass_mail

    def _rule_for(self, sender: str) -> Rule | None:
        """The person's most specific policy."""
        teams = self._runtime.store.teams
        if is_remote(sender):
            return teams.rule_for_remote_sender(self._row.id, sender, dids.profile_of(sender))
        return teams.rule_for(self._row.id, sender)

    def verdict_on(self, mail: Mail) -> Verdict:
        return self.verdict(mail.sender, mail.sender_mode, mail.reply_to, approved=mail.approved)

    def reason(self, verdict: Verdict, message_id: str) -> str | None:
        if verdict.by == "client":
            setting = f'{self.access.rule_why} is "{verdict.rule}"'
            return f'{setting}; its person can set it to "accept"'
        if verdict.rule == "refuse":
            return "its person's policy refuses it; they can change that with `peerpost policy`"
        if verdict.rule == "accept":
            return None
        cause = "its person's policy holds it"
        if verdict.by == "bypass":
            acts = "may act" if self.read_terms()[1] == "unknown" else "acts"
            cause = f"the session {acts} without asking for permission, and the sender must ask"
            if doubt := self._runtime.settings.doubts.get("bypass_mail"):
                cause += f", and bypass_mail is in doubt ({self._runtime.settings_path}, {doubt})"
            return (
                f"{cause}; its person releases it with `peerpost approve {message_id}`, or lets "
                f"this sender through for good with `peerpost approve {message_id} --always`"
            )
        if verdict.by == "remote":
            cause = (
                "it is from another profile and the session asks for no permissions (`peerpost "
                "policy accept --from PROFILE_DID` accepts a profile)"
            )
        return f"{cause}; its person releases it with `peerpost approve {message_id}`"

    def apply(self, *, to_all: bool = False) -> None:
        """Decide again on what waits, since modes and settings change.

        While the terms stay the same, that is only the head of the queue: what may be offered next.
        """
        runtime, row, store = self._runtime, self._row, self._runtime.store
        if is_remote(row.id) or not store.offers.has_business(row.id):
            return
        access, mode = self.read_terms()
        terms, most = (
            f"{access.rule} {mode} {runtime.settings.bypass_mail}",
            limits.MESSAGES_PER_OFFER,
        )
        if to_all or store.upkeep.memo(row.client, "terms", row.id) != terms:
            self._decide(store.mail.open_for(row.id))
            with (
                suppress(EnvironmentFault),
                store.unsynced_transaction(),
            ):  # a full disk can be read
                store.upkeep.set_memo(row.client, "terms", row.id, terms)
        else:
            while self._decide(
                [
                    *store.mail.head(row.id, runtime.now(), True, most + 1),
                    *store.mail.first_held(row.id, most),
                ]
            ):
                pass

    def _decide(self, waiting: list[Mail]) -> bool:
        """Says whether any of it changed its state."""
        runtime, changes = self._runtime, []
        decide = cache(self.verdict)  # a long queue has few senders
        for mail in waiting:
            verdict = decide(mail.sender, mail.sender_mode, mail.reply_to, approved=mail.approved)
            if mail.state not in ("offered", _STATES[verdict.rule]):
                changes.append((mail, verdict))
        offers = runtime.store.offers.to(self._row.id) if changes else []
        with_client = {offer.delivery for offer in offers if offer.status == "parked"}
        has_changed = False
        for first in range(0, len(changes), limits.MESSAGES_PER_OFFER):  # no writer waits long
            with runtime.store.transaction():
                for mail, verdict in changes[first : first + limits.MESSAGES_PER_OFFER]:
                    # Another process may have released and offered it since it was read.
                    if mail.id not in with_client and runtime.mail(mail.id) == mail:
                        reason = self.reason(verdict, mail.message_id) or "released"
                        has_changed |= transitions.move(
                            runtime, mail.id, _STATES[verdict.rule], reason
                        )
                        if verdict.rule == "hold":
                            person.tell_of_hold(runtime, mail.id)
        return has_changed
