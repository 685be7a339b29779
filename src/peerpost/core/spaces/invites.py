"""Invites and contact links: `peerpost://HOST:PORT/SPACE.ORG/PIN[/SECRET]`.

The pin is the SHA-256 of the hub's certificate, or `ca` for one that the system trusts. An invite's
secret gives a role, once, and a contact link's lets its holder read the directory. Only the hub can
tell the two apart. No character needs quoting in a shell, short of an IPv6 address.
"""

import re
from typing import NamedTuple

from peerpost.core.errors import Refused
from peerpost.core.spaces.wire import HOST_AND_PORT, SPACE

_NO_PIN = "ca"
_FORM = rf"peerpost://({HOST_AND_PORT})/({SPACE})/([0-9a-f]{{64}}|{_NO_PIN})(?:/([0-9a-f]{{32}}))?"
# What chat programs, mail and editors put around a pasted line.
_WRAPPING = "\ufeff\"'`<>"


class Invite(NamedTuple):
    address: str
    space: str
    pin: str | None
    secret: str | None = None

    def __str__(self) -> str:
        parts = [self.address, self.space, self.pin or _NO_PIN, self.secret]
        return "peerpost://" + "/".join(filter(None, parts))


def hub_identity(address: str, pin: str | None) -> str:
    """What a TLS handshake proves of a hub: its certificate if pinned, else its name."""
    return pin or address


def parse(text: str) -> Invite:
    found = re.fullmatch(_FORM, "".join(text.split()).strip(_WRAPPING))
    if not found or not 0 < int(found[1].rpartition(":")[2]) < 2**16:
        # The text is not repeated, since it may hold most of a secret.
        raise Refused(
            "bad-invite",
            "That is no invite or contact link, or not all of one. Copy the whole line, from "
            "peerpost:// to its end.",
        )
    return Invite(found[1], found[2], None if found[3] == _NO_PIN else found[3], found[4])
