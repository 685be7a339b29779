"""How a running Goose session is reached: by its own hooks, which only our host can set off."""

import os

from peerpost.clients import protocol
from peerpost.clients.protocol import Access, Route, Sighting
from peerpost.host import doorbell, processes

_HOST = Route("host")
_FAILURES = 3
_NEXT_TURN = (
    "Goose cannot be woken: mail arrives at the end of its next turn, so prompt it there "
    "if it is idle"
)
_NOT_LOADED = (
    "it has not loaded peerpost: run `peerpost install goose`, then restart and resume it; "
    "mail waits"
)
_REINSTALL = "run `peerpost install goose`, then restart the session and resume it"


class Routes(protocol.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        record, mode, host = sighting.detail
        if not record.heard:
            return Access("none", _NOT_LOADED, mode=mode)
        is_here = record.program and processes.local_pid(record.process)
        if is_here and not os.path.exists(record.program):
            why = f"the peerpost that its hooks run has been removed: {_REINSTALL}"
            return Access("none", why, mode=mode, remedy=_REINSTALL)
        # A session made before the install keeps its old extensions, but the hooks serve it.
        access = Access(
            "next-turn", _NEXT_TURN, mode=mode, courier_is_due=True, needs_courier=False
        )
        if host is None:
            return access
        remedy = f"type a prompt in `peerpost attach {sighting.id}`"
        if not host.port:
            return access._replace(why="it is starting: mail waits")
        if record.failures >= _FAILURES:  # each further ring would cost a request
            return access._replace(why=f"its model has failed {record.failures} times: {remedy}")
        return access._replace(reach="wake", why=None, routes=[_HOST], remedy=remedy)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        doorbell.ring([sighting.detail.host.port])
