"""One plugin, and three entries in each config root's settings.json."""

import json
import os
import shutil
import time
from contextlib import suppress

from peerpost.clients.claude_code import managed, policy, roots
from peerpost.clients.claude_code.discovery import Discovery
from peerpost.clients.claude_code.hooks import TOOLS
from peerpost.clients.kit import installer, plugin_files, rows
from peerpost.clients.kit.installer import Confirm, Leftover
from peerpost.clients.protocol import Check, Depth, Surroundings
from peerpost.core.errors import PeerpostError
from peerpost.host.json_file import JsonFile
from peerpost.host.programs import is_at_least, version_of
from peerpost.host.settings_file import LISTED, Entries
from peerpost.host.text_file import is_read_only

TESTED_VERSION = "2.1.358"
_OLDEST_VERSION = "2.1.250"
_MARKETPLACE = ("extraKnownMarketplaces", "peerpost")
_ENABLED = ("enabledPlugins", policy.PLUGIN)
_ALLOWED = ("permissions", "allow", TOOLS)
_KNOWN = ("peerpost",)
_TEMPLATES = {
    "marketplace.json": (".claude-plugin", "marketplace.json"),
    "plugin.json": ("peerpost", ".claude-plugin", "plugin.json"),
    "mcp.json": ("peerpost", ".mcp.json"),
    "mcp-config.json": ("mcp-config.json",),
    "hooks.json": ("peerpost", "hooks", "hooks.json"),
}


class Installer(installer.Installer):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings, "claude-code")
        self._folder = os.path.join(surroundings.state_folder, "plugins", "claude-code")

    def is_present(self) -> bool:
        on_path = shutil.which("claude", path=self._surroundings.environment.get("PATH", ""))
        return bool(on_path) or any(map(os.path.isdir, self._roots()))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        self._write_files("the plugin", self._folder, self._plugin(command))
        for root in self._remember_roots(self._roots()):
            with self._attempt():
                settings = JsonFile(_settings_path(root))
                self._note_marketplace(root)
                entries = self._entries(settings, keeps_full_path=is_read_only(settings.path))
                if installer.lacking(settings, entries):
                    what = "enable the plugin and allow its tools"
                    again = settings.get(_MARKETPLACE) is not None
                    self._add_entries(what, settings, entries, again=again)
            self._report_blocks(block.as_check() for block in self._blocks(root, command))

    def _note_marketplace(self, root: str) -> None:
        """Claude Code does this as it starts, but version 2.1.250 cannot if the path has a ~."""
        note = {
            "source": {"source": "directory", "path": self._folder},
            "installLocation": self._folder,
            "lastUpdated": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime()),
        }
        with suppress(PeerpostError):  # the file is the client's, and so is its repair
            if (known := JsonFile(_known_path(root))).get(_KNOWN) is None:
                self._add_entries("note the plugin's folder", known, {_KNOWN: note}, again=True)

    def _uninstall(self) -> None:
        for root in self._with_remembered(self._roots()):
            with self._attempt(holder=_settings_path(root)):
                settings = JsonFile(_settings_path(root))
                self._drop_entries(
                    "remove the plugin", settings, (_MARKETPLACE, _ENABLED, _ALLOWED)
                )
                self._drop_note(root)
            if os.path.isdir(data := os.path.join(root, "plugins", "data", "peerpost-peerpost")):
                self.left.append(Leftover(data, "a folder that Claude Code made for the plugin"))
        self._remove_plugin(self._folder)

    def _drop_note(self, root: str) -> None:
        try:
            self._drop_entries("remove its note", JsonFile(_known_path(root)), [_KNOWN])
        except PeerpostError:
            self.left.append(Leftover(_known_path(root), "may hold a note of the plugin's folder"))

    def checks(self, command: list[str]) -> list[Check]:
        plugin = plugin_files.check("plugin", self._folder, self._plugin(command))
        blocks = dict.fromkeys(b for root in self._roots() for b in self._blocks(root, command))
        return [
            plugin,
            *map(self._check_settings, self._roots()),
            *(block.as_check() for block in blocks),
            *self._check_versions(),
        ]

    def _check_settings(self, root: str) -> Check:
        try:
            settings = JsonFile(_settings_path(root))
        except PeerpostError as error:
            return Check("hooks", False, error.message, "Then run `peerpost install`.")
        is_enabled = not installer.lacking(settings, self._entries(settings, keeps_full_path=True))
        message = f"{settings.path} {'enables' if is_enabled else 'does not enable'} peerpost"
        return Check("hooks", is_enabled, message, "Run `peerpost install`.")

    def _check_versions(self) -> list[Check]:
        running = Discovery(self._surroundings).survey(Depth.LIVE).sightings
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

    def _entries(self, settings: JsonFile, *, keeps_full_path: bool) -> Entries:
        """The path begins with ~ where it can, so that the entry holds on another machine."""
        rest = plugin_files.below_home(self._folder, self._surroundings.home)
        is_kept = (
            keeps_full_path and settings.get((*_MARKETPLACE, "source", "path")) == self._folder
        )
        path = f"~/{rest}" if rest and not is_kept else self._folder
        marketplace = {"source": {"source": "directory", "path": path}}
        return {_MARKETPLACE: marketplace, _ENABLED: True, _ALLOWED: LISTED}

    def _blocks(self, root: str, command: list[str]) -> list[policy.Block]:
        server = plugin_files.server_in(_render("mcp.json", command))
        return policy.blocks(root, managed.read(_settings_path(root)), self._folder, server)

    def _plugin(self, command: list[str]) -> dict[str, bytes]:
        contents = {name: _render(name, command) for name in _TEMPLATES}
        blocked = ({block.part for block in self._blocks(root, command)} for root in self._roots())
        if all("server" in parts for parts in blocked):
            contents["hooks.json"] = _without_server_hooks(contents["hooks.json"])
        return {os.path.join(self._folder, *_TEMPLATES[name]): contents[name] for name in contents}


def _settings_path(root: str) -> str:
    return os.path.join(root, "settings.json")


def _known_path(root: str) -> str:
    return os.path.join(root, "plugins", "known_marketplaces.json")


def _render(name: str, command: list[str]) -> bytes:
    return plugin_files.render(os.path.join(os.path.dirname(__file__), "plugin", name), command)


def _without_server_hooks(hooks_file: bytes) -> bytes:
    """With no server, each of them would put an error on the screen at every step."""

    def needs_server(rule: rows.Row) -> bool:
        return any(handler["type"] == "mcp_tool" for handler in rule["hooks"])

    events = json.loads(hooks_file)["hooks"]
    kept = {event: [r for r in rules if not needs_server(r)] for event, rules in events.items()}
    return plugin_files.encoded({"hooks": {event: rules for event, rules in kept.items() if rules}})
