"""A loopback datagram that carries nothing. It only shortens a wait, so losing one is harmless."""

import _socket  # `socket` adds nothing that is needed here, and 0.5 MB to every courier
import time
from collections.abc import Iterable
from contextlib import closing, suppress

_LOOPBACK = "127.0.0.1"
_RINGS_PER_WAKE = 1000


class Doorbell:
    def __init__(self) -> None:
        self._socket = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
        self.port = 0
        with suppress(OSError):  # with no loopback, as in some sandboxes, the poll remains
            self._socket.bind((_LOOPBACK, 0))
            self.port = self._socket.getsockname()[1]

    def wait(self, timeout_s: float) -> bool:
        """Whether it rang. Rings that have piled up count as one."""
        if not self.port:  # Windows fails a read on an unbound socket at once
            time.sleep(max(timeout_s, 0))
            return False
        rang = False
        self._socket.settimeout(max(timeout_s, 0.001))
        with suppress(OSError):
            for _ in range(_RINGS_PER_WAKE):
                self._socket.recv(1)
                rang = True
                self._socket.settimeout(0)
        return rang

    def close(self) -> None:
        self._socket.close()


def ring(ports: Iterable[int]) -> None:
    with suppress(OSError), closing(_socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)) as sender:
        for port in filter(None, ports):
            sender.sendto(b"", (_LOOPBACK, port))
