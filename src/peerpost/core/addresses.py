"""The spelling of addresses. Who answers to one is peerpost's business."""

import re
from typing import NamedTuple

from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.text import one_line

_PART = "[a-z0-9][a-z0-9-]*"
_NAME = re.compile(rf"({_PART})(?:\.({_PART}))?")


class Name(NamedTuple):
    session: str
    profile: str | None


def split(addresses: str) -> list[str]:
    parts = list(dict.fromkeys(part.strip() for part in addresses.split(",")))
    check_recipient_count(len(parts))
    return [checked(part) for part in parts]


def check_recipient_count(number: int) -> None:
    if number > limits.RECIPIENTS:
        raise Refused(
            "too-many-recipients",
            f"A message can go to {limits.RECIPIENTS} sessions, and this one is for {number}. "
            "Send it in parts.",
        )


def checked(address: str) -> str:
    address = address.strip()
    if not address or len(address) > limits.ADDRESS_CHARS or not address.isprintable():
        raise malformed(address)
    return address


def malformed(address: str) -> Refused:
    return Refused(
        "bad-address",
        f"'{one_line(address, 80)}' is not an address. Use a nickname, a handle or a session id, "
        "as `peerpost who` lists them.",
    )


def as_name(address: str) -> Name | None:
    found = _NAME.fullmatch(address)
    return Name(found[1], found[2]) if found else None
