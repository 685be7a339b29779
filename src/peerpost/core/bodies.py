"""What a message body may be."""

from peerpost.core import text
from peerpost.core.errors import Refused
from peerpost.core.limits import BODY_BYTES


def decode(data: bytes, origin: str) -> str:
    """The text of a file or a pipe, which `origin` names in the refusal if it is none."""
    try:
        return text.decode(data)[0]
    except UnicodeDecodeError as error:
        raise _not_text(f"{origin} is not UTF-8 text (at byte {error.start})") from None


def check(body: str) -> None:
    try:
        size = len(body.encode())
    except UnicodeEncodeError as error:
        raise _not_text(f"The message is not UTF-8 text (at character {error.start})") from None
    if size > BODY_BYTES:
        raise too_large(f"{size:,}")
    if not body.strip():
        raise Refused("bad-body", "The message is empty. Give it some text.")


def too_large(size: str) -> Refused:
    return Refused(
        "too-large",
        f"The message has {size} bytes, and the limit is {BODY_BYTES:,} (256 KiB). "
        "Put the text in a file and send its path.",
    )


def _not_text(cause: str) -> Refused:
    return Refused("bad-body", f"{cause}. Save it as UTF-8, or send the file's path.")
