"""Waking a session: a ring on the port of its plugin, which then asks the courier for mail."""

from peerpost.clients import protocol
from peerpost.clients.protocol import Access, Route, Sighting
from peerpost.host import doorbell

_BELL = Route("bell", ring_again_s=1, reaches_person=True)
_RESTART = "restart OpenCode there, and open the session again"
_NOT_LOADED = f"it has not loaded peerpost: run `peerpost install opencode`, then {_RESTART}"
_OBSTACLES = {
    "off-screen": "it is not on screen: gets mail while it works, or when it is shown again",
    "no-window": "no terminal window is known to show it: gets mail at its next prompt or step",
    "undone": "its person has undone a prompt: gets mail with the next one, or after /redo",
    "escaped": "its person has just stopped its turn: wakes 15 s later, or at a prompt",
}


class Routes(protocol.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        if (detail := sighting.detail) is None:
            return Access("none", _NOT_LOADED, mode="unknown", remedy=_RESTART)
        next_turn = Access("next-turn", mode=detail.mode, remedy=_RESTART)
        if not has_courier:
            why = "its courier is starting: if this lasts, run `peerpost doctor`"
        elif sighting.surface == "headless":
            why = "it runs one prompt: gets mail at its next step"
        elif detail.obstacle:
            why = _OBSTACLES.get(detail.obstacle, detail.obstacle)
        elif not detail.port:
            why = "it has no loopback to be rung on: type a prompt there"
        else:
            return next_turn._replace(reach="wake", routes=[_BELL])
        return next_turn._replace(why=why)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        doorbell.ring([sighting.detail.port])
