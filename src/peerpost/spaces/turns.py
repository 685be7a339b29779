"""This state folder's turn to collect the profile's mail from one hub. See hub/turns.py.

The turn is a file beside the key and not a row in the store, so that restoring an older store does
not look like a copy of the folder.
"""

import os
import threading
import time
from dataclasses import dataclass

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, shapes, wire
from peerpost.host import files, state_folder

COPIED = (
    "This state folder was copied or put back, and another copy has collected this profile's mail "
    "since, so this one has stopped sending and collecting. Its person runs either `peerpost space "
    "take-over`, which stops the other copy, or `peerpost space new-profile`."
)
_one_at_a_time = threading.Lock()  # a line that was closed can still be in its last call


@dataclass(frozen=True)
class _Saved:
    turn: wire.Turn
    is_confirmed: bool = False
    is_lost: bool = False


class Turns:
    def __init__(self, folder: str, hub_id: int) -> None:
        self._path = os.path.join(folder, f"turn-{hub_id}.json")
        self._renewed_at = -float("inf")

    @property
    def is_lost(self) -> bool:
        return (saved := self._read()) is not None and saved.is_lost

    def check(self) -> None:
        if self.is_lost:
            raise Refused("profile-copied", COPIED)

    def take_over(self) -> None:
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
