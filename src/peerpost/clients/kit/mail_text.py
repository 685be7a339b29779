"""Telling peerpost's mail from the other text that a hook or an extension gave a model."""

import re

_FIRST_FRAME = r"\[peerpost:[0-9a-f]+ begin\]"


def mail_in(text: str) -> str:
    """The text from its first message on, or nothing if it holds none."""
    found = re.search(_FIRST_FRAME, text)
    return text[found.start() :] if found else ""
