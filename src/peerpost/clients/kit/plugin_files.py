"""Making the files of a client's plugin, and telling whether those on disk are current."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Check
from peerpost.host import files

RUN_INSTALL = "Run `peerpost install`."
_SIGNATURE = "Written by `peerpost install`"


def encoded(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


MANIFEST = encoded({"name": "peerpost", "description": "Mail between your coding-agent sessions"})


def run_entry(command: list[str]) -> Row:
    """The fields by which a plugin names a command to run."""
    return {"command": command[0], "args": command[1:]}


def mcp_file(name: str, command: list[str], **settings: object) -> bytes:
    """An .mcp.json with one server."""
    return encoded({"mcpServers": {name: run_entry(command) | settings}})


def tool_hook(server: str, timeout_s: int, fields: Iterable[str], **settings: object) -> Row:
    """A hook that passes these fields of its payload to the courier's unlisted `hook` tool."""
    call = {"type": "mcp_tool", "server": server, "tool": "hook", "timeout": timeout_s}
    return {**call, **settings, "input": {field: f"${{{field}}}" for field in fields}}


def hooks_file(hooks: Mapping[str, Row], before_tools: str | None = None) -> bytes:
    """A hooks.json with a hook for each event. `before_tools` matches the tools for PreToolUse."""
    rules: Row = {event: [{"hooks": [hook]}] for event, hook in hooks.items()}
    if "PreToolUse" in hooks:
        rules["PreToolUse"] = [{"matcher": before_tools, "hooks": [hooks["PreToolUse"]]}]
    return encoded({"hooks": rules})


def placed(folder: str, contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The contents by their full paths, from paths below the folder with forward slashes."""
    return {os.path.join(folder, *path.split("/")): data for path, data in contents.items()}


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


def with_bridge(script: str, command: list[str], home: str) -> bytes:
    """The JavaScript file at that path, behind bridge.js, as one file that runs the command."""
    bridge = files.read_text(os.path.join(os.path.dirname(__file__), "bridge.js"))
    words = json.dumps(for_any_home(command, home))
    return (bridge.replace('["peerpost"]', words, 1) + "\n" + files.read_text(script)).encode()


def is_signed(path: str) -> bool:
    """Whether the file begins with a comment which says that peerpost wrote it."""
    with suppress(OSError, ValueError):
        return files.read_text(path).lstrip("/# ").startswith(_SIGNATURE)
    return False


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
    return Check(subject, is_current, f"{place} {state}", RUN_INSTALL)
