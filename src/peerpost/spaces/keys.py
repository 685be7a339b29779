"""The profile's Ed25519 key. It stays in the state folder."""

import os
from contextlib import suppress

from nacl.signing import SigningKey

from peerpost.core.errors import EnvironmentFault
from peerpost.core.spaces import signing
from peerpost.host import files, state_folder
from peerpost.runtime.context import Runtime

FILE_NAME = "profile.key"


class Key:
    def __init__(self, seed: bytes) -> None:
        self.signing = SigningKey(seed)
        self.unsealing = self.signing.to_curve25519_private_key()
        self.did = signing.did_of(bytes(self.signing.verify_key))

    def sign(self, text: bytes) -> str:
        return self.signing.sign(text).signature.hex()

    def pass_for(self, holder: str) -> str:
        return self.sign(signing.pass_text(self.did, holder))


def of(runtime: Runtime) -> Key:
    """This profile's key. Once a hub knows it, none is made anew: that would be another profile."""
    return load(runtime.folder, create=not runtime.store.spaces.hubs())


def load(folder: str, *, create: bool = False) -> Key:
    path = os.path.join(folder, FILE_NAME)
    if create and not os.path.lexists(path):
        _create(path)
    try:
        return Key(bytes.fromhex(files.read_text(path, 1024)))
    except (OSError, ValueError) as error:
        raise EnvironmentFault(
            "key-unreadable",
            f"The profile's key, {path}, cannot be read ({files.cause(error)}). Restore it from a "
            "backup. Failing that, delete it, run `peerpost space leave --force` and join again.",
        ) from None


def set_aside(folder: str) -> str | None:
    """Move the key away, so that the next use makes a new one. Gives its new path."""
    path = os.path.join(folder, FILE_NAME)
    if not os.path.lexists(path):
        return None
    os.rename(path, kept := f"{path}.{os.urandom(4).hex()}.old")
    return kept


def _create(path: str) -> None:
    # Linked into place, so that of two processes that race, both end up with the same key.
    draft = f"{path}.{os.urandom(4).hex()}"
    try:
        files.replace(draft, os.urandom(32).hex().encode() + b"\n")
        with suppress(FileExistsError):
            os.link(draft, path)
        os.unlink(draft)
    except OSError as error:
        raise state_folder.unwritable(path, error.strerror) from None
