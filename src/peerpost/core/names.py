"""How names are spelled, and who gets one.

A name is claimed once, when it is given, and the outcome is recorded. Clients show names again
after every resume and copy them to forks, so each `GivenName` says how sure its source is.
"""

import re
from binascii import crc32
from typing import Literal, NamedTuple

from peerpost.core.limits import NAME_CHARS

TERMINAL = "terminal"
ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_SUFFIX_CHARS = 6
_FOLDER_CHARS = 24
# Two of a client's records date one rename a moment apart.
_SAME_GIVING_S = 0.25
# Letters whose accent is part of the glyph, so that Unicode does not take them apart.
_UNDECOMPOSED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"}

Outcome = Literal["granted", "held", "unusable", "outdated", "ignored"]


class GivenName(NamedTuple):
    """A name that a person may have given.

    given      they gave it at `at`
    standing   it stands in `source` now, and counts as given when it has changed there
    found      it stands there, but may be old or copied: good only if nobody was ever given it
    inherited  it was copied from another session, and is only noted
    """

    name: str
    at: float
    kind: Literal["given", "standing", "found", "inherited"] = "given"
    source: str = "client"


class Claim(NamedTuple):
    name: str
    given_at: float
    source: str
    outcome: str


class Holder(NamedTuple):
    """Another session that has the name now."""

    given_at: float
    may_be_running: bool


def slug(text: str) -> str:
    folded = text.casefold()
    if not folded.isascii():
        import unicodedata

        parts = unicodedata.normalize("NFKD", folded).casefold()
        folded = "".join(_UNDECOMPOSED.get(c, c) for c in parts if not unicodedata.combining(c))
    return re.sub("[^a-z0-9]+", "-", folded).strip("-")[:NAME_CHARS].rstrip("-")


def handle(folder_name: str, session_id: str, attempt: int = 0) -> str:
    digest = crc32(f"{attempt}:{session_id}".encode())
    suffix = "".join(ALPHABET[digest >> 5 * place & 31] for place in range(_SUFFIX_CHARS))
    return f"{slug(folder_name)[:_FOLDER_CHARS].rstrip('-') or 'session'}-{suffix}"


def is_new(given_name: GivenName, claims: list[Claim]) -> bool:
    """Whether the name is still to be decided. `claims` are the session's, oldest first."""
    name = slug(given_name.name)
    if given_name.kind in ("found", "inherited"):
        return not claims
    if given_name.kind == "standing":
        earlier = [claim.name for claim in claims if claim.source == given_name.source]
        return earlier[-1:] != [name]
    return not any(
        (claim.name, claim.source) == (name, given_name.source)
        and abs(claim.given_at - given_name.at) < _SAME_GIVING_S
        and claim.outcome != "ignored"
        for claim in claims
    )


def decide(
    given_name: GivenName,
    claims: list[Claim],
    holder: Holder | None,
    *,
    ever_granted: bool,
    copied: bool,
) -> Outcome:
    """`copied`: another session has this name and date, so this is its fork or successor."""
    if given_name.kind == "inherited" or copied or (given_name.kind == "found" and ever_granted):
        return "ignored"
    if any(claim.given_at > given_name.at and claim.outcome == "granted" for claim in claims):
        return "outdated"
    if not slug(given_name.name):
        return "unusable"
    if holder and holder.may_be_running:
        return "held"
    return "outdated" if holder and holder.given_at > given_name.at else "granted"
