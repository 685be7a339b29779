"""Letters and receipts on their way to a hub. Each is made from the store when it is posted."""

import os
from functools import cache, partial
from itertools import groupby
from typing import Any, Final

from peerpost.core import limits
from peerpost.core.spaces import bounds, parcels, wire
from peerpost.core.states import ON_ITS_WAY
from peerpost.delivery import transitions
from peerpost.runtime.context import Runtime
from peerpost.spaces import contacts, peers, sealing, sharing
from peerpost.spaces.hub_client import HubClient
from peerpost.spaces.keys import Key
from peerpost.store.rows import Mail
from peerpost.store.space_rows import Arrived, Outgoing, Peer

_PASSING = ("suspended", "quota")
_WITHDRAWN: Final = ("cancelled", "expired")


def end(runtime: Runtime, delivery: int, reason: str) -> None:
    with runtime.store.transaction():
        runtime.store.peers.set_phase(delivery, "done", None)
        transitions.move(runtime, delivery, "refused", reason)


def report(key: Key, peer: Peer, parcel_id: str | None = None, **parts: Any) -> wire.Parcel:
    parcel_id = parcel_id or f"r{os.urandom(8).hex()}"
    contents = parcels.Contents(key.did, peer.did, parcel_id, "report", round=peer.round, **parts)
    return sealing.seal(key, contents, shown_pass=peer.reply_pass)


class Poster:
    """Posts to one hub."""

    def __init__(self, runtime: Runtime, key: Key, hub_id: int, client: HubClient) -> None:
        self._runtime, self._key, self._hub, self._client = runtime, key, hub_id, client
        self._passes: dict[str, str] = {}

    def post(self, *, retry: bool) -> bool:
        """Post a batch to each peer, and say if any went. A held-up peer's goes only on `retry`."""
        waiting = self._runtime.store.peers.to_post_to(self._hub)
        due = [peers.get(self._runtime, did) for did in waiting]
        return sum(self._post_to(peer) for peer in due if retry or not peer.holdup) > 0

    def _post_to(self, peer: Peer) -> bool:
        store = self._runtime.store
        arrived = store.peers.unreported(self._hub, peer.did, bounds.RECEIPTS_PER_PARCEL)
        # Receipts go first, so that an answer never comes before the word that its ask was taken.
        batch = [report(self._key, peer, receipts=[*map(_receipt, arrived)])] if arrived else []
        letters = self._add_letters(peer, batch)
        if not batch:
            return False
        outcomes = self._client.post(batch)
        holdup = next((outcome for outcome in outcomes if outcome in _PASSING), None)
        with store.unsynced_transaction():  # if this is lost, they are only posted again
            if holdup != peer.holdup:
                store.peers.set_holdup(peer.did, holdup)
            for each in arrived if arrived and outcomes[0] not in _PASSING else ():
                store.peers.set_reported(each)
            for row, outcome in zip(letters, outcomes[bool(arrived) :], strict=True):
                if outcome == "stored":
                    store.peers.set_phase(row.delivery, "posted", row.version)
                elif outcome not in _PASSING:
                    end(self._runtime, row.delivery, self._refusal(peer, outcome))
        return holdup is None

    def _add_letters(self, peer: Peer, batch: list[wire.Parcel]) -> list[Outgoing]:
        store, added = self._runtime.store, list[Outgoing]()
        room = bounds.BATCH_CHARS - sum(len(parcel.sealed) for parcel in batch)
        author = cache(partial(self._author, peer))
        limit = 1 if peer.holdup else bounds.PARCELS_PER_BATCH - len(batch)
        for row in store.peers.unposted(self._hub, peer.did, limit):
            before = store.peers.untaken_before(peer.did, row.seq)
            if before and before.phase == "unposted" and before not in added[-1:]:
                break  # that one goes by another hub, and has not gone yet
            if (mail := self._runtime.mail(row.delivery)) is None:
                continue
            parcel = self._letter(peer, row, mail, author(mail.sender), before.seq if before else 0)
            if (room := room - len(parcel.sealed)) < 0:
                break
            batch.append(parcel)
            added.append(row)
        return added

    def _letter(
        self, peer: Peer, row: Outgoing, mail: Mail, author: parcels.Author, after: int
    ) -> wire.Parcel:
        runtime, now = self._runtime, self._runtime.now()
        withdrawn: Any = None
        if mail.state not in ON_ITS_WAY:
            withdrawn = "expired" if mail.state == "expired" else "cancelled"
        letter = parcels.MessageHeader(
            id=mail.message_id,
            author=author,
            session=row.session,
            seq=row.seq,
            after=after,
            age_s=wire.bounded(now - mail.sent_at),
            expires_in_s=wire.bounded(mail.expires_at - now),
            reply_to=mail.reply_to,
            asks=bool(mail.asks),
            wakes=bool(mail.wakes or mail.looped),
            hops=min(mail.hops, limits.HOPS),
            withdrawn=withdrawn,
            outcome=mail.outcome,
        )
        if peer.did not in self._passes:
            self._passes[peer.did] = self._key.pass_for(peer.did)
        label = (self._key.did, peer.did, f"l{row.seq}", row.kind)
        contents = parcels.Contents(*label, self._passes[peer.did], peer.round, letter)
        body = "" if withdrawn else runtime.store.mail.body(mail.message)
        return sealing.seal(self._key, contents, body, peer.reply_pass)

    def _author(self, peer: Peer, session_id: str) -> parcels.Author:
        row, home = self._runtime.session(session_id), contacts.home(self._runtime)
        if home is None:
            return parcels.Author(row.id, row.nickname, is_listed=False)
        shares = sharing.current(self._runtime)
        is_insider = peer.is_vouched_for and peer.space == home.name
        handle, client = (shares.handle_of(row), row.client) if is_insider else (None, None)
        profile = home.registered_name, home.name
        return parcels.Author(row.id, row.nickname, handle, client, *profile, shares.lists(row))

    def _refusal(self, peer: Peer, outcome: str) -> str:
        if outcome == "not-allowed":
            return wire.grant_advice(self._key.did, peer.space or "SPACE")
        return "its profile is no longer in a Space on that hub"

    def query(self) -> bool:
        """Ask after all that has not ended at the other end. Whether there was any."""
        store = self._runtime.store
        rows = store.peers.awaiting_receipts(self._hub)
        for did, theirs in groupby(rows, key=lambda row: row[0]):
            peer, queries = peers.get(self._runtime, did), []
            for _, message_id, session, serial, state, changed_at, delivery in theirs:
                if state not in ON_ITS_WAY and self._runtime.now() - changed_at > bounds.PARCEL_S:
                    store.peers.set_phase(delivery, "done", None)
                else:
                    withdrawn = next((each for each in _WITHDRAWN if each == state), None)
                    queries.append(parcels.ReceiptRequest(message_id, session, serial, withdrawn))
            for start in range(0, len(queries), bounds.RECEIPTS_PER_PARCEL):
                page = queries[start : start + bounds.RECEIPTS_PER_PARCEL]
                (outcome,) = self._client.post([report(self._key, peer, f"q{start}", queries=page)])
                if outcome not in ("stored", "quota"):
                    # Posting the letters again gets each its own answer from the hub.
                    store.peers.start_over(did)
                    break
        return bool(rows)


def _receipt(row: Arrived) -> parcels.RemoteReceipt:
    return parcels.RemoteReceipt(
        id=row.message,
        session=row.session,
        serial=row.serial,
        state=row.state,
        evidence=row.evidence,
        reason=row.reason,
        adopted_by=row.adopted_by,
        remark=row.remark,
    )
