"""One file in each config root's extensions folder. pi's settings are not touched."""

import json
import os
from contextlib import suppress

from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.installer import Confirm, Leftover
from peerpost.clients.pi import roots
from peerpost.clients.pi.discovery import Discovery
from peerpost.clients.protocol import Check, Depth
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files

_RISK = "before that, mail for a busy session waits for the end of its turn"
_VERSIONS = installer.Versions("pi", "pi", tested="1.10.0", oldest="0.87.0", risk=_RISK)
_FILE = "peerpost.js"
_SIGNATURE = "// Written by `peerpost install`"
_PLACEHOLDER = 'const COMMAND = ["peerpost"];'


class Installer(installer.InEachRoot):
    client = "pi"
    config_roots = roots.ROOTS

    def _is_clients_own(self, root: str) -> bool:
        return any(os.path.isdir(os.path.join(root, n)) for n in ("sessions", "extensions"))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        for root in self._remember_roots(self._roots()):
            with self._attempt():
                if os.path.exists(path := _path_in(root)) and not _is_ours(path):
                    raise EnvironmentFault(
                        "not-ours",
                        f"{path} was not written by peerpost, or cannot be read, so it is left as "
                        "it is. Move it away, then run `peerpost install` again.",
                    )
                self._write_files("the extension", path, {path: self._render(command)})
            self._report_blocks(_turned_off(root))
        self._advice += [
            f"pi acts without asking for permission. {installer.HOLD_ADVICE}",
            "Type /reload in each pi that is running.",
        ]

    def _uninstall(self) -> None:
        for path in map(_path_in, self._with_remembered(self._roots())):
            with self._attempt():
                if _is_ours(path):
                    self._remove_files(path, [path])
                elif os.path.exists(path):
                    self.left.append(Leftover(path, "not written by peerpost"))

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
        template = files.read_text(os.path.join(os.path.dirname(__file__), "extension.js"))
        words = json.dumps(plugin_files.for_any_home(command, self._surroundings.home))
        return template.replace(_PLACEHOLDER, f"const COMMAND = {words};").encode()


def _path_in(root: str) -> str:
    return os.path.join(root, "extensions", _FILE)


def _is_ours(path: str) -> bool:
    with suppress(OSError, ValueError):
        return files.read_text(path).startswith(_SIGNATURE)
    return False


def _turned_off(root: str) -> list[Check]:
    patterns = roots.settings(root).get("extensions")
    for pattern in map(str, patterns if isinstance(patterns, list) else []):
        if pattern.startswith(("-", "!")) and pattern.endswith(_FILE):
            message = f"{os.path.join(root, 'settings.json')} turns it off"
            return [Check("extension", False, message, "Turn peerpost.js on with `pi config`.")]
    return []
