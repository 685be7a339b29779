"""Writing to another process's local socket or named pipe."""

import errno
import sys
import time

_TIMEOUT_S = 5

if sys.platform == "win32":
    import _winapi

    def post(path: str, data: bytes) -> None:
        """Raises OSError. Success does not mean that anything was read."""
        pipe = _connect(path)
        try:
            # Overlapped, since a plain write would wait for ever on a client that is frozen.
            writing, _ = _winapi.WriteFile(pipe, data, overlapped=True)
            _winapi.WaitForSingleObject(writing.event, int(_TIMEOUT_S * 1000))
            writing.cancel()
            if writing.GetOverlappedResult(True)[0] != len(data):
                raise TimeoutError(errno.ETIMEDOUT, "the pipe is not being read", path)
        finally:
            _winapi.CloseHandle(pipe)

    def _connect(path: str) -> int:
        # The same call would open a file, or a pipe on another machine.
        if not path.lower().startswith(("\\\\.\\pipe\\", "\\\\?\\pipe\\")) or ".." in path:
            raise OSError(errno.EINVAL, "it is no named pipe", path)
        access, flags = _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            try:
                return _winapi.CreateFile(path, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)
            except OSError as error:
                if error.winerror != _winapi.ERROR_PIPE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)

else:
    import _socket  # as in doorbell.py
    from contextlib import closing

    def post(path: str, data: bytes) -> None:
        """Raises OSError. Success does not mean that anything was read."""
        with closing(_socket.socket(_socket.AF_UNIX)) as connection:
            connection.settimeout(_TIMEOUT_S)
            connection.connect(path)
            connection.sendall(data)
