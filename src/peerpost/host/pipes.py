"""Writing to another process's local socket or named pipe."""

import socket
import sys

_TIMEOUT_S = 5


def post(path: str, data: bytes) -> None:
    """Raises OSError. Success does not mean that anything was read."""
    if sys.platform == "win32":
        with open(path, "r+b") as pipe:
            pipe.write(data)
    else:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_TIMEOUT_S)
            connection.connect(path)
            connection.sendall(data)
