"""The hubs that this profile knows, and which of them holds which Space.

Showing a remote session or a receipt takes no more than this, so it loads no library.
"""

import os
import re

from peerpost.core.errors import Refused
from peerpost.core.spaces import dids
from peerpost.core.text import one_line
from peerpost.host import files
from peerpost.runtime.context import Runtime
from peerpost.runtime.link_process import NOT_JOINED
from peerpost.store.space_rows import Hub, Space

COPIED = (
    "This state folder was copied or put back, and another copy has collected this profile's mail "
    "since, so this one has stopped sending and collecting. Its person runs either `peerpost space "
    "take-over`, which stops the other copy, or `peerpost space new-profile`."
)
_PART = "[a-z0-9][a-z0-9-]{0,62}"


def home(runtime: Runtime) -> Space | None:
    """The Space that lists this profile's sessions."""
    return next((space for space in runtime.store.spaces.joined() if space.is_home), None)


def full_name(runtime: Runtime, given: str | None) -> str:
    """`platform.northwind` from itself, from `platform` in our organization, or from None."""
    name = (given or "").removeprefix("@")
    if given is not None and not re.fullmatch(rf"{_PART}(\.{_PART})?", name):
        raise Refused(
            "bad-address",
            f"'{one_line(given, 80)}' is no Space. Write it in lowercase, as `platform` or, for "
            "another organization's, as `platform.northwind`.",
        )
    if "." in name:
        return name
    if (own := home(runtime)) is None:
        raise not_joined()
    return f"{name}.{dids.organization_of(own.name)}" if name else own.name


def not_joined() -> Refused:
    return Refused("not-joined", f"That needs a Space, and {NOT_JOINED}.")


def contact_for(runtime: Runtime, space: str) -> Space | None:
    """The Space itself if it is known, or else another of its organization."""
    ending = f".{dids.organization_of(space)}"
    kin = [each for each in runtime.store.spaces.joined() if each.name.endswith(ending)]
    return next((each for each in kin if each.name == space), kin[0] if kin else None)


def hub_for(runtime: Runtime, space: str) -> Hub:
    """The hub to ask about a Space. An organization that nobody has added may share the home's."""
    known = contact_for(runtime, space) or home(runtime)
    if found := runtime.store.spaces.hub(known.hub if known else None):
        return found
    raise Refused(
        "unknown-space",
        f"No hub is known for {space}. Get its contact link, and run `peerpost space add LINK`.",
    )


def speaks_for(runtime: Runtime, hub_id: int, space: str) -> bool:
    """Whether that hub is the one whose word counts for the Space."""
    known = contact_for(runtime, space) or home(runtime)
    return known is not None and known.hub == hub_id


def token_path(folder: str, hub_id: int) -> str:
    """Where collector_token.py keeps this state folder's token for the hub."""
    return os.path.join(folder, f"turn-{hub_id}.json")


def is_overtaken(folder: str, hub_id: int) -> bool:
    """Whether another copy of the state folder collects this profile's mail from that hub."""
    try:
        return files.read_object(token_path(folder, hub_id)).get("is_lost") is True
    except (FileNotFoundError, ValueError):
        return False
