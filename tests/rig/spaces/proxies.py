"""A forward proxy that speaks HTTP or SOCKS 5, and alone knows where the hub's name leads."""

import socket
from contextlib import suppress

from tests.rig.spaces.relay import Relay

HUB_NAME = "hub.invalid"


class Proxy(Relay):
    def __init__(self, hub_port, tls=None):
        self.asked_for, self._own_tls = [], tls
        super().__init__(hub_port)

    def _carry(self, outer):
        with suppress(OSError), outer:
            if self._own_tls:
                outer = self._own_tls.wrap_socket(outer, server_side=True)
            greeting = outer.recv(4096)
            if greeting.startswith(b"\x05"):
                outer.sendall(b"\x05\x00")
                host, go_on = outer.recv(4096)[5:-2], b"\x05\x00\x00\x01" + bytes(6)
            else:
                host, go_on = greeting.split()[1].rpartition(b":")[0], b"HTTP/1.1 200 OK\r\n\r\n"
            self.asked_for.append(host.decode())
            with outer, socket.create_connection(("127.0.0.1", self._target_port)) as inner:
                outer.sendall(go_on)
                self._copy(outer, inner)
