"""Installing and removing peerpost, checking on it, and changing its settings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from peerpost.actions.calls import Call
from peerpost.clients import PACKAGES
from peerpost.clients.kit.installer import Confirm, Installer, Leftover
from peerpost.clients.protocol import Check
from peerpost.core.errors import UsageError
from peerpost.core.records import Note, Problem
from peerpost.core.settings import check
from peerpost.sessions import callers, presence
from peerpost.setup import configuring, doctor, installing, report


class Outcome(NamedTuple):
    client: str
    changes: list[str]
    advice: list[str]
    failure: Note | None  # the first of the obstacles
    obstacles: list[Note]
    left: list[Leftover]


class Installed(NamedTuple):
    clients: list[Outcome]
    dry_run: bool
    need_restart: list[str]  # running sessions that have not loaded peerpost
    self_check: str | None  # the id of its message


class Uninstalled(NamedTuple):
    clients: list[Outcome]
    dry_run: bool
    left: list[Leftover]


class Configuration(NamedTuple):
    path: str
    settings: dict[str, Any]
    problems: list[Problem]


def install(
    call: Call,
    clients: Sequence[str],
    confirm: Confirm,
    *,
    dry_run: bool,
    self_check: bool = False,
    ask: Confirm | None = None,
) -> Installed:
    """Set up those clients, or all that are found.

    `confirm` answers a client's question about hooks, and `ask` puts one to a person at a terminal.
    """
    runtime, command, outcomes = call.runtime, installing.command(call.runtime), []
    installing.check_visible_to_all(runtime)
    if not dry_run:
        runtime.profiles()  # a folder that cannot hold the store is refused before it is registered
    for name in clients or installing.present(runtime):
        installer = runtime.client(name).installer()
        changes = installer.install(command, dry_run=dry_run, confirm=confirm)
        outcomes.append(_outcome(name, installer, changes))
    if dry_run:
        return Installed(outcomes, dry_run, [], None)
    if ask and outcomes:
        installing.ask_about_bypass(runtime, ask)
    behind = installing.without_courier(runtime, presence.scan(runtime))
    checked = installing.self_check(runtime) if self_check else None
    return Installed(outcomes, dry_run, [*map(runtime.address, behind)], checked)


def uninstall(call: Call, clients: Sequence[str], *, dry_run: bool) -> Uninstalled:
    installers = {name: call.runtime.client(name).installer() for name in clients or PACKAGES}
    outcomes = [
        _outcome(name, each, each.uninstall(dry_run=dry_run))
        for name, each in installers.items()
        if clients or each.was_installed() or each.is_present()
    ]
    return Uninstalled(outcomes, dry_run, installing.never_removed(call.runtime))


def _outcome(client: str, installer: Installer, changes: list[str]) -> Outcome:
    obstacles = installer.obstacles
    failure = obstacles[0] if obstacles else None
    return Outcome(client, changes, installer.advice(), failure, obstacles, installer.left)


def examine(call: Call, *, with_report: bool) -> tuple[list[Check], str | None]:
    """The doctor's findings and, if it is asked for, a block for a bug report."""
    checks = doctor.examine(call.runtime)
    return checks, report.compose(call.runtime, checks) if with_report else None


def configure(call: Call, key: str | None, text: str | None, *, unset: bool) -> Configuration:
    """Set the key to the text, or unset it, or neither. Then give that setting, or all."""
    runtime = call.runtime
    if key and (unset or text is not None):
        value = None if text is None else configuring.parse_value(key, text)
        callers.require_person(runtime, "Changing the settings")
        configuring.write(runtime, key, value)
    values = runtime.settings._asdict()
    if name := key and not unset and key.partition(".")[0]:
        if name not in values:
            raise UsageError("usage", f"{check(name, None)}.")
        values = {name: values[name]}
    return Configuration(runtime.settings_path, values, runtime.settings_faults)
