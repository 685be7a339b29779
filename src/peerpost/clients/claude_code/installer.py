"""One plugin, and a few entries in each config root's settings.json."""

import os
import time
from contextlib import suppress

from peerpost.clients.claude_code import ROOTS, managed, plugin, policy
from peerpost.clients.claude_code.discovery import Discovery
from peerpost.clients.claude_code.hooks import ALLOWED_TOOLS, TOOLS
from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.installer import Confirm, Leftover
from peerpost.clients.protocol import Check, Depth
from peerpost.core.errors import PeerpostError
from peerpost.host.json_file import JsonFile
from peerpost.host.settings_file import LISTED, Entries
from peerpost.host.text_file import is_read_only

_VERSIONS = installer.Versions("Claude Code", "claude", tested="2.1.358", oldest="2.1.250")
_MARKETPLACE = ("extraKnownMarketplaces", "peerpost")
_ENABLED = ("enabledPlugins", policy.PLUGIN)
_ALLOWED = [("permissions", "allow", tool) for tool in ALLOWED_TOOLS]
_ALL_ALLOWED = ("permissions", "allow", TOOLS)  # as 0.1.0 wrote it
_WORKER_ALLOWED, _WORKER_ASKS = (
    ("permissions", rule, f"{TOOLS}__worker") for rule in ("allow", "ask")
)
_KNOWN = ("peerpost",)


class Installer(installer.InEachRoot):
    client = "claude-code"
    config_roots = ROOTS

    @property
    def _folder(self) -> str:
        return os.path.join(self._surroundings.state_folder, "plugins", self.client)

    def _is_clients_own(self, root: str) -> bool:
        return any(os.path.exists(os.path.join(root, n)) for n in ("projects", ".claude.json"))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        self._write_files("the plugin", self._folder, self._plugin(command))
        for root in self._remember_roots(self._roots()):
            with self._attempt():
                settings = JsonFile(_settings_path(root))
                self._note_marketplace(root)
                entries = self._entries(settings, keeps_full_path=is_read_only(settings.path))
                again = settings.get(_MARKETPLACE) is not None
                if installer.lacking(settings, entries):
                    what = "enable the plugin and allow its tools"
                    self._add_entries(what, settings, entries, again=again)
                if _allows_every_tool(settings):
                    self._drop_entries("remove the rule for all tools", settings, [_ALL_ALLOWED])
            self._report_blocks(block.as_check() for block in self._blocks(root, command))

    def _note_marketplace(self, root: str) -> None:
        """Register the plugin's folder. Claude Code would, but 2.1.250 fails on a path with ~."""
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
                ours = (_MARKETPLACE, _ENABLED, *_ALLOWED, _ALL_ALLOWED, _WORKER_ASKS)
                self._drop_entries("remove the plugin", settings, ours)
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
        running = Discovery(self._surroundings).survey(Depth.LIVE).sightings
        versions = (getattr(each.detail, "version", None) for each in running)
        blocks = dict.fromkeys(b for root in self._roots() for b in self._blocks(root, command))
        return [
            plugin_files.check("plugin", self._folder, self._plugin(command)),
            *map(self._check_settings, self._roots()),
            *(block.as_check() for block in blocks),
            *_VERSIONS.checks(self._surroundings.environment, versions),
        ]

    def _check_settings(self, root: str) -> Check:
        try:
            settings = JsonFile(_settings_path(root))
        except PeerpostError as error:
            return Check("hooks", False, error.message, "Then run `peerpost install`.")
        is_enabled = not installer.lacking(settings, self._entries(settings, keeps_full_path=True))
        message = f"{settings.path} {'enables' if is_enabled else 'does not enable'} peerpost"
        if settings.get(_ENABLED) and _allows_every_tool(settings):
            is_enabled, message = False, f"{settings.path} allows every tool, `worker` too"
        return Check("hooks", is_enabled, message, plugin_files.RUN_INSTALL)

    def _entries(self, settings: JsonFile, *, keeps_full_path: bool) -> Entries:
        """Make the entries for settings.json, with ~ in the path so that they hold elsewhere."""
        rest = plugin_files.below_home(self._folder, self._surroundings.home)
        is_kept = (
            keeps_full_path and settings.get((*_MARKETPLACE, "source", "path")) == self._folder
        )
        path = f"~/{rest}" if rest and not is_kept else self._folder
        marketplace = {"source": {"source": "directory", "path": path}}
        rules = _ALLOWED
        before = self._record.found.get(os.path.realpath(settings.path), {})
        if settings.get(_ALL_ALLOWED) and (
            _ALL_ALLOWED in before or not settings.get(_MARKETPLACE)
        ):
            # The person's own rule stays, and one that outranks it makes the exception.
            rules = [_ALL_ALLOWED, *([] if settings.get(_WORKER_ALLOWED) else [_WORKER_ASKS])]
        return {_MARKETPLACE: marketplace, _ENABLED: True, **dict.fromkeys(rules, LISTED)}

    def how_to_make_worker_ask(self, root: str | None) -> str | None:
        with suppress(PeerpostError):
            path = _settings_path(root or ROOTS.default(self._surroundings))
            return "`peerpost install`" if _allows_every_tool(JsonFile(path)) else None
        return None

    def _blocks(self, root: str, command: list[str]) -> list[policy.Block]:
        own = managed.read(_settings_path(root))
        return policy.blocks(root, own, self._folder, plugin.server(command))

    def _plugin(self, command: list[str]) -> dict[str, bytes]:
        blocked = ({block.part for block in self._blocks(root, command)} for root in self._roots())
        has_server = any("server" not in parts for parts in blocked)
        return plugin.files(self._folder, command, has_server=has_server)


def _allows_every_tool(settings: JsonFile) -> bool:
    is_decided = settings.get(_WORKER_ASKS) or settings.get(_WORKER_ALLOWED)
    return bool(settings.get(_ALL_ALLOWED)) and not is_decided


def _settings_path(root: str) -> str:
    return os.path.join(root, "settings.json")


def _known_path(root: str) -> str:
    return os.path.join(root, "plugins", "known_marketplaces.json")
