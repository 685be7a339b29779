"""One plugin, its copy in each config root, and two tables in each config.toml."""

import os
import shutil
from collections.abc import Callable, Iterator

from peerpost.clients.codex import program, roots, trust
from peerpost.clients.codex.settings import Settings
from peerpost.clients.kit import plugin_files
from peerpost.clients.protocol import Check, Surroundings
from peerpost.core.errors import PeerpostError
from peerpost.host import files
from peerpost.host.programs import is_at_least, version_of

TESTED_VERSION = "0.177.3"
_OLDEST_VERSION = "0.177.0"
_TEMPLATES = {
    "plugin.json": (".codex-plugin", "plugin.json"),
    "mcp.json": (".mcp.json",),
    "hooks.json": ("hooks", "hooks.json"),
}
_QUESTION = (
    "Codex runs a plugin's hooks only once you trust them. peerpost's run outside the sandbox, see "
    "each prompt and tool call, and add mail to the conversation.\nTrust them in {path}?"
)
_HOW_TO_TRUST = (
    "Trust them when Codex next asks at its start, or run `peerpost install codex --trust-hooks`."
)


class Installer:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._source = roots.plugin_source(surroundings)
        self._advice: list[str] = []

    def is_present(self) -> bool:
        on_path = shutil.which("codex", path=self._surroundings.environment.get("PATH", ""))
        return bool(on_path) or any(map(os.path.isdir, self._roots()))

    def install(
        self, command: list[str], *, dry_run: bool, confirm: Callable[[str], bool]
    ) -> list[str]:
        # Every file is read before any is written, so a damaged one leaves all as it was.
        edits = [(each, each.add(self._source)) for each in map(Settings, self._roots())]
        changes = plugin_files.write(self._source, self._marketplace(command), dry_run=dry_run)
        for settings, is_changed in edits:
            cache = roots.plugin_cache(settings.root)
            copied = plugin_files.write(cache, self._copy(settings.root, command), dry_run=dry_run)
            if is_changed and not dry_run:
                settings.save()
            changes += copied + [f"enable the plugin in {settings.path}"] * is_changed
            if not dry_run:
                changes += self._trust(settings, confirm)
            elif copied or not settings.trust_entries():
                # Asking Codex would write to its folder.
                changes += self._consent(settings, confirm)
        return changes

    def _consent(self, settings: Settings, confirm: Callable[[str], bool]) -> list[str]:
        if confirm(_QUESTION.format(path=settings.path)):
            return [f"trust peerpost's hooks in {settings.path}"]
        self._advice.append(
            f"peerpost's hooks await your trust in {settings.root}. {_HOW_TO_TRUST} Until then a "
            "woken session must fetch its mail itself, and gets no brief."
        )
        return []

    def _trust(self, settings: Settings, confirm: Callable[[str], bool]) -> list[str]:
        try:
            hooks = trust.untrusted(self._surroundings, settings.root)
            if changes := self._consent(settings, confirm) if hooks else []:
                trust.record(self._surroundings, settings.root, hooks)
        except OSError as error:
            self._advice.append(
                f"The trust in peerpost's hooks was left as it is in {settings.root}: "
                f"{files.cause(error)}. Review them in Codex, under /hooks."
            )
            return []
        return changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        changes = []
        for settings in [*map(Settings, self._roots())]:
            if settings.remove():
                changes.append(f"remove the plugin from {settings.path}")
                if not dry_run:
                    settings.save()
            changes += plugin_files.remove(roots.plugin_cache(settings.root), dry_run=dry_run)
        return changes + plugin_files.remove(self._source, dry_run=dry_run)

    def advice(self) -> list[str]:
        return self._advice

    def checks(self, command: list[str]) -> list[Check]:
        found = [check for root in self._roots() for check in self._check(root, command)]
        return found + list(self._check_version())

    def _check(self, root: str, command: list[str]) -> Iterator[Check]:
        install = "Run `peerpost install`."
        try:
            settings = Settings(root)
            is_enabled = not settings.add(self._source)
        except PeerpostError as error:
            yield Check("plugin", False, error.message, "Then run `peerpost install`.")
            return
        if not is_enabled:
            yield Check("plugin", False, f"{settings.path} does not enable peerpost", install)
        elif plugin_files.outdated(self._marketplace(command) | self._copy(root, command)):
            cache = roots.plugin_cache(root)
            message = f"{cache} is missing, or was written by another peerpost"
            yield Check("plugin", False, message, install)
        else:
            yield Check("plugin", True, f"{settings.path} enables it, and it is current")
            yield self._check_trust(settings)

    def _check_trust(self, settings: Settings) -> Check:
        try:
            is_trusted = not trust.untrusted(self._surroundings, settings.root)
        except FileNotFoundError:
            is_trusted = bool(settings.trust_entries())  # with no `codex` to ask, all that is known
        except OSError as error:
            message = f"peerpost's hooks may not run in {settings.root}: {files.cause(error)}"
            return Check("hooks", False, message, "Mend that, and review them under /hooks.")
        state = "trusted" if is_trusted else "not trusted"
        message = f"peerpost's hooks are {state} in {settings.path}"
        return Check("hooks", is_trusted, message, _HOW_TO_TRUST)

    def _check_version(self) -> Iterator[Check]:
        root = roots.default(self._surroundings)
        if version := version_of("codex", program.environment(self._surroundings, root)):
            yield Check(
                "version",
                is_at_least(version, _OLDEST_VERSION),
                f"Codex {version}; peerpost is tested with {TESTED_VERSION}",
                f"Upgrade Codex to {_OLDEST_VERSION} or later: an older one may give no wake "
                "and no proof.",
            )

    def _roots(self) -> list[str]:
        """Other tools have folders named .codex*, so a sibling must show the client's files."""
        default = roots.default(self._surroundings)
        others = [
            root
            for root in roots.find(self._surroundings)
            if root != default
            and (roots.database(root, "state") or os.path.isdir(roots.plugin_cache(root)))
        ]
        return [default, *others]

    def _marketplace(self, command: list[str]) -> dict[str, bytes]:
        index = os.path.join(self._source, ".agents", "plugins", "marketplace.json")
        plugin = _plugin(os.path.join(self._source, "peerpost"), command)
        return {index: _render("marketplace.json", command), **plugin}

    def _copy(self, root: str, command: list[str]) -> dict[str, bytes]:
        return _plugin(os.path.join(roots.plugin_cache(root), "peerpost", "local"), command)


def _plugin(folder: str, command: list[str]) -> dict[str, bytes]:
    """Trust covers every byte of it, so it holds nothing that changes with peerpost's version."""
    return {os.path.join(folder, *at): _render(name, command) for name, at in _TEMPLATES.items()}


def _render(name: str, command: list[str]) -> bytes:
    return plugin_files.render(os.path.join(os.path.dirname(__file__), "plugin", name), command)
