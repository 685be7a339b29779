"""On Windows, peerpost.exe and a virtual environment's python.exe only start the next program.

They stay as its parents, and would be taken for the client.
"""

import os
import sys

if sys.platform == "win32":
    import _winapi
    import ctypes
    from contextlib import suppress
    from functools import cache

    import psutil

    _QUERY_LIMITED_INFORMATION = 0x1000
    _LONGEST_PATH = 32_768

    @cache
    def pid_behind() -> int:
        """The nearest ancestor that is none of this command's launchers."""
        command = sys.argv[0].removesuffix(".exe") + ".exe"
        launchers = [sys.executable, command] if sys.prefix != sys.base_prefix else [command]
        pid = os.getppid()
        for launcher in launchers:
            with suppress(psutil.Error, OSError):
                if os.path.samefile(_program_of(pid), launcher):
                    pid = psutil.Process(pid).ppid()
        return pid

    def _program_of(pid: int) -> str:
        """By the documented call. psutil's exe() uses another, which Wine cannot test."""
        handle = _winapi.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)
        try:
            path, size = ctypes.create_unicode_buffer(_LONGEST_PATH), ctypes.c_ulong(_LONGEST_PATH)
            query = ctypes.windll.kernel32.QueryFullProcessImageNameW
            if not query(ctypes.c_void_p(handle), 0, path, ctypes.byref(size)):
                raise ctypes.WinError()
            return str(path.value)
        finally:
            _winapi.CloseHandle(handle)
