"""What a Claude Code process was started with: its flags, and the settings that apply to it."""

import os
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

from peerpost.clients import rows
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.rows import Row
from peerpost.host import files, git, processes

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
MANAGED_FOLDER = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
_STRICTNESS = ("accept", "hold", "refuse")


class Layer(NamedTuple):
    place: str
    settings: Row | None  # None if it cannot be read
    in_repository: bool = False


class Terms(NamedTuple):
    inbound: Literal["accept", "hold", "refuse", "unknown"]
    inbound_place: str | None  # None if nothing sets it
    bypasses: bool


def flag(arguments: list[str], *spellings: str) -> str | None:
    value = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, attached = argument.partition("=")
        if argument == "--":
            break
        if name in spellings:
            value = attached if equals else following
    return value


def terms(record: Record) -> Terms:
    arguments = processes.arguments(record.pid)
    layers = list(_layers(record, arguments or []))
    if arguments is None:
        layers.append(Layer("its command line", None))
    bypasses = _bypasses(arguments or [], layers)
    set_in = [layer for layer in layers if "crossSessionInbound" in (layer.settings or {})]
    # The first of the person's own layers decides, and a repository can only tighten it.
    deciding = [layer for layer in set_in if not layer.in_repository][:1]
    deciding += [layer for layer in set_in if layer.in_repository and _rule(layer) != "accept"]
    strictest = max(deciding, key=lambda layer: _STRICTNESS.index(_rule(layer)), default=None)
    if strictest and _rule(strictest) != "accept":
        return Terms(_rule(strictest), strictest.place, bypasses)
    if unreadable := next((layer for layer in layers if layer.settings is None), None):
        return Terms("unknown", unreadable.place, bypasses)
    return Terms("accept", strictest.place if strictest else None, bypasses)


def _rule(layer: Layer) -> Literal["accept", "hold", "refuse"]:
    value = (layer.settings or {})["crossSessionInbound"]
    return "accept" if value == "accept" else "refuse" if value == "refuse" else "hold"


def _bypasses(arguments: list[str], layers: list[Layer]) -> bool:
    modes = [flag(arguments, "--permission-mode")]
    modes += [
        rows.text(rows.part(layer.settings or {}, "permissions"), "defaultMode") for layer in layers
    ]
    chosen = next(filter(None, modes), None)
    return chosen == "bypassPermissions" or "--dangerously-skip-permissions" in arguments


def _layers(record: Record, arguments: list[str]) -> Iterator[Layer]:
    """Strongest first."""
    drop_ins = os.path.join(MANAGED_FOLDER, "managed-settings.d")
    try:
        managed = sorted(e.path for e in files.entries(drop_ins) if e.name.endswith(".json"))
    except OSError:
        managed = [drop_ins]
    yield from map(
        _read, [*reversed(managed), os.path.join(MANAGED_FOLDER, "managed-settings.json")]
    )
    if given := flag(arguments, "--settings"):
        is_inline = given.lstrip().startswith("{")
        path = os.path.join(record.cwd or "", given)
        yield Layer("--settings", rows.parse(given)) if is_inline else _read(path, missing=None)
    sources = flag(arguments, "--setting-sources")
    sources = "local,project,user" if sources is None else sources
    if record.cwd and "local" in sources:
        for folder in dict.fromkeys([git.checkout(record.cwd).repo or record.cwd, record.cwd]):
            yield _in_repository(folder, "settings.local.json")
    if record.cwd and "project" in sources:
        yield _in_repository(record.cwd, "settings.json")
    if "user" in sources:
        yield _read(os.path.join(record.root, "settings.json"))


def _in_repository(folder: str, name: str) -> Layer:
    return _read(os.path.join(folder, ".claude", name))._replace(in_repository=True)


def _read(path: str, missing: Row | None = {}) -> Layer:  # noqa: B006 - never changed
    try:
        text = files.read_text(path)
        return Layer(path, files.parse_object(text) if text.strip() else {})
    except (FileNotFoundError, NotADirectoryError):
        return Layer(path, missing)
    except (OSError, ValueError):
        return Layer(path, None)
