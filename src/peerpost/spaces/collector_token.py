"""The token by which a hub tells this state folder from its copies. On the wire it is a `Turn`.

It is a file beside the key and not a row in the store, so that restoring an older store does not
look like a copy of the folder.
"""

import os
import threading
import time

from peerpost.core.spaces import bounds, shapes, wire
from peerpost.host import files, state_folder
from peerpost.spaces import contacts

_one_at_a_time = threading.Lock()  # a thread that was told to end can still be in its last call


class _Saved(shapes.Shape):
    turn: wire.Turn
    is_confirmed: bool = False
    is_lost: bool = False


class CollectorToken:
    def __init__(self, folder: str, hub_id: int) -> None:
        self._path = contacts.token_path(folder, hub_id)
        self._renewed_at = -float("inf")

    def take_over(self) -> None:
        """Make the next call claim the profile, whichever copy has it now."""
        self._write(_Saved(wire.Turn(_token(), takes_over=True)))

    def to_show(self) -> tuple[wire.Turn, bool]:
        """The turn, and whether it is new. A new token is on disk before the hub can have it."""
        with _one_at_a_time:
            saved = self._read()
            is_due = time.monotonic() - self._renewed_at >= bounds.TURN_S
            if saved is None or (saved.is_confirmed and is_due and not saved.is_lost):
                held = saved.turn if saved else None
                turn = wire.Turn(_token(), held.token if held else None, held.number if held else 0)
                self._write(saved := _Saved(turn))
                self._renewed_at = time.monotonic()
            return saved.turn, not saved.is_confirmed

    def confirm(self, shown: wire.Turn, number: int | None) -> None:
        if number is not None:
            self._settle(shown, _Saved(wire.Turn(shown.token, None, number), is_confirmed=True))

    def lose(self, shown: wire.Turn) -> None:
        self._settle(shown, _Saved(shown, is_lost=True))

    def _settle(self, shown: wire.Turn, outcome: _Saved) -> None:
        """The hub's answer counts only if the turn that was shown is still the one on disk."""
        with _one_at_a_time:
            if (saved := self._read()) and saved.turn == shown and saved != outcome:
                self._write(outcome)

    def _read(self) -> _Saved | None:
        """A file that is missing or damaged shows no earlier token, and the hub judges by that."""
        try:
            return shapes.decode(_Saved, files.read_bytes(self._path))
        except (FileNotFoundError, ValueError):
            return None

    def _write(self, saved: _Saved) -> None:
        try:
            files.replace(self._path, shapes.encode(saved))
        except OSError as error:
            raise state_folder.unwritable(self._path, error.strerror) from None


def _token() -> str:
    return os.urandom(16).hex()
