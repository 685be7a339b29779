"""One file in each config root's extensions folder. pi's settings are not touched."""

import os

from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.installer import Confirm
from peerpost.clients.pi import roots
from peerpost.clients.pi.discovery import Discovery
from peerpost.clients.protocol import Check, Depth

_RISK = "before that, mail for a busy session waits for the end of its turn"
_VERSIONS = installer.Versions("pi", "pi", tested="1.10.0", oldest="0.87.0", risk=_RISK)
_FILE = "peerpost.js"


class Installer(installer.InEachRoot):
    client = "pi"
    config_roots = roots.ROOTS

    def _is_clients_own(self, root: str) -> bool:
        return any(os.path.isdir(os.path.join(root, n)) for n in ("sessions", "extensions"))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        for root in self._remember_roots(self._roots()):
            with self._attempt():
                self._write_signed("the extension", _path_in(root), self._render(command))
            self._report_blocks(_turned_off(root))
        self._advice += [
            f"pi acts without asking for permission. {installer.HOLD_ADVICE}",
            "Type /reload in each pi that is running.",
        ]

    def _uninstall(self) -> None:
        for path in map(_path_in, self._with_remembered(self._roots())):
            self._remove_signed(path)

    def checks(self, command: list[str]) -> list[Check]:
        found = []
        for root in self._roots():
            path = _path_in(root)
            current = plugin_files.check("extension", path, {path: self._render(command)})
            found += _turned_off(root) or [current]
        running = Discovery(self._surroundings).survey(Depth.LIVE).sightings
        versions = (each.detail.version for each in running if each.detail)
        return [*found, *_VERSIONS.checks(self._surroundings.environment, versions)]

    def _render(self, command: list[str]) -> bytes:
        script = os.path.join(os.path.dirname(__file__), "extension.js")
        return plugin_files.with_bridge(script, command, self._surroundings.home)


def _path_in(root: str) -> str:
    return os.path.join(root, "extensions", _FILE)


def _turned_off(root: str) -> list[Check]:
    patterns = roots.settings(root).get("extensions")
    for pattern in map(str, patterns if isinstance(patterns, list) else []):
        if pattern.startswith(("-", "!")) and pattern.endswith(_FILE):
            message = f"{os.path.join(root, 'settings.json')} turns it off"
            return [Check("extension", False, message, "Turn peerpost.js on with `pi config`.")]
    return []
