"""Hook trust. Only Codex can compute what it stores, so an app server of its own is asked."""

import json
import subprocess
import threading
from contextlib import suppress

from peerpost.clients.codex import program
from peerpost.clients.codex.daemon import GREETING
from peerpost.clients.codex.settings import PLUGIN
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Surroundings

_TIMEOUT_S = 60


def untrusted(surroundings: Surroundings, root: str) -> list[Row]:
    """peerpost's hooks that await review. Raises OSError."""
    hooks = [
        hook
        for place in rows.parts(_ask(surroundings, root, "hooks/list", {}), "data")
        for hook in rows.parts(place, "hooks")
        if hook.get("pluginId") == PLUGIN
    ]
    if not hooks:
        raise OSError("Codex lists none of them; its features `hooks` and `plugins` must be on")
    if any(hook.get("enabled") is False for hook in hooks):
        raise OSError("one of them is switched off under /hooks")
    return [hook for hook in hooks if hook.get("trustStatus") not in ("trusted", "managed")]


def record(surroundings: Surroundings, root: str, hooks: list[Row]) -> None:
    """It stands in for the person's review. Raises OSError."""
    state = {str(hook.get("key")): {"trusted_hash": hook.get("currentHash")} for hook in hooks}
    edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}
    _ask(surroundings, root, "config/batchWrite", {"edits": [edit]})


def _ask(surroundings: Surroundings, root: str, method: str, params: Row) -> Row:
    with subprocess.Popen(
        [program.find(surroundings, root), "app-server"],
        env=program.environment(surroundings, root),
        cwd=root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        assert server.stdin
        watchdog = threading.Timer(_TIMEOUT_S, server.kill)
        watchdog.start()
        try:
            _call(server, 0, "initialize", GREETING)
            return _call(server, 1, method, params)
        finally:
            with suppress(OSError):
                server.stdin.close()
            server.wait()
            watchdog.cancel()


def _call(server: "subprocess.Popen[bytes]", number: int, method: str, params: Row) -> Row:
    assert server.stdin
    assert server.stdout
    with suppress(BrokenPipeError):
        request = {"id": number, "method": method, "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
    for answer in map(rows.parse, server.stdout):
        if answer.get("id") == number and "result" in answer:
            return rows.part(answer, "result")
        if answer.get("id") == number:
            raise OSError(f"Codex refused {method}: {rows.part(answer, 'error').get('message')}")
    raise OSError("`codex app-server` ended with no answer")
