"""A profile's id is its Ed25519 public key, spelled as a did:key. A session's adds `/<its id>`."""

import re

PROFILE = "did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}"
SESSION_ID = "[a-z0-9][a-z0-9._:+-]{0,127}"

_PREFIX = "did:key:z"
_ED25519 = b"\xed\x01"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def from_key(public_key: bytes) -> str:
    number, digits = int.from_bytes(_ED25519 + public_key), []
    while number:
        number, digit = divmod(number, 58)
        digits.append(_BASE58[digit])
    return _PREFIX + "".join(reversed(digits))


def key_of(did: str) -> bytes:
    """Raises ValueError."""
    if re.fullmatch(PROFILE, did):
        number = 0
        for digit in did.removeprefix(_PREFIX):
            number = number * 58 + _BASE58.index(digit)
        tagged = number.to_bytes(34)
        if tagged.startswith(_ED25519):
            return tagged.removeprefix(_ED25519)
    raise ValueError("it is no Ed25519 did:key")


def of_session(profile_did: str, session_id: str) -> str:
    return f"{profile_did}/{session_id}"


def profile_of(session_did: str) -> str:
    return session_did.partition("/")[0]


def session_of(session_did: str) -> str:
    return session_did.partition("/")[2]
