"""Logging in by signature. Challenges and tokens carry their own proof, so any process can check
them, and a token says only who is calling: roles are read on every request.
"""

import hmac
import secrets
import struct
import time

import sqlalchemy as sa
from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from peerpost.core.errors import Refused
from peerpost.core.spaces import bounds, signing, wire
from peerpost.hub.database import NOW
from peerpost.hub.tables import addresses, spent_challenges


def not_logged_in() -> Refused:
    return Refused("not-logged-in", "This needs a token that has not run out. Log in.")


def is_signed(did: str, text: bytes, signature: str) -> bool:
    try:
        VerifyKey(signing.key_of(did)).verify(text, bytes.fromhex(signature))
    except (CryptoError, ValueError):
        return False
    return True


class Logins:
    def __init__(self, secret: str, identity: str) -> None:
        self._secret, self._identity = secret.encode(), identity

    def challenge(self) -> str:
        return self._stamp("challenge", secrets.token_hex(16), bounds.CHALLENGE_S)

    def log_in(self, db: sa.Connection, login: wire.Login) -> wire.Token:
        nonce = self._value_of("challenge", login.challenge)
        if not nonce or db.scalar(sa.select(1).where(spent_challenges.c.nonce == nonce)):
            raise Refused(
                "bad-login", "That challenge is used, old or not this hub's. Get another."
            )
        known = db.execute(sa.select(addresses).order_by(addresses.c.heard_at.desc())).all()
        if login.hub not in {self._identity, *(row.identity for row in known)}:
            raise Refused(
                "bad-login",
                "That login is for another hub. If this hub has moved, or stands behind a proxy, "
                "its operator must give the address that members use as --url.",
            )
        if not is_signed(
            login.did, signing.login_text(login.hub, login.challenge), login.signature
        ):
            raise Refused("bad-login", "The signature is not that profile's. Sign with its key.")
        db.execute(sa.insert(spent_challenges).values(nonce=nonce, at=NOW))
        return wire.Token(
            self._stamp("token", login.did, bounds.TOKEN_S),
            [row.address for row in known[: bounds.HUB_ADDRESSES]],
        )

    def caller(self, authorization: str) -> str | None:
        return self._value_of("token", authorization.partition(" ")[2])

    def mark(self, at: float) -> str:
        """The time of a change to roles, sealed so that a caller can bear witness to it."""
        text = struct.pack(">d", at).hex()
        return f"{text}.{self._proof('mark', text)}"

    def time_of(self, mark: str) -> float | None:
        text = self._proven("mark", mark)
        return struct.unpack(">d", bytes.fromhex(text))[0] if text else None

    def _stamp(self, purpose: str, value: str, life_s: float) -> str:
        text = f"{value}.{int(time.time() + life_s)}"
        return f"{text}.{self._proof(purpose, text)}"

    def _value_of(self, purpose: str, stamp: str) -> str | None:
        value, _, expires_at = (self._proven(purpose, stamp) or ".0").partition(".")
        return value if time.time() < int(expires_at) else None

    def _proven(self, purpose: str, stamp: str) -> str | None:
        text, _, proof = stamp.rpartition(".")
        is_ours = stamp.isascii() and hmac.compare_digest(proof, self._proof(purpose, text))
        return text if is_ours else None

    def _proof(self, purpose: str, text: str) -> str:
        return hmac.digest(self._secret, f"{purpose}\n{text}".encode(), "sha256").hex()
