"""Version 1 of what a profile and a hub say to each other. `parcels.py` has what is sealed."""

from dataclasses import field
from typing import Annotated, Literal

from peerpost.core.spaces import bounds, dids
from peerpost.core.spaces.shapes import Shape, at_most, matching, up_to

NAME = "[a-z0-9][a-z0-9-]{0,62}"
SPACE = rf"{NAME}\.{NAME}"
HOST_AND_PORT = r"(?:[a-z0-9_][a-z0-9._-]{0,252}|\[[0-9a-f:.]{2,45}\]):[0-9]{1,5}"
NO_SESSION = "none"  # in a lookup that asks only after the profile
NOT_AN_INVITE = "That is a contact link, not an invite. Use `peerpost space add LINK`."
LINE_CHARS = 500
MOST_SECONDS = 10**10
# Optional headers: the secrets of the caller's contact links, and the hub's latest change to roles.
CONTACTS_HEADER, MARK_HEADER = "peerpost-contacts", "peerpost-mark"

Did = Annotated[str, *matching(dids.PROFILE)]
SessionId = Annotated[str, *matching(dids.SESSION_ID)]
Name = Annotated[str, *matching(NAME)]
Space = Annotated[str, *matching(SPACE)]  # platform.northwind
Address = Annotated[str, *matching(HOST_AND_PORT)]
Word = Annotated[str, *matching("[a-z0-9-]{1,64}")]
OneLine = Annotated[str, *matching(r"[^\x00-\x1f\x7f]*", LINE_CHARS)]
Signature = Annotated[str, *matching("[0-9a-f]{128}")]
Stamp = Annotated[str, *matching("[A-Za-z0-9.:]+")]  # opaque to all but the hub that made it
Sealed = Annotated[str, *matching("[A-Za-z0-9+/=]+", bounds.SEALED_CHARS)]
Seconds = Annotated[float, *up_to(MOST_SECONDS)]
Secret = Annotated[str, *matching("[0-9a-f]{32}")]
Cursor = Annotated[str, *matching("[A-Za-z0-9._:/+-]*")]

Role = Literal["admin", "member", "guest"]
INSIDERS = ("admin", "member")
# A `letter` needs a role. A `reply` and a `report` (receipts, queries) may show a pass instead.
Kind = Literal["letter", "reply", "report"]


def bounded(seconds: float) -> float:
    """The nearest value that `Seconds` allows. A clock that was set can give any other."""
    return min(max(0, seconds), MOST_SECONDS)


def grant_advice(did: str, space: str) -> str:
    return (
        f"This profile has no role in {space} that lets it send there. One of that Space's admins "
        f"can run: `peerpost space grant {did} guest --space {space}`"
    )


class Fault(Shape):
    code: Word
    message: OneLine


class Failure(Shape):
    error: Fault


class Done(Shape):
    pass


# Logging in


class Challenge(Shape):
    challenge: Stamp


class Login(Shape):
    did: Did
    hub: OneLine
    challenge: Stamp
    signature: Signature


class Token(Shape):
    token: Stamp
    addresses: Annotated[list[Address], *at_most(bounds.HUB_ADDRESSES)]


# Membership


class Join(Shape):
    secret: Secret
    name: Name
    keeps_home: bool = False  # it has a home elsewhere, and takes only the role


class Standing(Shape):
    space: Space
    role: Role | None
    contact: Secret | None = None  # of the contact link, for those who may list or have shown it
    may_list: bool = True


class NewSpace(Shape):
    space: Space


class Visibility(Shape):
    listed: bool


class NewInvite(Shape):
    role: Role = "member"
    expires_in_s: Annotated[float, *up_to(bounds.LONGEST_INVITE_S)] = bounds.INVITE_S


class Invited(Shape):
    invite: OneLine


class Grant(Shape):
    role: Role


class Member(Shape):
    did: Did
    name: Name | None
    role: Role
    suspended: bool


class Members(Shape):
    members: list[Member]
    next: Cursor | None


class AuditRow(Shape):
    at: Seconds
    actor: Did | None  # None is the hub's operator
    action: Word
    subject: Did | None
    role: Role | None


class Audit(Shape):
    rows: list[AuditRow]
    next: Cursor | None


# The directory


class FormerName(Shape):
    name: Name
    ends_at: Seconds


class Details(Shape):
    """What only the members of a session's Space are told."""

    handle: Name
    client: Word
    reach: Literal["wake", "next-turn", "on-resume", "none"]
    surface: OneLine | None = None
    cwd: OneLine | None = None
    repo: OneLine | None = None
    branch: OneLine | None = None
    primary_checkout: bool = False
    activity: Word | None = None
    why: OneLine | None = None


class Card(Shape):
    id: SessionId
    state: Literal["running", "stopped", "archived", "unknown"]
    nickname: Name | None = None
    former_names: Annotated[list[FormerName], *at_most(bounds.FORMER_NAMES)] = field(
        default_factory=list
    )
    successor: SessionId | None = None
    resumable: bool = True
    since: Seconds | None = None  # when it came into this state; a listing has `state_for_s`
    details: Details | None = None


class Presence(Shape):
    """Changes to revision `base` of a profile's cards. With no base, they replace all."""

    space: Space
    name: Name
    clock: Seconds  # the profile's own, by which the hub converts the times in its cards
    base: Word | None
    revision: Word
    cards: Annotated[list[Card], *at_most(bounds.CARDS_PER_REQUEST)]
    removed: Annotated[list[SessionId], *at_most(bounds.PAGE_ROWS)]


class Registered(Shape):
    name: Name  # the earlier one, while the one asked for is held


class Listing(Shape):
    profile: Did
    profile_name: Name
    space: Space
    card: Card
    age_s: Seconds  # since the profile last vouched for it
    state_for_s: Seconds = 0


class Directory(Shape):
    listings: list[Listing]
    next: Cursor | None


class NameLookup(Shape):
    space: Space
    profile: Name
    name: Name


class IdLookup(Shape):
    profile: Did
    session: SessionId
    reply: bool = False


class Found(Shape):
    matches: list[Listing]
    others: list[Listing]  # with no match, some sessions of the profile
    renamed_for_s: Seconds | None  # the name asked for is an old one, and works this much longer
    may_send: bool
    space: Space | None
    profile_name: Name | None = None


# Mail


class Parcel(Shape):
    to: Did
    id: Word  # posting an id again replaces the copy that waits, at the end of the line
    kind: Kind
    sealed: Sealed
    reply_pass: Signature | None = None
    is_marker: bool = False  # it stands for a letter that was withdrawn, so no quota refuses it


class Post(Shape):
    parcels: Annotated[list[Parcel], *at_most(bounds.PARCELS_PER_BATCH)]


class Posted(Shape):
    """One for each parcel. `suspended` and `quota` may pass; the other refusals are final."""

    outcomes: list[Literal["stored", "not-allowed", "unknown-address", "suspended", "quota"]]


class Turn(Shape):
    """Which copy of a profile's state folder is calling."""

    token: Secret
    previous: Secret | None = None  # the token that this one replaces
    number: Annotated[int, *up_to(2**52)] = 0  # as the hub last gave it
    takes_over: bool = False  # a person has said that this copy is the profile


class Collect(Shape):
    acknowledge: Annotated[list[Word], *at_most(bounds.PARCELS_PER_BATCH)]
    wait_s: Annotated[float, *up_to(bounds.LONG_POLL_S)] = 0
    turn: Turn | None = None


class Arrival(Shape):
    ticket: Word
    sender: Did
    id: Word
    kind: Kind
    sealed: Sealed
    age_s: Seconds
    role: Role | None  # the sender's, in the recipient's Space
    sender_name: Name | None  # these two where the sender's home is on this hub
    sender_space: Space | None


class Collected(Shape):
    arrivals: Annotated[list[Arrival], *at_most(bounds.PARCELS_PER_BATCH)]
    more: bool
    turn_number: Annotated[int, *up_to(2**53)] | None = None  # if the hub keeps the turn
