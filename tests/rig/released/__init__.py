"""What released versions have promised: their stores, and their public names."""

from pathlib import Path

FOLDER = Path(__file__).parent
SURFACE = FOLDER / "surface.txt"
FORMATS = {"0.1.0": 2, "0.2.0": 6}  # the store format of each release
WAITING = "still waits\n  ünï 語"  # in every kept store, for the mailbox ben
