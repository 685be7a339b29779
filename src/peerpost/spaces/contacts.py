"""The hubs that this profile knows, and which of them holds which Space."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from peerpost.core.errors import PeerpostError, Refused
from peerpost.core.spaces import bounds
from peerpost.core.text import one_line
from peerpost.runtime.context import Runtime
from peerpost.runtime.link_process import NOT_JOINED
from peerpost.spaces.turns import Turns
from peerpost.store.space_rows import Hub, Space

if TYPE_CHECKING:  # reading a receipt needs neither cryptography nor HTTP
    from peerpost.spaces.hub_client import HubClient
    from peerpost.spaces.keys import Key

_PART = "[a-z0-9][a-z0-9-]{0,62}"


def key(runtime: Runtime) -> "Key":
    """Never made anew once a hub knows it: that would silently be another profile."""
    from peerpost.spaces import keys

    return keys.load(runtime.folder, create=not hubs(runtime))


def hubs(runtime: Runtime) -> list[Hub]:
    return runtime.store.spaces.hubs()


def hub(runtime: Runtime, hub_id: int | None) -> Hub | None:
    return runtime.store.spaces.hub(hub_id)


def spaces(runtime: Runtime) -> list[Space]:
    """The home comes first."""
    return runtime.store.spaces.joined()


def home(runtime: Runtime) -> Space | None:
    return next((space for space in spaces(runtime) if space.is_home), None)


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
    return f"{name}.{organization(own.name)}" if name else own.name


def not_joined() -> Refused:
    return Refused("not-joined", f"That needs a Space, and {NOT_JOINED}.")


def organization(space: str) -> str:
    return space.partition(".")[2]


def contact_for(runtime: Runtime, space: str) -> Space | None:
    """The Space itself if it is known, or else another of its organization."""
    kin = [each for each in spaces(runtime) if organization(each.name) == organization(space)]
    return next((each for each in kin if each.name == space), kin[0] if kin else None)


def hub_for(runtime: Runtime, space: str) -> Hub:
    """An organization that nobody has added may share the home's hub."""
    known = contact_for(runtime, space) or home(runtime)
    if found := hub(runtime, known.hub if known else None):
        return found
    raise Refused(
        "unknown-space",
        f"No hub is known for {space}. Get its contact link, and run `peerpost space add LINK`.",
    )


def speaks_for(runtime: Runtime, hub_id: int, space: str) -> bool:
    known = contact_for(runtime, space) or home(runtime)
    return known is not None and known.hub == hub_id


@contextmanager
def connected(
    runtime: Runtime, to: Hub, timeout_s: float = bounds.ANSWER_S
) -> Iterator["HubClient"]:
    """Refuses in a copy of the state folder that another copy has overtaken."""
    from peerpost.spaces.hub_client import HubClient
    from peerpost.spaces.memory import StoredMemory

    Turns(runtime.folder, to.id).check()
    place = json.loads(to.addresses), to.pin, to.token
    with HubClient(key(runtime), *place, timeout_s, StoredMemory(runtime, to.id)) as client:
        try:
            yield client
        finally:
            keep_login(runtime, to, client)


def keep_login(runtime: Runtime, to: Hub, client: "HubClient") -> Hub:
    """So that the next command need not log in, and tries first the address that answers."""
    if client.token in (None, to.token):
        return to
    now = to._replace(addresses=json.dumps(client.addresses), token=client.token)
    with suppress(PeerpostError), runtime.store.unsynced_transaction():
        runtime.store.spaces.set_hub_login(now.id, now.generation, now.addresses, now.token)
    return now


def is_overtaken(runtime: Runtime, hub_id: int) -> bool:
    """Whether another copy of the state folder collects this profile's mail from that hub."""
    return Turns(runtime.folder, hub_id).is_lost


def note_trouble(runtime: Runtime, at: Hub, trouble: str | None) -> None:
    if (now := hub(runtime, at.id)) and now.trouble != trouble:
        with runtime.store.unsynced_transaction():
            runtime.store.spaces.set_hub_trouble(at.id, at.generation, trouble)
