"""What a Claude Code process was started with: its flags, and the settings that apply to it."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

from peerpost.clients.claude_code import jobs, managed
from peerpost.clients.claude_code.managed import Layer
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import option
from peerpost.host import changes, git, processes

SERVER = "plugin:peerpost:peerpost"
_ALLOW_BYPASS = "--allow-dangerously-skip-permissions"
_STRICTNESS = ("accept", "hold", "refuse")
_LAUNCHES_REMEMBERED = 128


class Terms(NamedTuple):
    """What a process's flags and settings mean for its mail."""

    inbound: Literal["accept", "hold", "refuse", "unknown"]
    inbound_place: str | None  # None if nothing sets it
    bypasses: bool  # as it was started
    may_bypass: bool  # the person can switch it to that
    is_kept_open: bool  # a program feeds it prompts
    lacks_server: bool  # a flag keeps peerpost's MCP server out
    mode: str | None  # as it was started
    is_sure: bool = True  # every layer could be read


def terms(record: Record, *, is_here: bool = True) -> Terms:
    """Read the process's terms. `is_here`: its pid is in our namespace, so its flags show."""
    if not is_here:
        return _terms_from(record, None, changes.Basis())
    return _launch(record.pid, record.started_at, record.root, record.cwd).terms(record)


def terms_for(root: str, folder: str, flags: list[str]) -> Terms:
    """Read the terms of a process that would be started there with these flags."""
    return _terms_from(Record("", root, 0, 0, None, 0, cwd=folder), flags, changes.Basis())


class _Launch:
    """Each send and each round of a courier asks for the terms, and they seldom change."""

    def __init__(self) -> None:
        self._last: tuple[changes.Basis, Terms, object] | None = None

    def terms(self, record: Record) -> Terms:
        registry = managed.registry()
        if (last := self._last) and last[0].holds() and last[2] == registry:
            return last[1]
        basis = changes.Basis()
        found = _read_terms(record, basis)
        self._last = (basis, found, registry) if found.is_sure and basis.holds() else None
        return found


@lru_cache(maxsize=_LAUNCHES_REMEMBERED)
def _launch(*_identity: object) -> _Launch:
    return _Launch()


def _read_terms(record: Record, basis: changes.Basis) -> Terms:
    if record.job:
        basis.add(os.path.join(record.root, "jobs", record.job, "state.json"))
        job = jobs.read(record.root, record.job)
        return _terms_from(record, job.flags if job else None, basis)
    return _terms_from(record, processes.arguments(record.pid), basis)


def _terms_from(record: Record, arguments: list[str] | None, basis: changes.Basis) -> Terms:
    layers = list(_layers(record, arguments or [], basis))
    if arguments is None:
        layers.append(Layer("its command line", {}, is_readable=False))
    flags, mode = arguments or [], _mode(arguments or [], layers)
    is_default = _mode([], layers) == "bypassPermissions"
    may_bypass = (
        arguments is None or mode == "bypassPermissions" or is_default or _ALLOW_BYPASS in flags
    )
    started = (
        mode == "bypassPermissions" or (may_bypass and mode == "plan"),
        may_bypass,
        option(flags, "--input-format") == "stream-json",
        "--strict-mcp-config" in flags and not _names_our_server(record, flags, basis),
        mode,
    )
    set_in = [layer for layer in layers if "crossSessionInbound" in layer.settings]
    # The first of the person's own layers decides, and a repository can only tighten it.
    deciding = [layer for layer in set_in if not layer.in_repository][:1]
    deciding += [layer for layer in set_in if layer.in_repository and _rule(layer) != "accept"]
    strictest = max(deciding, key=lambda layer: _STRICTNESS.index(_rule(layer)), default=None)
    unreadable = next((layer for layer in layers if not layer.is_readable), None)
    if strictest and _rule(strictest) != "accept":
        return Terms(_rule(strictest), strictest.place, *started, is_sure=not unreadable)
    if unreadable:
        return Terms("unknown", unreadable.place, *started, is_sure=False)
    return Terms("accept", strictest.place if strictest else None, *started)


def _names_our_server(record: Record, flags: list[str], basis: changes.Basis) -> bool:
    """Whether any of the files and JSON texts given to `--mcp-config` names our server."""
    configs = (word.removeprefix("--mcp-config=") for word in flags)
    return any(
        SERVER in word
        or SERVER in str(managed.read(os.path.join(record.cwd or "", word), basis).settings)
        for word in configs
        if word.endswith((".json", "}"))
    )


def _rule(layer: Layer) -> Literal["accept", "hold", "refuse"]:
    value = layer.settings["crossSessionInbound"]
    return "accept" if value == "accept" else "refuse" if value == "refuse" else "hold"


def _mode(arguments: list[str], layers: list[Layer]) -> str | None:
    if "--dangerously-skip-permissions" in arguments:
        return "bypassPermissions"
    modes = [option(arguments, "--permission-mode")]
    modes += [
        rows.text(rows.part(layer.settings, "permissions"), "defaultMode") for layer in layers
    ]
    return next(filter(None, modes), None)


def _layers(record: Record, arguments: list[str], basis: changes.Basis) -> Iterator[Layer]:
    """Give the settings that apply to the process, strongest first."""
    yield from chain(*managed.layers(record.root, basis))
    if given := option(arguments, "--settings"):
        yield _given_layer(given, record, basis)
    sources = option(arguments, "--setting-sources")
    sources = "local,project,user" if sources is None else sources
    if record.cwd and "local" in sources:
        basis.add(*git.landmarks(record.cwd))
        for folder in dict.fromkeys([git.checkout(record.cwd).repo or record.cwd, record.cwd]):
            yield _in_repository(folder, "settings.local.json", basis)
    if record.cwd and "project" in sources:
        yield _in_repository(record.cwd, "settings.json", basis)
    if "user" in sources:
        yield managed.read(os.path.join(record.root, "settings.json"), basis)


def _in_repository(folder: str, name: str, basis: changes.Basis) -> Layer:
    return managed.read(os.path.join(folder, ".claude", name), basis)._replace(in_repository=True)


def _given_layer(given: str, record: Record, basis: changes.Basis) -> Layer:
    """What `--settings` names: a JSON text, or a file that must exist."""
    if given.lstrip().startswith("{"):
        return Layer("--settings", rows.parse(given))
    layer = managed.read(path := os.path.join(record.cwd or "", given), basis)
    return layer if os.path.exists(path) else layer._replace(is_readable=False)
