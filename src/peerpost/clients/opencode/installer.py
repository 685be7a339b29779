"""Two scripts in OpenCode's config folder, and one entry that names the window's."""

import os
import shutil
from contextlib import suppress

from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.installer import Confirm
from peerpost.clients.protocol import Check
from peerpost.core.errors import PeerpostError
from peerpost.host import files
from peerpost.host.json_file import JsonFile
from peerpost.host.settings_file import LISTED

_VERSIONS = installer.Versions("OpenCode", "opencode", tested="1.19.5", oldest="1.19.0")
_PLUGIN, _WINDOW = os.path.join("plugins", "peerpost.js"), "peerpost-window.js"
_ENTRY = ("plugin", f"./{_WINDOW}")
_WINDOW_SETTINGS = ("tui.jsonc", "tui.json")  # OpenCode reads both
_SIGNED = b"# Written by `peerpost install`, and removed by `peerpost uninstall`.\n"
# OpenCode has npm fetch a package into this folder at every start until that has worked, and with
# any plugin it waits for the outcome. Offline, npm's retries would take 70 s.
_NO_RETRIES = {
    ".npmrc": _SIGNED + b"fetch-retries=0\nfetch-timeout=10000\n",
    os.path.join("node_modules", ".peerpost"): _SIGNED,  # makes npm look for .npmrc here
}


class Installer(installer.Installer):
    client = "opencode"

    def is_present(self) -> bool:
        on_path = shutil.which("opencode", path=self._surroundings.environment.get("PATH", ""))
        return bool(on_path) or os.path.isdir(self._root())

    def _install(self, command: list[str], confirm: Confirm) -> None:
        (root,) = self._remember_roots([self._root()])
        is_fetched = os.path.exists(os.path.join(root, "package-lock.json"))
        if not is_fetched and not os.path.lexists(os.path.join(root, ".npmrc")):
            with suppress(PeerpostError):  # OpenCode fetches nothing into a read-only folder
                self._write_files("settings for npm", root, plugin_files.placed(root, _NO_RETRIES))
        for what, (path, script) in self._scripts(command).items():
            with self._attempt():
                self._write_signed(f"the {what}", path, script)
        if not _naming_the_window(root):
            # A file of our own where one is free, since the person's may have comments.
            jsonc, plain = (os.path.join(root, name) for name in _WINDOW_SETTINGS)
            file = JsonFile(plain if os.path.lexists(jsonc) else jsonc)
            self._add_entries("load the window's plugin", file, {_ENTRY: LISTED}, again=False)
        self._advice += [
            "OpenCode runs commands without asking, unless its `permission` setting has bash ask. "
            + installer.HOLD_ADVICE,
            "Restart each OpenCode that is running.",
        ]

    def _uninstall(self) -> None:
        for root in self._with_remembered([self._root()]):
            for path in _naming_the_window(root):
                with self._attempt(path):
                    self._drop_entries("take the window's plugin", JsonFile(path), [_ENTRY])
            for path in (os.path.join(root, name) for name in (_PLUGIN, _WINDOW, *_NO_RETRIES)):
                if path.endswith(".js") or plugin_files.is_signed(path):
                    self._remove_signed(path)

    def checks(self, command: list[str]) -> list[Check]:
        found = [
            plugin_files.check(what, path, {path: script})
            for what, (path, script) in self._scripts(command).items()
        ]
        if not _naming_the_window(root := self._root()):
            message = f"no tui.json or tui.jsonc in {root} names {_WINDOW}, so nothing is woken"
            found.append(Check("window's plugin", False, message, plugin_files.RUN_INSTALL))
        return [*found, *_VERSIONS.checks(self._surroundings.environment)]

    def _root(self) -> str:
        usual = os.path.join(self._surroundings.home, ".config")
        base = self._surroundings.environment.get("XDG_CONFIG_HOME") or usual
        return os.path.abspath(os.path.join(base, "opencode"))

    def _scripts(self, command: list[str]) -> dict[str, tuple[str, bytes]]:
        """The place and the text of each, by what it is called."""
        here, root, home = os.path.dirname(__file__), self._root(), self._surroundings.home
        plugin = plugin_files.with_bridge(os.path.join(here, "plugin.js"), command, home)
        window = files.read_bytes(os.path.join(here, "window.js"))
        return {
            "plugin": (os.path.join(root, _PLUGIN), plugin),
            "window's plugin": (os.path.join(root, _WINDOW), window),
        }


def _naming_the_window(root: str) -> list[str]:
    """The settings files that have our entry. They are searched as text, to allow for comments."""
    found = []
    for path in (os.path.join(root, name) for name in _WINDOW_SETTINGS):
        with suppress(OSError, ValueError):
            if f'"{_ENTRY[1]}"' in files.read_text(path):
                found.append(path)
    return found
