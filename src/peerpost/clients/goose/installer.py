"""One plugin folder, which Goose finds by itself. None of the person's files is edited."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from peerpost.clients.goose import database, hooks, messages, places
from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.database import Unreadable
from peerpost.clients.kit.installer import Confirm, Leftover
from peerpost.clients.protocol import Check, Surroundings
from peerpost.host import files
from peerpost.host.programs import on_path

_RISK = "older ones may give no receipts"
_VERSIONS = installer.Versions("Goose", "goose", tested="1.52.0", oldest="1.52.0", risk=_RISK)
_TESTED_FORMAT = 16
_FILES = ("plugin.json", ".mcp.json", os.path.join("hooks", "hooks.json"))
_HOW_TO_GET_SH = (
    r"Install Git for Windows, add its bin folder (usually C:\Program Files\Git\bin) to your "
    "account's Path variable, and start Goose again."
    if sys.platform == "win32"
    else "Add /bin to the PATH, and start Goose again."
)


class Installer(installer.Installer):
    client = "goose"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._folder = places.plugin(surroundings)
        self._config = os.path.join(places.config(surroundings), "config.yaml")

    def is_present(self) -> bool:
        """Go by Goose's folders, since a well-known database tool is called goose too."""
        folders = (places.config(self._surroundings), places.default_root(self._surroundings))
        return any(map(os.path.isdir, (*folders, self._folder)))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        self._remember_roots([self._folder])
        self._write_files("the plugin", self._folder, self._plugin(command))
        self._report_blocks(self._blocks())
        self._advice += [
            "Goose cannot be woken: mail arrives at the end of a session's next turn. Only one "
            "from `peerpost start` or `peerpost resume` can.",
            "Unless it is in its approve mode, Goose acts without asking for permission. "
            + installer.HOLD_ADVICE,
        ]
        if sys.platform == "win32" and not self.obstacles:
            self._advice.append("Goose must find `sh` too, also when you start it from a menu.")

    def _uninstall(self) -> None:
        for folder in self._with_remembered([self._folder]):
            paths = _paths_in(folder)
            self._remove_files(f"the plugin from {folder}", paths)
            for emptied in [] if self._dry_run else [os.path.join(folder, "hooks"), folder]:
                with suppress(OSError):  # it holds something that is not ours
                    os.rmdir(emptied)
            others = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
            self.left += [Leftover(p, "not written by peerpost") for p in others if p not in paths]
        if self._folder in self._config_text():
            self.left.append(Leftover(self._config, "Goose's own note of the plugin"))

    def checks(self, command: list[str]) -> list[Check]:
        plugin = plugin_files.check("plugin", self._folder, self._plugin(command))
        versions = _VERSIONS.checks(self._surroundings.environment)
        return [plugin, *self._blocks(), *versions, *self._check_formats()]

    def _blocks(self) -> Iterator[Check]:
        if re.search(rf"{re.escape(self._folder)}['\"]?:\s+enabled:\s*false", self._config_text()):
            remedy = "Set `enabled: true` for it there, under `plugins`."
            yield Check("plugin", False, f"{self._config} disables it", remedy)
        if not on_path("sh", self._surroundings.environment):
            yield Check(
                "hooks",
                False,
                "Goose runs hooks with `sh`, and there is none on the PATH",
                f"Until there is, a session gets mail only from its inbox tool. {_HOW_TO_GET_SH}",
            )

    def _config_text(self) -> str:
        with suppress(OSError, ValueError):
            return files.read_text(self._config)
        return ""

    def _check_formats(self) -> Iterator[Check]:
        for root in places.roots(self._surroundings):
            path = places.database(root)
            try:
                with database.opened(root) as db:
                    ((version,),) = db.query("SELECT max(version) FROM schema_version")
                    list(messages.select(db, "", ""))
            except Unreadable as error:
                remedy = "Upgrade peerpost. Until then, Goose sessions give no receipts."
                yield Check("records", False, f"{path} is not understood: {error}", remedy)
            else:
                tested = f"peerpost is tested with {_TESTED_FORMAT}"
                yield Check("records", True, f"{path} has format {version}; {tested}")

    def _plugin(self, command: list[str]) -> dict[str, bytes]:
        home = self._surroundings.home
        server = [*plugin_files.for_any_home(command, home), "mcp", "--client", "goose"]
        # For a hook, Goose takes a line for `sh` and not a list of arguments.
        line = plugin_files.shell_line([*command, "hook", "goose"], home)
        rules = {event: {"type": "command", "command": line} for event in hooks.EVENTS}
        mcp_file, hooks_file = plugin_files.mcp_file("mail", server), plugin_files.hooks_file(rules)
        contents = plugin_files.MANIFEST, mcp_file, hooks_file
        return dict(zip(_paths_in(self._folder), contents, strict=True))


def _paths_in(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in _FILES]
