"""One plugin, and three entries in each config root's settings.json."""

import os
import shutil
from collections.abc import Callable

from peerpost.clients.claude_code import roots
from peerpost.clients.claude_code.discovery import Discovery
from peerpost.clients.claude_code.hooks import TOOLS
from peerpost.clients.kit import plugin_files, rows
from peerpost.clients.protocol import Check, Depth, Surroundings
from peerpost.core.errors import PeerpostError
from peerpost.host.json_file import JsonFile
from peerpost.host.programs import is_at_least, version_of

TESTED_VERSION = "2.1.358"
_OLDEST_VERSION = "2.1.250"
_MARKETPLACE = "peerpost"
_PLUGIN = "peerpost@peerpost"
_TEMPLATES = {
    "marketplace.json": (".claude-plugin", "marketplace.json"),
    "plugin.json": ("peerpost", ".claude-plugin", "plugin.json"),
    "mcp.json": ("peerpost", ".mcp.json"),
    "hooks.json": ("peerpost", "hooks", "hooks.json"),
}


class Installer:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._folder = os.path.join(surroundings.state_folder, "plugins", "claude-code")

    def is_present(self) -> bool:
        on_path = shutil.which("claude", path=self._surroundings.environment.get("PATH", ""))
        return bool(on_path) or any(map(os.path.isdir, self._roots()))

    def install(
        self, command: list[str], *, dry_run: bool, confirm: Callable[[str], bool]
    ) -> list[str]:
        # Every file is read before any is written, so a damaged one leaves all as it was.
        edits = [(settings, self._add(settings)) for settings in self._settings()]
        changes = plugin_files.write(self._folder, self._plugin(command), dry_run=dry_run)
        return changes + _save(edits, dry_run=dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        edits = [(settings, _remove(settings)) for settings in self._settings()]
        return _save(edits, dry_run=dry_run) + plugin_files.remove(self._folder, dry_run=dry_run)

    def advice(self) -> list[str]:
        return []

    def checks(self, command: list[str]) -> list[Check]:
        plugin = plugin_files.check("plugin", self._folder, self._plugin(command))
        return [plugin, *map(self._check_settings, self._roots()), *self._check_versions()]

    def _check_settings(self, root: str) -> Check:
        path = os.path.join(root, "settings.json")
        try:
            settings = JsonFile(path)
            is_registered = not self._add(settings)
        except PeerpostError as error:
            return Check("hooks", False, error.message, "Then run `peerpost install`.")
        if settings.data.get("disableAllHooks"):
            remedy = "Remove that key: briefs, quiet mail and warnings need hooks."
            return Check("hooks", False, f"{path} sets disableAllHooks", remedy)
        state = "enables" if is_registered else "does not enable"
        return Check("hooks", is_registered, f"{path} {state} peerpost", "Run `peerpost install`.")

    def _check_versions(self) -> list[Check]:
        running = Discovery(self._surroundings, Depth.LIVE, {}).run().sightings
        versions = {sighting.detail.version for sighting in running if sighting.detail}
        versions = versions or {version_of("claude", self._surroundings.environment)}
        return [
            Check(
                "version",
                is_at_least(version, _OLDEST_VERSION),
                f"Claude Code {version}; peerpost is tested with {TESTED_VERSION}",
                f"Upgrade Claude Code to {_OLDEST_VERSION} or later.",
            )
            for version in sorted(filter(None, versions))
        ]

    def _roots(self) -> list[str]:
        """Other tools have folders named .claude*, so a sibling must show the client's files."""
        used = [
            root
            for root in roots.find(self._surroundings)
            if any(os.path.exists(os.path.join(root, n)) for n in ("projects", ".claude.json"))
        ]
        return list(dict.fromkeys([roots.default(self._surroundings), *used]))

    def _settings(self) -> list[JsonFile]:
        return [JsonFile(os.path.join(root, "settings.json")) for root in self._roots()]

    def _plugin(self, command: list[str]) -> dict[str, bytes]:
        templates = os.path.join(os.path.dirname(__file__), "plugin")
        return {
            os.path.join(self._folder, *place): plugin_files.render(
                os.path.join(templates, name), command
            )
            for name, place in _TEMPLATES.items()
        }

    def _add(self, settings: JsonFile) -> list[str]:
        changes = []
        markets = settings.member(settings.data, "extraKnownMarketplaces", dict)
        plugins = settings.member(settings.data, "enabledPlugins", dict)
        allowed = settings.member(
            settings.member(settings.data, "permissions", dict), "allow", list
        )
        market = {"source": {"source": "directory", "path": self._folder}}
        if markets.get(_MARKETPLACE) != market or plugins.get(_PLUGIN) is not True:
            markets[_MARKETPLACE], plugins[_PLUGIN] = market, True
            changes.append("enable the plugin")
        if TOOLS not in allowed:
            allowed.append(TOOLS)
            changes.append("allow peerpost's tools")
        return changes


def _remove(settings: JsonFile) -> list[str]:
    changes = []
    for section, key in (("extraKnownMarketplaces", _MARKETPLACE), ("enabledPlugins", _PLUGIN)):
        if key in (entries := rows.part(settings.data, section)):
            del entries[key]
            changes = ["remove the plugin"]
            if not entries:
                del settings.data[section]
    permissions = rows.part(settings.data, "permissions")
    if isinstance(allowed := permissions.get("allow"), list) and TOOLS in allowed:
        allowed.remove(TOOLS)
        changes.append("remove the permission for its tools")
        if not allowed:
            del permissions["allow"]
        if not permissions:
            del settings.data["permissions"]
    return changes


def _save(edits: list[tuple[JsonFile, list[str]]], *, dry_run: bool) -> list[str]:
    for settings, changes in edits:
        if changes and not dry_run:
            settings.save()
    return [f"{' and '.join(changes)} in {file.path}" for file, changes in edits if changes]
