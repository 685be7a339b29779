"""Taking in what a hub brings. All of it is committed before the hub is told to forget it."""

import logging
from contextlib import suppress
from typing import Final, NamedTuple

from peerpost.core import bodies
from peerpost.core.errors import EnvironmentFault, PeerpostError, Refused
from peerpost.core.policy import Mode
from peerpost.core.records import MAILBOX, Draft, is_remote
from peerpost.core.spaces import bounds, dids, parcels, wire
from peerpost.core.spaces.shapes import Malformed
from peerpost.delivery import queueing, transitions
from peerpost.delivery.gating import Gate
from peerpost.runtime import link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.callers import Caller
from peerpost.spaces import connecting, contacts, outbox, peers, receipts, sealing, sharing
from peerpost.spaces.keys import Key
from peerpost.store.rows import Mail
from peerpost.store.space_rows import Peer

_log = logging.getLogger(__name__)


class _ProfileName(NamedTuple):
    space: str
    profile: str
    is_vouched_for: bool


_OUTCOMES: Final = ("progress", "failed", "cancelled")


class _Opened(NamedTuple):
    arrival: wire.Arrival
    contents: parcels.Contents
    body: str


class Receiver:
    """Opens the parcels from one hub, and stores the messages and receipts that they hold."""

    _snapshot: Snapshot  # as of the letters in hand

    def __init__(self, runtime: Runtime, key: Key, hub_id: int) -> None:
        self._runtime, self._key, self._hub = runtime, key, hub_id
        self._names: dict[str, _ProfileName | None] = {}
        self._missed: dict[tuple[str, int], list[parcels.ReceiptRequest]] = {}

    def take(self, arrivals: list[wire.Arrival]) -> list[wire.Parcel]:
        """Store what has come. Gives the parcels that tell senders of gaps in their mail."""
        runtime, opened = self._runtime, [*filter(None, map(self._open, arrivals))]
        letters = [(each, each.contents.letter) for each in opened if each.contents.letter]
        last_by_sender = {each.arrival.sender: (each.arrival, letter) for each, letter in letters}
        self._names = {did: self._name(*last) for did, last in last_by_sender.items()}
        self._missed = {}
        if letters:
            self._snapshot = presence.scan(runtime)
        self._commit(opened)
        return [
            outbox.report(
                self._key,
                peers.get(runtime, did),
                f"m{number}",
                missed=missed[: bounds.RECEIPTS_PER_PARCEL],
                missed_round=number,
            )
            for (did, number), missed in self._missed.items()
        ]

    def _open(self, arrival: wire.Arrival) -> _Opened | None:
        try:
            return _Opened(arrival, *sealing.unseal(self._key, arrival))
        except Malformed as fault:
            _log.warning("A parcel from %s was dropped: %s.", arrival.sender, fault)
            return None

    def _commit(self, opened: list[_Opened]) -> None:
        try:
            with self._runtime.store.transaction():
                self._shares = sharing.current(self._runtime)
                for each in opened:
                    self._take(each)
        except EnvironmentFault:
            raise
        except Exception:
            # One parcel must not stop all mail. Its sender has no receipt, and keeps its copy.
            if len(opened) == 1:
                _log.exception("A parcel from %s could not be taken.", opened[0].arrival.sender)
            for each in opened if len(opened) > 1 else ():
                self._commit([each])

    def _name(self, arrival: wire.Arrival, letter: parcels.MessageHeader) -> _ProfileName | None:
        """The sender's profile name: on the word of its Space's hub, wherever that can be had."""
        runtime, did = self._runtime, arrival.sender
        space, name = arrival.sender_space, arrival.sender_name
        if space and name and contacts.speaks_for(runtime, self._hub, space):
            return _ProfileName(space, name, is_vouched_for=True)
        space, name = letter.author.space, letter.author.profile_name
        known = runtime.store.peers.get(did)
        if not (space and name) or (known and (known.space, known.name) == (space, name)):
            return None
        if contacts.contact_for(runtime, space) is None:
            return _ProfileName(space, name, is_vouched_for=False)
        hub = contacts.hub_for(runtime, space)
        with suppress(PeerpostError), connecting.connected(runtime, hub, bounds.LOOKUP_S) as client:
            found = None if hub.trouble else client.find(wire.IdLookup(did, wire.NO_SESSION))
            if found and found.space == space:
                return _ProfileName(
                    space, found.profile_name or name, found.profile_name is not None
                )
        return None

    def _take(self, opened: _Opened) -> None:
        runtime, contents = self._runtime, opened.contents
        peer = peers.get(runtime, contents.sender)
        if contents.reply_pass not in (None, peer.reply_pass):
            runtime.store.peers.set_reply_pass(peer.did, contents.reply_pass)
        if contents.letter:
            self._take_letter(peer, opened, contents.letter)
        for receipt in contents.receipts:
            receipts.apply(runtime, peer, receipt)
        if contents.missed:
            receipts.start_over(runtime, peer, contents.missed, contents.missed_round)
        for query in contents.queries:
            if not self._answer(peer, query):
                self._missed.setdefault((peer.did, contents.round), []).append(query)

    def _answer(self, peer: Peer, query: parcels.ReceiptRequest) -> bool:
        """For a letter that was taken before: withdraw it if asked to, and report on it again."""
        runtime = self._runtime
        known = runtime.store.peers.arrival(peer.did, query.id, query.session)
        if known is None:
            return False
        if query.withdrawn and known.delivery:
            why = (
                "its sender took it back" if query.withdrawn == "cancelled" else "its time ran out"
            )
            transitions.move(runtime, known.delivery, query.withdrawn, why)
        if known.serial != query.serial:
            runtime.store.peers.report_again(
                peer.did, query.id, query.session, self._hub, query.serial
            )
            link_process.ring_link(runtime)
        return True

    def _take_letter(self, peer: Peer, opened: _Opened, letter: parcels.MessageHeader) -> None:
        runtime, store = self._runtime, self._runtime.store
        query = parcels.ReceiptRequest(letter.id, letter.session, 0, letter.withdrawn)
        if self._answer(peer, query):
            return
        if letter.after and not store.peers.has_taken(peer.did, letter.after):
            self._missed.setdefault((peer.did, opened.contents.round), []).append(query)
            return
        mail, ending, reason = None, letter.withdrawn or "expired", None
        try:
            if not letter.withdrawn and letter.expires_in_s > opened.arrival.age_s:
                mail = self._deliver(peer, opened, letter)
        except Refused as refusal:
            reason = refusal.code
        store.peers.add_arrival(
            peer=peer.did,
            message=letter.id,
            session=letter.session,
            seq=letter.seq,
            hub=self._hub,
            delivery=mail.id if mail else None,
            state=mail.state if mail else "refused" if reason else ending,
            reason=reason,
        )
        link_process.ring_link(runtime)

    def _deliver(self, peer: Peer, opened: _Opened, letter: parcels.MessageHeader) -> Mail | None:
        """Raises Refused, with nothing of the letter stored."""
        runtime, store, arrival = self._runtime, self._runtime.store, opened.arrival
        mode = self._admit(peer, arrival, letter)
        bodies.check(opened.body)
        row = runtime.find_session(letter.session)
        is_own = row is not None and not is_remote(row.id)
        # One refusal for both, so that nobody can tell what is not shared from what is not there.
        if not (row and is_own and (self._is_answer(peer, letter) or self._shares.lists(row))):
            raise Refused("unknown-address", "There is no such session.")
        caller = Caller(self._remember(peer, arrival, letter), mode, is_mailbox=False)
        message = self._message(caller, opened, letter)
        draft = Draft(
            to=row.id,
            text=opened.body,
            reply_to=letter.reply_to,
            asks=letter.asks,
            wake=letter.wakes,
            expires_s=letter.expires_in_s - arrival.age_s,
            if_stopped="queue",
            outcome=next((each for each in _OUTCOMES if each == letter.outcome), None),
        )
        try:
            delivery = queueing.queue(
                runtime,
                self._snapshot,
                caller,
                draft,
                Target(row),
                Gate(runtime, self._snapshot, row),
                message,
            )
        except Refused:
            store.peers.drop_undelivered_message(message.seq)
            raise
        if row.client != MAILBOX and not listening.courier_of(runtime, row.id):
            link_process.ring_link(runtime, to_survey=True)
        return runtime.mail(delivery)

    def _admit(self, peer: Peer, arrival: wire.Arrival, letter: parcels.MessageHeader) -> Mode:
        """Only the home's hub can say that a sender has a role. Without one it can only answer."""
        home = contacts.home(self._runtime)
        role = arrival.role if home and home.hub == self._hub else None
        if role is None and not self._is_answer(peer, letter):
            raise Refused("bad-reply", "It has no role, and answers nothing.")
        return "remote" if role in wire.INSIDERS else "guest"

    def _is_answer(self, peer: Peer, letter: parcels.MessageHeader) -> bool:
        """Whether the letter replies to what its recipient wrote to that profile."""
        store = self._runtime.store
        if not store.peers.outgoing_by_id(letter.reply_to, peer.did, None):
            return False
        writers = (letter.session, *store.sessions.predecessors(letter.session))
        return store.mail.sender_of(letter.reply_to) in writers

    def _remember(self, peer: Peer, arrival: wire.Arrival, letter: parcels.MessageHeader) -> str:
        runtime, author = self._runtime, letter.author
        if name := self._names.get(peer.did):
            peers.name(
                runtime, peer.did, name.space, name.profile, is_vouched_for=name.is_vouched_for
            )
            if name.is_vouched_for and peer.hub is None:
                hub = contacts.hub_for(runtime, name.space)
                runtime.store.peers.set_hub(peer.did, hub.id)
        peers.remember(
            runtime,
            peer.did,
            author.session,
            nickname=author.nickname,
            handle=author.handle,
            state="running",
            age_s=letter.age_s + arrival.age_s,
            details={"is_listed": author.is_listed}
            | ({"client": author.client} if author.client else {}),
        )
        return dids.of_session(peer.did, author.session)

    def _message(
        self, caller: Caller, opened: _Opened, letter: parcels.MessageHeader
    ) -> queueing.Stored:
        """A message to several of our sessions comes as several letters, and is stored once."""
        store = self._runtime.store
        if known := store.mail.message(letter.id):
            is_adopted = any(
                mail.recipient == letter.session for mail in store.mail.deliveries_of(letter.id)
            )
            if is_adopted or (known.sender, known.body) != (caller.id, opened.body):
                raise Refused("key-conflict", "Another message has that id.")
            return queueing.Stored(known.seq, known.id, known.hops)
        seq = store.mail.add_message(
            id=letter.id,
            sender=caller.id,
            sender_mode=caller.mode,
            at=max(0, self._runtime.now() - letter.age_s - opened.arrival.age_s),
            reply_to=letter.reply_to,
            asks=letter.asks,
            hops=letter.hops,
            key=None,
            addressed=letter.session,
            body=opened.body,
        )
        return queueing.Stored(seq, letter.id, letter.hops)
