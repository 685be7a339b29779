"""Something between a profile and its hub: a wire that can be cut, or a proxy that ends TLS."""

import select
import socket
import threading
from contextlib import suppress

from tests.rig.postgres import free_port


class Relay:
    def __init__(self, target_port, outer_tls=None, inner_tls=None):
        self.port, self._target_port = free_port(), target_port
        self.is_up = True
        self.answers_to_lose = 0
        self._tls, self._open = (outer_tls, inner_tls), set()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        for end in list(self._open):
            with suppress(OSError):
                socket.socket.shutdown(end, socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                outer, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(outer,), daemon=True).start()

    def _carry(self, outer):
        with suppress(OSError), outer, socket.socket() as inner:
            if self.is_up:
                inner.connect(("127.0.0.1", self._target_port))
                outer_tls, inner_tls = self._tls
                if outer_tls:
                    outer = outer_tls.wrap_socket(outer, server_side=True)
                    inner = inner_tls.wrap_socket(inner)
                with outer, inner:
                    self._copy(outer, inner)

    def _copy(self, outer, inner):
        self._open.add(outer)
        try:
            while True:
                for source in select.select([outer, inner], [], [])[0]:
                    data = source.recv(65536)
                    if not data:
                        return
                    if source is inner and self.answers_to_lose > 0:
                        self.answers_to_lose -= 1
                        return
                    (inner if source is outer else outer).sendall(data)
        finally:
            self._open.discard(outer)
