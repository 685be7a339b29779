"""Version 1 of what a profile and a hub say to each other. `parcels.py` has what is sealed."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from peerpost.core.spaces import bounds, dids
from peerpost.core.spaces.shapes import AtMost, Text, Within

NAME = "[a-z0-9][a-z0-9-]{0,62}"
SPACE = rf"{NAME}\.{NAME}"
HOST_AND_PORT = r"(?:[a-z0-9_][a-z0-9._-]{0,252}|\[[0-9a-f:.]{2,45}\]):[0-9]{1,5}"
NO_SESSION = "none"  # in a lookup that asks only after the profile
NOT_AN_INVITE = "That is a contact link, not an invite. Use `peerpost space add LINK`."
LINE_CHARS = 500
MOST_SECONDS = 10**10
# Optional headers: the secrets of the caller's contact links, and the hub's latest change to roles.
CONTACTS_HEADER, MARK_HEADER = "peerpost-contacts", "peerpost-mark"

Did = Annotated[str, Text(dids.PROFILE)]
SessionId = Annotated[str, Text(dids.SESSION_ID)]
Name = Annotated[str, Text(NAME)]
Space = Annotated[str, Text(SPACE)]  # platform.northwind
Address = Annotated[str, Text(HOST_AND_PORT)]
Word = Annotated[str, Text("[a-z0-9-]{1,64}")]
Line = Annotated[str, Text(r"[^\x00-\x1f\x7f]*", LINE_CHARS)]
Signature = Annotated[str, Text("[0-9a-f]{128}")]
Stamp = Annotated[str, Text("[A-Za-z0-9.:]+")]  # opaque to all but the hub that made it
Sealed = Annotated[str, Text("[A-Za-z0-9+/=]+", bounds.SEALED_CHARS)]
Seconds = Annotated[float, Within(0, MOST_SECONDS)]
Secret = Annotated[str, Text("[0-9a-f]{32}")]
Cursor = Annotated[str, Text("[A-Za-z0-9._:/+-]*")]

Role = Literal["admin", "member", "guest"]
INSIDERS = ("admin", "member")
# A `letter` needs a role. A `reply` and a `report` (receipts, queries) may show a pass instead.
Kind = Literal["letter", "reply", "report"]


def login_text(hub_identity: str, challenge: str) -> bytes:
    """The identity is what TLS proved of the hub, so no other hub can pass the signature on."""
    return f"peerpost/1 login\n{hub_identity}\n{challenge}".encode()


def pass_text(issuer: str, holder: str) -> bytes:
    """Whoever writes lets the recipient answer. A hub keeps no record that a restore could lose."""
    return f"peerpost/1 pass\n{issuer}\n{holder}".encode()


def grant_advice(did: str, space: str) -> str:
    return (
        f"This profile has no role in {space} that lets it send there. One of that Space's admins "
        f"can run: `peerpost space grant {did} guest --space {space}`"
    )


@dataclass(frozen=True)
class Fault:
    code: Word
    message: Line


@dataclass(frozen=True)
class Failure:
    error: Fault


@dataclass(frozen=True)
class Done:
    pass


# Logging in


@dataclass(frozen=True)
class Challenge:
    challenge: Stamp


@dataclass(frozen=True)
class Login:
    did: Did
    hub: Line
    challenge: Stamp
    signature: Signature


@dataclass(frozen=True)
class Token:
    token: Stamp
    addresses: Annotated[list[Address], AtMost(bounds.HUB_ADDRESSES)]


# Membership


@dataclass(frozen=True)
class Join:
    secret: Secret
    name: Name
    keeps_home: bool = False  # it has a home elsewhere, and takes only the role


@dataclass(frozen=True)
class Standing:
    space: Space
    role: Role | None
    contact: Secret | None = None  # of the contact link, for those who may list or have shown it
    may_list: bool = True


@dataclass(frozen=True)
class NewSpace:
    space: Space


@dataclass(frozen=True)
class Visibility:
    listed: bool


@dataclass(frozen=True)
class NewInvite:
    role: Role = "member"
    expires_in_s: Annotated[float, Within(0, bounds.LONGEST_INVITE_S)] = bounds.INVITE_S


@dataclass(frozen=True)
class Invited:
    invite: Line


@dataclass(frozen=True)
class Grant:
    role: Role


@dataclass(frozen=True)
class Member:
    did: Did
    name: Name | None
    role: Role
    suspended: bool


@dataclass(frozen=True)
class Members:
    members: list[Member]
    next: Cursor | None


@dataclass(frozen=True)
class AuditRow:
    at: Seconds
    actor: Did | None  # None is the hub's operator
    action: Word
    subject: Did | None
    role: Role | None


@dataclass(frozen=True)
class Audit:
    rows: list[AuditRow]
    next: Cursor | None


# The directory


@dataclass(frozen=True)
class FormerName:
    name: Name
    ends_at: Seconds


@dataclass(frozen=True)
class Details:
    """What only the members of a session's Space are told."""

    handle: Name
    client: Word
    reach: Literal["wake", "next-turn", "on-resume", "none"]
    surface: Line | None = None
    cwd: Line | None = None
    repo: Line | None = None
    branch: Line | None = None
    primary_checkout: bool = False
    activity: Word | None = None
    why: Line | None = None


@dataclass(frozen=True)
class Card:
    id: SessionId
    state: Literal["running", "stopped", "archived", "unknown"]
    nickname: Name | None = None
    former_names: Annotated[list[FormerName], AtMost(bounds.FORMER_NAMES)] = field(
        default_factory=list
    )
    successor: SessionId | None = None
    resumable: bool = True
    since: Seconds | None = None  # when it came into this state; a listing has `state_for_s`
    details: Details | None = None


@dataclass(frozen=True)
class Presence:
    """Changes to revision `base` of a profile's cards. With no base, they replace all."""

    space: Space
    name: Name
    clock: Seconds  # the profile's own, by which the hub converts the times in its cards
    base: Word | None
    revision: Word
    cards: Annotated[list[Card], AtMost(bounds.CARDS_PER_REQUEST)]
    removed: Annotated[list[SessionId], AtMost(bounds.PAGE_ROWS)]


@dataclass(frozen=True)
class Registered:
    name: Name  # the earlier one, while the one asked for is held


@dataclass(frozen=True)
class Listing:
    profile: Did
    profile_name: Name
    space: Space
    card: Card
    age_s: Seconds  # since the profile last vouched for it
    state_for_s: Seconds = 0


@dataclass(frozen=True)
class Directory:
    listings: list[Listing]
    next: Cursor | None


@dataclass(frozen=True)
class NameLookup:
    space: Space
    profile: Name
    name: Name


@dataclass(frozen=True)
class IdLookup:
    profile: Did
    session: SessionId
    reply: bool = False


@dataclass(frozen=True)
class Found:
    matches: list[Listing]
    others: list[Listing]  # with no match, some sessions of the profile
    renamed_for_s: Seconds | None  # the name asked for is an old one, and works this much longer
    may_send: bool
    space: Space | None
    profile_name: Name | None = None


# Mail


@dataclass(frozen=True)
class Parcel:
    to: Did
    id: Word  # posting an id again replaces the copy that waits, at the end of the line
    kind: Kind
    sealed: Sealed
    reply_pass: Signature | None = None
    is_marker: bool = False  # it stands for a letter that was withdrawn, so no quota refuses it


@dataclass(frozen=True)
class Post:
    parcels: Annotated[list[Parcel], AtMost(bounds.PARCELS_PER_BATCH)]


@dataclass(frozen=True)
class Posted:
    """One for each parcel. `suspended` and `quota` may pass; the other refusals are final."""

    outcomes: list[Literal["stored", "not-allowed", "unknown-address", "suspended", "quota"]]


@dataclass(frozen=True)
class Turn:
    """Which copy of a profile's state folder is calling."""

    token: Secret
    previous: Secret | None = None  # the token that this one replaces
    number: Annotated[int, Within(0, 2**52)] = 0  # as the hub last gave it
    takes_over: bool = False  # a person has said that this copy is the profile


@dataclass(frozen=True)
class Collect:
    acknowledge: Annotated[list[Word], AtMost(bounds.PARCELS_PER_BATCH)]
    wait_s: Annotated[float, Within(0, bounds.LONG_POLL_S)] = 0
    turn: Turn | None = None


@dataclass(frozen=True)
class Arrival:
    ticket: Word
    sender: Did
    id: Word
    kind: Kind
    sealed: Sealed
    age_s: Seconds
    role: Role | None  # the sender's, in the recipient's Space
    sender_name: Name | None  # these two where the sender's home is on this hub
    sender_space: Space | None


@dataclass(frozen=True)
class Collected:
    arrivals: Annotated[list[Arrival], AtMost(bounds.PARCELS_PER_BATCH)]
    more: bool
    turn_number: Annotated[int, Within(0, 2**53)] | None = None  # if the hub keeps the turn
