"""Sign, then seal: libsodium's Ed25519 signatures inside its sealed boxes.

The signed text names both parties, the id and the kind, so a recipient cannot pass a parcel on as
if it were written to someone else, and a hub cannot relabel one.
"""

from base64 import b64decode, b64encode
from functools import lru_cache

from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.signing import VerifyKey

from peerpost.core.spaces import parcels, signing, wire
from peerpost.core.spaces.shapes import Malformed
from peerpost.spaces.keys import Key


@lru_cache(maxsize=1024)
def _box_for(did: str) -> SealedBox:  # type: ignore[type-arg]
    return SealedBox(VerifyKey(signing.key_of(did)).to_curve25519_public_key())


def can_seal_to(did: str) -> bool:
    try:
        _box_for(did)
    except (CryptoError, ValueError):
        return False
    return True


def seal(
    key: Key, contents: parcels.Contents, body: str = "", shown_pass: str | None = None
) -> wire.Parcel:
    signed = key.signing.sign(parcels.as_text(contents, body))
    sealed = b64encode(_box_for(contents.recipient).encrypt(signed)).decode()
    is_marker = contents.letter is not None and contents.letter.withdrawn is not None
    return wire.Parcel(
        contents.recipient, contents.id, contents.kind, sealed, shown_pass, is_marker
    )


def unseal(key: Key, arrival: wire.Arrival) -> tuple[parcels.Contents, str]:
    """Raises Malformed, unless the sender that the hub names wrote just this, to this profile."""
    try:
        signed = SealedBox(key.unsealing).decrypt(b64decode(arrival.sealed))
        text = VerifyKey(signing.key_of(arrival.sender)).verify(signed)
        _box_for(arrival.sender)  # or it could never be answered
    except (CryptoError, ValueError):
        raise Malformed("it is not signed by its sender and sealed to this profile") from None
    contents, body = parcels.from_text(text)
    label = (arrival.sender, key.did, arrival.id, arrival.kind)
    if (contents.sender, contents.recipient, contents.id, contents.kind) != label:
        raise Malformed("it was written for another delivery")
    return contents, body
