"""Keeping the home hub's cards in line with the sessions that are shared. Only changes are sent."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from peerpost.clients import PACKAGES
from peerpost.core import names
from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, dids, shapes, wire
from peerpost.core.text import one_line
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.sessions.roster import Describer
from peerpost.spaces import sharing
from peerpost.spaces.hub_client import HubClient
from peerpost.store.rows import SessionRow
from peerpost.store.space_rows import Space


class Publisher:
    def __init__(self, runtime: Runtime, space: str) -> None:
        self._runtime, self._space = runtime, space
        self._cards: dict[str, str] = dict(runtime.store.spaces.published())  # as they should be
        self._watched = {
            id_ for id_, card in self._cards.items() if '"state":"stopped"' not in card
        }
        self._stopped: dict[str, object] = {}  # what each stopped session's card was made from
        self._changed: set[str] = set()
        self._name: str | None = None
        self._shares: sharing.Shares | None = None
        self._heard_at = -float("inf")

    def survey(self, snapshot: Snapshot, *, everything: bool) -> None:
        """Make the cards anew, and note those that differ. Stopped sessions need `everything`."""
        runtime, store = self._runtime, self._runtime.store
        shares = sharing.current(runtime)
        watched = set(store.spaces.sessions_to_watch())
        wanted = watched | self._watched
        if shares != self._shares:
            everything = everything or self._shares is not None
            self._shares = shares
            wanted |= {
                id_ for id_ in self._cards if not shares.shows_place_of(runtime.session(id_))
            }
        if everything or len(wanted | set(self._cards)) > bounds.SESSIONS_PER_PROFILE:
            limit = bounds.SESSIONS_PER_PROFILE - bounds.CARDS_PER_REQUEST
            rows = map(runtime.session, store.spaces.sessions_to_publish())
            wanted = {row.id for row in islice(filter(shares.lists, rows), limit)}
            self._withdraw(set(self._cards) - wanted)
        former: dict[str, list[wire.FormerName]] = {}
        for session_id, name, ends_at in store.names.former(runtime.now()):
            former.setdefault(session_id, []).append(wire.FormerName(name, wire.bounded(ends_at)))
        describe = Describer(runtime, snapshot)
        for row in map(runtime.session, wanted):
            earlier = former.get(row.id, [])[: bounds.FORMER_NAMES]
            is_same = row.state == "stopped" and self._stopped.get(row.id) == (row, earlier)
            if is_same and not everything:
                continue
            self._stopped[row.id] = (row, earlier) if row.id in watched else None
            if not (shares.lists(row) and re.fullmatch(dids.SESSION_ID, row.id)):
                self._withdraw([row.id])
                continue
            card = shapes.encode(_card(shares, describe, row, earlier)).decode()
            if self._cards.get(row.id) != card:
                self._cards[row.id] = card
                self._changed.add(row.id)
        self._watched = watched

    def _withdraw(self, session_ids: Iterable[str]) -> None:
        for session_id in self._cards.keys() & set(session_ids):
            del self._cards[session_id]
            self._changed.add(session_id)

    def publish(self, client: HubClient, home: Space) -> None:
        """Send the changed cards, or a heartbeat if one is due. Raises Refused and OutOfReach."""
        is_due = time.monotonic() - self._heard_at >= bounds.HEARTBEAT_S or home.trouble
        if not (self._changed or is_due or self._name != self._runtime.profiles()[0]):
            return
        try:
            self._send(client, home.revision)
        except Refused as refusal:
            if refusal.code != "stale-revision":
                raise
            self._send(client, None)

    def hurry(self) -> None:
        self._heard_at = -float("inf")

    def _send(self, client: HubClient, base: str | None) -> None:
        if base is None:
            self._changed = set(self._cards)
        # Removals make room, and those who run or have a name are wanted soonest.
        order = sorted(
            self._changed, key=lambda id_: (id_ in self._cards, id_ not in self._watched)
        )
        for start in range(0, max(len(order), 1), bounds.CARDS_PER_REQUEST):
            base = self._send_page(client, base, order[start : start + bounds.CARDS_PER_REQUEST])
        self._heard_at = time.monotonic()

    def _send_page(self, client: HubClient, base: str | None, page: list[str]) -> str:
        runtime, store, name = self._runtime, self._runtime.store, self._runtime.profiles()[0]
        revision = base if base and not page else os.urandom(8).hex()
        cards = [shapes.decode(wire.Card, self._cards[id_]) for id_ in page if id_ in self._cards]
        removed = [id_ for id_ in page if id_ not in self._cards]
        now = wire.bounded(runtime.now())
        registered = client.publish(
            wire.Presence(self._space, name, now, base, revision, cards, removed)
        )
        with store.unsynced_transaction():
            if base is None:
                store.spaces.drop_published(None)
            for session_id in removed:
                store.spaces.drop_published(session_id)
            for card in cards:
                store.spaces.set_published(card.id, self._cards[card.id])
            store.spaces.set_registration(self._space, registered.name, revision)
            if registered.name != name:
                trouble = (
                    f"Another profile is called {name} in {self._space}, so this one is still "
                    f"{registered.name} there. Choose another name with `peerpost profile NAME`."
                )
                store.spaces.set_registration_trouble(self._space, trouble)
        self._changed -= set(page)
        self._name = name
        return revision


def _card(
    shares: sharing.Shares, describe: Describer, row: SessionRow, former: list[wire.FormerName]
) -> wire.Card:
    """What the hub is told of a session. Titles and turns never leave the machine."""
    runtime, session = shares.runtime, describe.row(row)
    details = wire.Details(
        handle=shares.handle_of(row) or names.handle(row.client, row.id),
        client=row.client,
        reach=session.reach,  # type: ignore[arg-type]
        surface=_line(session.surface),
        activity=session.activity,
        why=_line(session.why),
    )
    if shares.shows_place_of(row):
        details = replace(
            details,
            cwd=_line(session.cwd),
            repo=_line(session.repo),
            branch=_line(session.branch),
            primary_checkout=session.primary_checkout,
        )
    is_heir_listed = row.successor and shares.lists(runtime.session(row.successor))
    is_gone = row.state == "stopped" and row.client in PACKAGES
    return wire.Card(
        id=row.id,
        state=session.state,  # type: ignore[arg-type]
        nickname=row.nickname,
        former_names=former,
        successor=row.successor if is_heir_listed else None,
        resumable=not is_gone or presence.transcript_of(runtime, row) is not None,
        since=wire.bounded(row.state_since),
        details=details,
    )


def _line(text: str | None) -> str | None:
    return text and one_line(text, wire.LINE_CHARS)
