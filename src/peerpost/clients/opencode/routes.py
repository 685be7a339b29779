"""Waking a session: a ring on the port of its plugin, which then asks the courier for mail."""

from peerpost.clients.kit import bridge
from peerpost.clients.protocol import Access, Sighting

_RESTART = "restart OpenCode there, and open the session again"
_NOT_LOADED = f"it has not loaded peerpost: run `peerpost install opencode`, then {_RESTART}"
_OBSTACLES = {
    "off-screen": "it is not on screen: gets mail while it works, or when it is shown again",
    "no-window": "no terminal window is known to show it: gets mail at its next prompt or step",
    "undone": "its person has undone a prompt: gets mail with the next one, or after /redo",
    "escaped": "its person has just stopped its turn: wakes 15 s later, or at a prompt",
}


class Routes(bridge.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        if (detail := sighting.detail) is None:
            return Access("none", _NOT_LOADED, mode="unknown", remedy=_RESTART)
        next_turn = Access("next-turn", mode=detail.mode, remedy=_RESTART)
        obstacle = _OBSTACLES.get(detail.obstacle, detail.obstacle)
        return self._by_bell(sighting, next_turn, obstacle, has_courier=has_courier)
