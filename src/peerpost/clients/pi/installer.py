"""One file in each config root's extensions folder. pi's settings are not touched."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress

from peerpost.clients.kit import plugin_files
from peerpost.clients.pi import roots
from peerpost.clients.pi.discovery import Discovery
from peerpost.clients.protocol import Check, Depth, Surroundings
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files
from peerpost.host.programs import is_at_least, version_of

TESTED_VERSION = "1.10.0"
_OLDEST_VERSION = "0.87.0"
_FILE = "peerpost.js"
_SIGNATURE = "// Written by `peerpost install`"
_PLACEHOLDER = 'const COMMAND = ["peerpost"];'


class Installer:
    def __init__(self, surroundings: Surroundings, records: str) -> None:
        self._surroundings, self._records = surroundings, records

    def is_present(self) -> bool:
        on_path = shutil.which("pi", path=self._surroundings.environment.get("PATH", ""))
        return bool(on_path or roots.find(self._surroundings))

    def install(
        self, command: list[str], *, dry_run: bool, confirm: Callable[[str], bool]
    ) -> list[str]:
        wanted = dict.fromkeys(map(_path_in, self._roots()), _render(command))
        for path in wanted:
            if os.path.exists(path) and not _is_ours(path):
                raise EnvironmentFault(
                    "not-ours",
                    f"{path} was not written by peerpost, or cannot be read, so it is left as it "
                    "is. Move it away, then run `peerpost install` again.",
                )
        paths = plugin_files.outdated(wanted)
        for path in [] if dry_run else paths:
            files.replace(path, wanted[path])
        return [f"write the extension to {path}" for path in paths]

    def uninstall(self, *, dry_run: bool) -> list[str]:
        paths = [path for path in map(_path_in, self._roots()) if _is_ours(path)]
        for path in [] if dry_run else paths:
            os.unlink(path)
        return [f"remove {path}" for path in paths]

    def advice(self) -> list[str]:
        return [
            "pi asks for no permissions, so it acts on a peer's mail with nobody asked: installing "
            "is your consent to that. `peerpost policy` can hold such mail instead.",
            "Type /reload in each pi that is running.",
        ]

    def checks(self, command: list[str]) -> list[Check]:
        wanted = _render(command)
        return [*(_check_root(root, wanted) for root in self._roots()), *self._check_versions()]

    def _check_versions(self) -> list[Check]:
        running = Discovery(self._surroundings, self._records, Depth.LIVE).run().sightings
        versions = {each.detail.version for each in running if each.detail} - {None}
        versions = versions or {version_of("pi", self._surroundings.environment)}
        return [
            Check(
                "version",
                is_at_least(version, _OLDEST_VERSION),
                f"pi {version}; peerpost is tested with {TESTED_VERSION}",
                f"Upgrade pi to {_OLDEST_VERSION} or later: before that, mail for a busy session "
                "waits for the end of its turn.",
            )
            for version in sorted(filter(None, versions))
        ]

    def _roots(self) -> list[str]:
        """Other tools have folders named .pi*, so a sibling must show pi's files."""
        used = [
            root
            for root in roots.find(self._surroundings)
            if any(os.path.isdir(os.path.join(root, n)) for n in ("sessions", "extensions"))
        ]
        return list(dict.fromkeys([roots.default(self._surroundings), *used]))


def _path_in(root: str) -> str:
    return os.path.join(root, "extensions", _FILE)


def _render(command: list[str]) -> bytes:
    template = files.read_text(os.path.join(os.path.dirname(__file__), "extension.js"))
    return template.replace(_PLACEHOLDER, f"const COMMAND = {json.dumps(command)};").encode()


def _is_ours(path: str) -> bool:
    with suppress(OSError, ValueError):
        return files.read_text(path).startswith(_SIGNATURE)
    return False


def _check_root(root: str, wanted: bytes) -> Check:
    path, patterns = _path_in(root), roots.settings(root).get("extensions")
    for pattern in map(str, patterns if isinstance(patterns, list) else []):
        if pattern.startswith(("-", "!")) and pattern.endswith(_FILE):
            settings = os.path.join(root, "settings.json")
            return Check("extension", False, f"{settings} turns it off", "Run `pi config`.")
    return plugin_files.check("extension", path, {path: wanted})
