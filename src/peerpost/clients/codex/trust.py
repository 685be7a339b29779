"""Asking Codex what it makes of the plugin: only it knows its policy, and what trust must store."""

import json
import subprocess
import threading
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.codex import program
from peerpost.clients.codex.daemon import GREETING
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Surroundings
from peerpost.host.settings_file import Entries

PLUGIN = "peerpost@peerpost"
_TIMEOUT_S = 60


class PluginStatus(NamedTuple):
    hooks: list[Row]  # peerpost's
    server: Row  # empty if the plugin is not loaded
    requirements: Row  # empty if no administrator has set any


def status(surroundings: Surroundings, root: str, entries: Entries) -> PluginStatus:
    """Ask Codex how the plugin would stand with these entries in config.toml. Raises OSError."""
    command = [program.find(surroundings, root)]
    for keys, table in entries.items():
        for name, value in table.items():
            command += ["-c", f"{'.'.join(keys)}.{name}={json.dumps(value, ensure_ascii=False)}"]
    environment = program.environment(surroundings, root)
    listed, required = _ask(command, environment, root, "hooks/list", "configRequirements/read")
    hooks = [hook for place in rows.parts(listed, "data") for hook in rows.parts(place, "hooks")]
    return PluginStatus(
        [hook for hook in hooks if hook.get("pluginId") == PLUGIN],
        _server(surroundings, root, command),
        rows.part(required, "requirements"),
    )


def entries_for(hooks: list[Row]) -> Entries:
    """What Codex stores when a person trusts those of the hooks that await review."""
    names = ("trusted_hash", "trusted_content_hash")
    return {
        ("hooks", "state", str(hook.get("key"))): dict(
            zip(names, str(hook.get("currentHash")).split("/"), strict=False)
        )
        for hook in hooks
        if hook.get("trustStatus") not in ("trusted", "managed")
    }


def _server(surroundings: Surroundings, root: str, command: list[str]) -> Row:
    try:
        question = [*command, "mcp", "get", "peerpost", "--json"]
        done = program.run(surroundings, root, question, _TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise OSError("`codex mcp get` gave no answer") from None
    return rows.parse(done.stdout)


def _ask(command: list[str], environment: dict[str, str], root: str, *methods: str) -> list[Row]:
    with subprocess.Popen(
        [*command, "app-server"],
        env=environment,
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
            return [_call(server, number, method, {}) for number, method in enumerate(methods, 1)]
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
