"""The desktop app's paused sessions and, for a bug report, the shape of the records found."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator

from peerpost.clients import protocol
from peerpost.clients.claude_code import ROOTS, desktop, liveness, registry
from peerpost.clients.protocol import Pause, Surroundings
from peerpost.core.text import count
from peerpost.host import files

_SEND_TOOL = "mcp__ccd_session_mgmt__send_message"


class App(protocol.App):
    def pause_of(self, session_id: str) -> Pause:
        why = "the desktop app has paused it: opening it in the app starts it again"
        if not (record := self.surroundings.memo("desktop", session_id)):
            return Pause(why, "")
        given = json.dumps(
            {"session_id": os.path.basename(record).removesuffix(".json"), "message": desktop.RING}
        )
        return Pause(why, f"to start it now, call {_SEND_TOOL} with {given}")

    def describe_records(self) -> Iterator[str]:
        for root in ROOTS.find(self.surroundings):
            names = (entry.name for entry in files.entries(os.path.join(root, "sessions")))
            pids = [*filter(None, map(registry.pid_in, names))]
            yield f"registry {root}: {count(len(pids), 'record')}"
            shapes = Counter(_registry_shape(self.surroundings, root, pid) for pid in pids)
            yield from (f"  {number} x {shape}" for shape, number in shapes.items())
        for store in (stores := desktop.stores(self.surroundings)):
            paths = desktop.paths(store)
            yield f"desktop store {store}: {count(len(paths), 'record')}"
            shapes = Counter(map(_desktop_shape, paths))
            yield from (f"  {number} x {shape}" for shape, number in shapes.most_common(5))
        if not stores:
            yield "desktop store: none found"


def _registry_shape(surroundings: Surroundings, root: str, pid: int) -> str:
    try:
        record, row = registry.read(root, pid), files.read_object(registry.path_of(root, pid))
    except (OSError, ValueError) as error:
        return f"not understood: {files.cause(error)}"
    stamp = record.start_stamp or ""
    return (
        f"{liveness.of(record, surroundings.life)[0]}, version {record.version}, entrypoint "
        f"{row.get('entrypoint')}, start stamp {stamp[:2]}{re.sub('[0-9]', '0', stamp[2:])}, "
        f"fields {' '.join(sorted(row))}"
    )


def _desktop_shape(path: str) -> str:
    try:
        verdict = "understood" if desktop.read(path) else "not begun"
    except (OSError, ValueError) as error:
        return f"not understood: {files.cause(error)}"
    return verdict
