"""What one profile says to another inside a sealed parcel. No hub can read or change it.

Nothing here is free text but a letter's body. A receipt gives its reason as a code, because
reasons reach a model in notices, where a stranger's words must not.
"""

from dataclasses import field
from typing import Annotated, Literal

from peerpost.core.spaces import shapes
from peerpost.core.spaces.bounds import RECEIPTS_PER_PARCEL
from peerpost.core.spaces.shapes import Shape, at_most, matching, up_to
from peerpost.core.spaces.wire import Did, Kind, Name, Seconds, SessionId, Signature, Space, Word
from peerpost.core.states import State

_HEADING = b"peerpost/1 parcel\n"
_BATCH = at_most(RECEIPTS_PER_PARCEL)

MessageId = Annotated[str, *matching("[a-z0-9]{4,40}")]
Number = Annotated[int, *up_to(2**53)]
Withdrawal = Literal["cancelled", "expired"]


class Author(Shape):
    session: SessionId
    nickname: Name | None = None
    handle: Name | None = None  # it names a folder, so only the author's own Space is told
    client: Word | None = None
    profile_name: Name | None = None
    space: Space | None = None
    is_listed: bool = True  # if not, no hub knows of it, and it takes only replies


class MessageHeader(Shape):
    """All of a message but its body. Times are spans, so that clocks need not agree."""

    id: MessageId
    author: Author
    session: SessionId
    seq: Number  # counts up for each pair of profiles
    after: Number  # the seq that must be taken first, or 0
    age_s: Seconds
    expires_in_s: Seconds
    reply_to: MessageId | None = None
    asks: bool = False
    wakes: bool = True
    hops: Annotated[int, *up_to(10**6)] = 0
    withdrawn: Withdrawal | None = None  # a marker, with no body
    outcome: Word | None = None  # see core/tasks.py


class ReceiptRequest(Shape):
    """Asks for a receipt later than `serial`. So a receipt or a marker that was lost is made up."""

    id: MessageId
    session: SessionId
    serial: Number = 0
    withdrawn: Withdrawal | None = None


class RemoteReceipt(Shape):
    id: MessageId
    session: SessionId
    serial: Number  # a later receipt for the same letter has a higher one
    state: State
    evidence: Literal["transcript", "request", "ack"] | None = None
    reason: Word | None = None
    adopted_by: SessionId | None = None
    remark: Word | None = None  # what a local sender would have been told


class Contents(Shape):
    sender: Did
    recipient: Did
    id: Word
    kind: Kind
    reply_pass: Signature | None = None
    round: Number = 0  # how often the sender has started over with its untaken letters
    letter: MessageHeader | None = None
    queries: Annotated[list[ReceiptRequest], *_BATCH] = field(default_factory=list)
    receipts: Annotated[list[RemoteReceipt], *_BATCH] = field(default_factory=list)
    missed: Annotated[list[ReceiptRequest], *_BATCH] = field(default_factory=list)
    missed_round: Number = 0  # the recipient's round in which those letters failed to come


def as_text(contents: Contents, body: str) -> bytes:
    """The text that is signed. The body is not escaped, so its size limit holds on the wire."""
    return _HEADING + shapes.encode(contents) + b"\n" + body.encode()


def from_text(text: bytes) -> tuple[Contents, str]:
    """The contents and the body of a signed text. Raises Malformed."""
    if not text.startswith(_HEADING):
        raise shapes.Malformed("it is no parcel of version 1")
    head, _, body = text.removeprefix(_HEADING).partition(b"\n")
    contents = shapes.decode(Contents, head)
    if (contents.letter is None) != (contents.kind == "report"):
        raise shapes.Malformed("its kind does not fit what it holds")
    if any((each.state == "seen") != (each.evidence is not None) for each in contents.receipts):
        raise shapes.Malformed("a receipt's evidence does not fit its state")
    try:
        return contents, body.decode()
    except UnicodeDecodeError:
        raise shapes.Malformed("its body is not UTF-8") from None
