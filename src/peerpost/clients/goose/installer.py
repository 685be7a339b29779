"""One plugin folder, which Goose finds by itself. None of the person's files is edited."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress

from peerpost.clients.goose import database, hooks, messages, places
from peerpost.clients.kit import plugin_files
from peerpost.clients.protocol import Check, Surroundings
from peerpost.host import files
from peerpost.host.programs import is_at_least, version_of

TESTED_VERSION = "1.52.0"
_TESTED_FORMAT = 16
_FILES = ("plugin.json", ".mcp.json", os.path.join("hooks", "hooks.json"))


class Installer:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._folder = places.plugin(surroundings)
        self._paths = [os.path.join(self._folder, name) for name in _FILES]

    def is_present(self) -> bool:
        """A well-known database tool is called goose too, so the name on PATH is not enough."""
        folders = (places.config(self._surroundings), places.default_root(self._surroundings))
        return any(map(os.path.isdir, (*folders, self._folder)))

    def install(
        self, command: list[str], *, dry_run: bool, confirm: Callable[[str], bool]
    ) -> list[str]:
        return plugin_files.write(self._folder, self._plugin(command), dry_run=dry_run)

    def uninstall(self, *, dry_run: bool) -> list[str]:
        present = list(filter(os.path.lexists, self._paths))
        if not dry_run:
            for path in present:
                os.unlink(path)
            for folder in (os.path.join(self._folder, "hooks"), self._folder):
                with suppress(OSError):  # it holds something that is not ours
                    os.rmdir(folder)
        return [f"remove the plugin from {self._folder}"] if present else []

    def advice(self) -> list[str]:
        return [
            "Goose cannot be woken: mail arrives at the end of a session's next turn.",
            "By default Goose asks for no permissions, so it acts on a peer's mail with nobody "
            "asked. Installing is your consent to that; `peerpost policy` can hold such mail.",
        ]

    def checks(self, command: list[str]) -> list[Check]:
        plugin = plugin_files.check("plugin", self._folder, self._plugin(command))
        return [plugin, *self._check_enabled(), *self._check_version(), *self._check_formats()]

    def _check_enabled(self) -> Iterator[Check]:
        path = os.path.join(places.config(self._surroundings), "config.yaml")
        disabled = rf"{re.escape(self._folder)}['\"]?:\s+enabled:\s*false"
        with suppress(OSError, ValueError):
            if re.search(disabled, files.read_text(path)):
                remedy = "Set `enabled: true` for it there, under `plugins`."
                yield Check("plugin", False, f"{path} disables it", remedy)

    def _check_version(self) -> Iterator[Check]:
        if version := version_of("goose", self._surroundings.environment):
            yield Check(
                "version",
                is_at_least(version, TESTED_VERSION),
                f"Goose {version}; peerpost is tested with {TESTED_VERSION}",
                f"Upgrade Goose to {TESTED_VERSION} or later: older ones may give no receipts.",
            )

    def _check_formats(self) -> Iterator[Check]:
        for root in places.roots(self._surroundings):
            path = places.database(root)
            try:
                with database.opened(root) as records:
                    ((version,),) = records.query("SELECT max(version) FROM schema_version")
                    list(messages.select(records, "", ""))
            except database.Unreadable as error:
                remedy = "Upgrade peerpost. Until then, Goose sessions give no receipts."
                yield Check("records", False, f"{path} is not understood: {error}", remedy)
            else:
                tested = f"peerpost is tested with {_TESTED_FORMAT}"
                yield Check("records", True, f"{path} has format {version}; {tested}")

    def _plugin(self, command: list[str]) -> dict[str, bytes]:
        templates = os.path.join(os.path.dirname(__file__), "plugin")
        contents = [
            plugin_files.render(os.path.join(templates, name), command)
            for name in ("plugin.json", "mcp.json")
        ]
        return dict(zip(self._paths, [*contents, _hooks_file(command)], strict=True))


def _hooks_file(command: list[str]) -> bytes:
    """Goose takes a line for `sh`, not a list of arguments."""
    handler = {"type": "command", "command": f"exec {shlex.join([*command, 'hook', 'goose'])}"}
    rules = {event: [{"hooks": [handler]}] for event in hooks.EVENTS}
    return (json.dumps({"hooks": rules}, indent=2) + "\n").encode()
