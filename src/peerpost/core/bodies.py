"""What a message body may be."""

import codecs

from peerpost.core.errors import Refused
from peerpost.core.limits import BODY_BYTES

_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(data: bytes) -> str:
    """The encoding of a file as people save it: UTF-8, unless a byte order mark says otherwise."""
    return next((name for mark, name in _MARKED_ENCODINGS if data.startswith(mark)), "utf-8-sig")


def decode(data: bytes, origin: str) -> str:
    try:
        return data.decode(encoding_of(data))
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
