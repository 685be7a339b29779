"""Waking a session: a ring on the port of its extension, which then asks the courier for mail."""

import time

from peerpost.clients.kit import bridge
from peerpost.clients.protocol import Access, Sighting

# Someone who presses Esc is about to type, and a wake would take the turn from them.
PAUSE_AFTER_ESCAPE_S = 15
_ESCAPED = f"its person pressed Esc: wakes {PAUSE_AFTER_ESCAPE_S} s later, or at a prompt"
_NOT_LOADED = "it has not loaded peerpost: run `peerpost install pi`, then /reload in that session"


class Routes(bridge.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        next_turn = Access("next-turn", mode="unguarded", remedy="type /reload there")
        if (record := sighting.detail) is None:
            return next_turn._replace(reach="none", why=_NOT_LOADED)
        is_paused = record.escaped and abs(time.time() - record.since) < PAUSE_AFTER_ESCAPE_S
        obstacle = _ESCAPED if is_paused else None
        return self._by_bell(sighting, next_turn, obstacle, has_courier=has_courier)
