"""Hub databases as each format wrote them. They are never rewritten once a release has that format.

Add the present format with: python -m tests.rig.spaces.formats NUMBER
"""

from pathlib import Path

from peerpost.spaces.keys import Key

FOLDER = Path(__file__).parent
ANN, BOB, GUEST, REVOKED = (Key(bytes([n]) * 32) for n in range(1, 5))
