"""What it takes to check a signature: the key inside a DID, and the texts that are signed."""

import re

import base58

from peerpost.core.spaces import dids

_PREFIX = "did:key:z"
_ED25519 = b"\xed\x01"


def did_of(public_key: bytes) -> str:
    return _PREFIX + base58.b58encode(_ED25519 + public_key).decode()


def key_of(did: str) -> bytes:
    """Raises ValueError."""
    tagged = base58.b58decode(did.removeprefix(_PREFIX)) if re.fullmatch(dids.PROFILE, did) else b""
    if not tagged.startswith(_ED25519):
        raise ValueError("it is no Ed25519 did:key")
    return tagged.removeprefix(_ED25519)


def login_text(hub_identity: str, challenge: str) -> bytes:
    """The identity is what TLS proved of the hub, so no other hub can pass the signature on."""
    return f"peerpost/1 login\n{hub_identity}\n{challenge}".encode()


def pass_text(issuer: str, holder: str) -> bytes:
    """Whoever writes lets the recipient answer. A hub keeps no record that a restore could lose."""
    return f"peerpost/1 pass\n{issuer}\n{holder}".encode()
