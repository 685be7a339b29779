"""Writing a client's plugin from the templates in its package."""

import json
import os
import shutil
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
        return (json.dumps(json.load(file, object_hook=filled), indent=2) + "\n").encode()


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


def write(folder: str, wanted: Mapping[str, bytes], *, dry_run: bool) -> list[str]:
    paths = outdated(wanted)
    for path in [] if dry_run else paths:
        files.replace(path, wanted[path])
    return [f"write the plugin to {folder}"] if paths else []


def remove(folder: str, *, dry_run: bool) -> list[str]:
    if not os.path.isdir(folder):
        return []
    if not dry_run:
        shutil.rmtree(folder)
    return [f"remove {folder}"]
