"""Editing a file that belongs to the person, in the encoding and line ends that they chose."""

import os
import stat
import sys

from peerpost.core.errors import EnvironmentFault
from peerpost.core.text import BYTE_ORDER_MARK, decode
from peerpost.host import files

_LIMIT_BYTES = 16 * 1024 * 1024


class TextFile:
    """`text` has the file's own line ends, and is empty if there is no file yet."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            saved = files.read_bytes(path, _LIMIT_BYTES)
            self.text, self._encoding = decode(saved)
        except FileNotFoundError:
            saved, self.text, self._encoding = b"", "", "utf-8"
        except (OSError, ValueError) as error:
            raise self.refusal(files.cause(error)) from None
        mark = BYTE_ORDER_MARK.encode(self._encoding)
        self._mark = mark if saved.startswith(mark) else b""
        self.newline = "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def refusal(self, cause: str) -> EnvironmentFault:
        return EnvironmentFault(
            "bad-settings",
            f"{self.path} was left untouched: {cause}. Correct the file and try again.",
        )

    def save(self) -> None:
        """Raises OSError, also for a read-only file that this user could replace."""
        if is_read_only(self.path):
            raise PermissionError("it is read-only")
        data = self._mark + self.text.encode(self._encoding, "backslashreplace")
        if os.path.exists(self.path) and os.stat(self.path).st_nlink > 1:
            with open(self.path, "r+b") as file:  # a new file would break the hard link
                file.write(data)
                file.truncate()
        else:
            files.replace(self.path, data)


def is_read_only(path: str) -> bool:
    """Whether the file behind the path, or the folder that has or would get it, is protected."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    # On Windows, a folder's read-only flag protects nothing.
    places = [target] if sys.platform == "win32" else [target, folder]
    return any(map(_is_protected, filter(os.path.exists, places)))


def _is_protected(path: str) -> bool:
    """The mode counts too, since `access` lets root write anything."""
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return not (os.access(path, os.W_OK) and os.stat(path).st_mode & writable)
