"""A client's plugin, made from the templates in its package."""

import json
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from peerpost.clients.protocol import Check
from peerpost.host import files


def render(template: str, command: list[str]) -> bytes:
    """The JSON template, with the real command wherever it has `"command": "peerpost"`."""

    def filled(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("command") != "peerpost":
            return entry
        return entry | {"command": command[0], "args": [*command[1:], *entry["args"]]}

    with open(template, encoding="utf-8") as file:
        return encoded(json.load(file, object_hook=filled))


def encoded(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def server_in(mcp_file: bytes) -> list[str]:
    """The command of the one server in a rendered .mcp.json."""
    (server,) = json.loads(mcp_file)["mcpServers"].values()
    return [server["command"], *server["args"]]


def below_home(path: str, home: str) -> str | None:
    """The rest of a path that lies in the home folder, with forward slashes."""
    prefix = os.path.join(home, "")
    is_below = os.path.normcase(path).startswith(os.path.normcase(prefix))
    return path[len(prefix) :].replace(os.sep, "/") if is_below else None


def shell_line(command: list[str], home: str) -> str:
    """The command for `sh`. Except on Windows, it names the home folder only as $HOME."""

    def quoted(word: str) -> str:
        rest = None if sys.platform == "win32" else below_home(word, home)
        return f'"$HOME"/{shlex.quote(rest)}' if rest else shlex.quote(word)

    return " ".join(["exec", *map(quoted, command)])


def for_any_home(command: list[str], home: str) -> list[str]:
    """The command in a form that is the same in every home, for files that machines may share."""
    if sys.platform == "win32" or not any(below_home(word, home) for word in command):
        return command
    return ["/bin/sh", "-c", f'{shell_line(command, home)} "$@"', "peerpost"]


def outdated(wanted: Mapping[str, bytes]) -> list[str]:
    """The paths that do not hold the wanted bytes."""
    differing = set(wanted)
    for path, data in wanted.items():
        with suppress(OSError, ValueError):
            if files.read_bytes(path) == data:
                differing.remove(path)
    return sorted(differing)


def check(subject: str, place: str, wanted: Mapping[str, bytes]) -> Check:
    is_current = not outdated(wanted)
    state = "is current" if is_current else "is missing, or was written by another peerpost"
    return Check(subject, is_current, f"{place} {state}", "Run `peerpost install`.")
