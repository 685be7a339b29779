"""Waking a session: a ring on the port of its extension, which then asks the courier for mail."""

import time

from peerpost.clients import protocol
from peerpost.clients.protocol import Access, Route, Sighting
from peerpost.host import doorbell

# Someone who presses Esc is about to type, and a wake would take the turn from them.
PAUSE_AFTER_ESCAPE_S = 15
_BELL = Route("bell", ring_again_s=1, reaches_person=True)
_NOT_LOADED = "it has not loaded peerpost: run `peerpost install pi`, then /reload in that session"


class Routes(protocol.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        record = sighting.detail
        unguarded = Access("none", mode="unguarded", remedy="type /reload there")
        if record is None:
            return unguarded._replace(why=_NOT_LOADED)
        next_turn = unguarded._replace(reach="next-turn")
        if not has_courier:
            why = "its courier is starting: if this lasts, run `peerpost doctor`"
            return next_turn._replace(why=why)
        if record.surface == "headless":
            return next_turn._replace(why="it runs one prompt: gets mail at its next step")
        if record.escaped and abs(time.time() - record.since) < PAUSE_AFTER_ESCAPE_S:
            why = f"its person pressed Esc: wakes {PAUSE_AFTER_ESCAPE_S} s later, or at a prompt"
            return next_turn._replace(why=why)
        if not record.port:
            return next_turn._replace(why="it has no loopback to be rung on: type a prompt there")
        return unguarded._replace(reach="wake", routes=[_BELL])

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        doorbell.ring([sighting.detail.port])
