"""Text messages over a WebSocket on a Unix socket.

A library would add about 50 ms of imports to a send, for one question to a local process.
"""

import os
import socket
import sys
from binascii import b2a_base64
from io import BufferedRWPair

from peerpost.core.limits import RPC_LINE_BYTES

_FINAL, _MASKED, _CONTINUATION, _TEXT, _CLOSE = 0x80, 0x80, 0, 1, 8
_LENGTH_BYTES = {126: 2, 127: 8}


class WebSocket:
    """Raises OSError, also when the other end is silent for `timeout_s`."""

    _stream: BufferedRWPair

    def __init__(self, path: str, timeout_s: float) -> None:
        if sys.platform == "win32":
            raise OSError("Python has no Unix sockets on Windows")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout_s)
            connection.connect(os.path.realpath(path))  # the link's own path may be too long
            self._stream = connection.makefile("rwb")
        try:
            self._shake_hands()
        except OSError:
            self.close()
            raise

    def _shake_hands(self) -> None:
        self._write(
            b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n"
            % b2a_base64(os.urandom(16), newline=False)
        )
        if b" 101 " not in self._stream.readline(4096):
            raise OSError("it speaks no WebSocket")
        while self._stream.readline(4096).strip():
            pass

    def send(self, text: str) -> None:
        """At most 64 KiB."""
        data, mask = text.encode(), os.urandom(4)
        size = len(data)
        length = bytes([_MASKED | size]) if size < 126 else b"\xfe" + size.to_bytes(2)
        masked = bytes(byte ^ mask[index % 4] for index, byte in enumerate(data))
        self._write(bytes([_FINAL | _TEXT]) + length + mask + masked)

    def receive(self) -> bytes:
        message = b""
        while True:
            flags, size = self._read(2)
            if size in _LENGTH_BYTES:
                size = int.from_bytes(self._read(_LENGTH_BYTES[size]))
            if flags & 0xF == _CLOSE or len(message) + size > RPC_LINE_BYTES:
                raise OSError("it gave no usable answer")
            data = self._read(size)
            if flags & 0xF in (_CONTINUATION, _TEXT):
                message += data
                if flags & _FINAL:
                    return message

    def _write(self, data: bytes) -> None:
        self._stream.write(data)
        self._stream.flush()

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise OSError("it closed the connection")
        return data

    def close(self) -> None:
        self._stream.close()
