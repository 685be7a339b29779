"""Editing a file that belongs to the person, in the encoding and line ends that they chose."""

import codecs

from peerpost.core.bodies import encoding_of
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files

_LIMIT_BYTES = 16 * 1024 * 1024


class TextFile:
    """`text` has plain newlines, and is empty if there is no file yet."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            saved = files.read_bytes(path, _LIMIT_BYTES)
            self._encoding = encoding_of(saved)
            text = saved.decode(self._encoding)
        except FileNotFoundError:
            saved, text, self._encoding = b"", "", "utf-8"
        except (OSError, ValueError) as error:
            raise self.refusal(files.cause(error)) from None
        if self._encoding == "utf-8-sig" and not saved.startswith(codecs.BOM_UTF8):
            self._encoding = "utf-8"
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.text = text.replace("\r\n", "\n")

    def refusal(self, cause: str) -> EnvironmentFault:
        return EnvironmentFault(
            "bad-settings",
            f"{self.path} was left untouched: {cause}. Correct the file and try again.",
        )

    def save(self, text: str) -> None:
        data = text.replace("\n", self._newline).encode(self._encoding, "backslashreplace")
        try:
            files.replace(self.path, data)
        except OSError as error:
            raise self.refusal(f"it cannot be written ({files.cause(error)})") from None
