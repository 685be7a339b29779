"""What `doctor` says of each Space."""

import time
from collections.abc import Iterator

from peerpost.clients.protocol import Check
from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.spaces import bounds, wire
from peerpost.core.text import some
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime
from peerpost.spaces import connecting, keys, sharing
from peerpost.store.space_rows import Hub


def checks(runtime: Runtime) -> Iterator[Check]:
    """Check each hub by calling it from here, which also tells the link this terminal's proxy."""
    link_process.catch_up(runtime)
    failures = {hub.id: _failure_at(runtime, hub) for hub in runtime.store.spaces.hubs()}
    for space in runtime.store.spaces.joined():
        trouble = failures.get(space.hub) or space.trouble
        remedy = "Mail stays queued meanwhile. `peerpost link` shows each change."
        yield Check(f"Space {space.name}", not trouble, trouble or "its hub answers", remedy)
        if space.is_home:
            shared = some(sharing.current(runtime).folders, 10) or "no folder"
            text = f"shares {shared}; `peerpost space share PATH` adds one"
            yield Check(f"Space {space.name}", True, text)


def _failure_at(runtime: Runtime, hub: Hub) -> str | None:
    """Why this process or the link cannot use the hub."""
    try:
        with connecting.connected(runtime, hub, bounds.LOOKUP_S) as client:
            client.find(wire.IdLookup(keys.of(runtime).did, wire.NO_SESSION))
    except PeerpostError as error:
        return error.message
    if hub.trouble and (link := runtime.store.spaces.link()) and not link.is_foreground:
        # The link may have been started with a proxy that is gone. The next one starts from here.
        runtime.store.spaces.ask_link_to_end()
        deadline = time.monotonic() + bounds.LINK_START_S
        while link_process.is_running(runtime, link) and time.monotonic() < deadline:
            time.sleep(limits.FAST_POLL_S)
        connecting.note_trouble(runtime, hub, None)
        link_process.catch_up(runtime)
    return (runtime.store.spaces.hub(hub.id) or hub).trouble
