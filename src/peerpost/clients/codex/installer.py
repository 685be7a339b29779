"""A marketplace with one plugin, copies of both in each config root, and tables in config.toml.

Machines may share that file, so its tables name no path, unless a policy asks for one.
"""

import os
from collections.abc import Iterator

from peerpost.clients.codex import plugin, policy, program, roots, trust
from peerpost.clients.kit import installer, plugin_files
from peerpost.clients.kit.installer import Confirm
from peerpost.clients.kit.plugin_files import RUN_INSTALL
from peerpost.clients.protocol import Check
from peerpost.core.errors import PeerpostError
from peerpost.host import files
from peerpost.host.settings_file import Entries, Keys
from peerpost.host.text_file import is_read_only
from peerpost.host.toml_file import TomlFile

_RISK = "an older one may give no wake and no proof"
_VERSIONS = installer.Versions("Codex", "codex", tested="0.177.3", oldest="0.177.0", risk=_RISK)
_PLUGIN = ("plugins", trust.PLUGIN)
_MARKETPLACE = ("marketplaces", "peerpost")
_ENABLING: Entries = {_MARKETPLACE: {}, _PLUGIN: {"enabled": True}}
_QUESTION = (
    "Codex runs a plugin's hooks only once you trust them. peerpost's run outside the sandbox, see "
    "each prompt and tool call, and add mail to the conversation.\nTrust them in {path}?"
)
_HOW_TO_TRUST = (
    "Trust them when Codex next asks at its start, or run `peerpost install codex --trust-hooks`."
)


class Installer(installer.InEachRoot):
    client = "codex"
    config_roots = roots.ROOTS

    @property
    def _source(self) -> str:
        return roots.plugin_source(self._surroundings)

    def _is_clients_own(self, root: str) -> bool:
        return bool(roots.database(root, "state")) or os.path.isdir(roots.plugin_cache(root))

    def _install(self, command: list[str], confirm: Confirm) -> None:
        server = plugin.server(command, self._surroundings.home)
        self._write_files("the plugin", self._source, plugin.marketplace(self._source, server))
        for root in self._remember_roots(self._roots()):
            with self._attempt():
                self._install_in(root, server, confirm)

    def _install_in(self, root: str, server: list[str], confirm: Confirm) -> None:
        config, cache = _config(root), roots.plugin_cache(root)
        again = os.path.isdir(cache) or not installer.lacking(config, _ENABLING)
        trial = _config(root)  # so that a refusal comes before anything is written
        for keys, table in installer.lacking(trial, _ENABLING).items():
            trial.put(keys, table)
        self._write_files("its listing", _listing(root), plugin.marketplace(_listing(root), server))
        is_new = self._write_files("the plugin", cache, _cached(root, server))
        # A dry run does not ask Codex, which would write to its folder.
        status, entries = (None, _ENABLING) if self._dry_run else self._ask(root)
        if status:
            self._report_blocks(policy.blocks(status, config, self._source, server))
        if again and entries is _ENABLING and _has_needless_path(config, status):
            self._drop_entries("remove a machine's own path", config, [_MARKETPLACE])
        deeds = ["enable the plugin"] if installer.lacking(config, entries) else []
        untrusted = trust.entries_for(status.hooks if status else [])
        may_need_trust = self._dry_run and (is_new or not _trust_keys(config))
        if (untrusted or may_need_trust) and self._consent(config, confirm):
            entries, deeds = {**entries, **untrusted}, [*deeds, "trust peerpost's hooks"]
        if deeds:
            self._add_entries(" and ".join(deeds), config, entries, again=again)

    def _ask(self, root: str) -> tuple[trust.PluginStatus | None, Entries]:
        """Ask Codex for the plugin's status, and find the entries that it needs to load it."""
        with_path = {**_ENABLING, _MARKETPLACE: {"source_type": "local", "source": self._source}}
        try:
            status = trust.status(self._surroundings, root, _ENABLING)
            if status.requirements and not status.server:
                second = trust.status(self._surroundings, root, with_path)
                return (second, with_path) if second.server else (status, _ENABLING)
        except OSError as error:
            self._advice.append(
                f"The trust in peerpost's hooks was left as it is in {root}: "
                f"{files.cause(error)}. Review them in Codex, under /hooks."
            )
            return None, _ENABLING
        return status, _ENABLING

    def _consent(self, config: TomlFile, confirm: Confirm) -> bool:
        if confirm(_QUESTION.format(path=config.path)):
            return True
        self._advice.append(
            f"peerpost's hooks await your trust in {config.path}. {_HOW_TO_TRUST} Until then a "
            "woken session must fetch its mail itself, and gets no brief."
        )
        return False

    def _uninstall(self) -> None:
        for root in self._with_remembered(self._roots()):
            with self._attempt(holder=_config_path(root)):
                config = _config(root)
                ours = [*_trust_keys(config), _MARKETPLACE, _PLUGIN]
                self._drop_entries("remove the plugin", config, ours)
            self._remove_plugin(roots.plugin_cache(root))
            self._remove_plugin(_listing(root))
        self._remove_plugin(self._source)

    def how_to_make_worker_ask(self, root: str | None) -> str | None:
        """The files cannot tell, since the daemon keeps the plugin that it read first."""
        cache = roots.plugin_cache(root or roots.default(self._surroundings))
        if plugin.WORKER_ASKS in self._surroundings.environment or not os.path.isdir(cache):
            return None
        restart = roots.command(self._surroundings, root, None, "app-server", "daemon", "restart")
        return f"`peerpost install`, then `{restart.line()}` when no Codex session is at work"

    def checks(self, command: list[str]) -> list[Check]:
        server = plugin.server(command, self._surroundings.home)
        found = [check for root in self._roots() for check in self._check(root, server)]
        environment = program.environment(self._surroundings, roots.default(self._surroundings))
        return [*found, *_VERSIONS.checks(environment)]

    def _check(self, root: str, server: list[str]) -> Iterator[Check]:
        try:
            config = _config(root)
        except PeerpostError as error:
            yield Check("plugin", False, error.message, "Then run `peerpost install`.")
            return
        if installer.lacking(config, _ENABLING):
            yield Check("plugin", False, f"{config.path} does not enable peerpost", RUN_INSTALL)
        elif plugin_files.outdated(
            plugin.marketplace(_listing(root), server) | _cached(root, server)
        ):
            message = f"the plugin in {root} is missing, or was written by another peerpost"
            yield Check("plugin", False, message, RUN_INSTALL)
        else:
            yield Check("plugin", True, f"{config.path} enables it, and it is current")
            yield from self._check_hooks(root, config, server)

    def _check_hooks(self, root: str, config: TomlFile, server: list[str]) -> list[Check]:
        try:
            status = trust.status(self._surroundings, root, {})
        except FileNotFoundError:
            is_trusted = bool(_trust_keys(config))  # with no `codex` to ask, all that is known
        except OSError as error:
            message = f"peerpost's hooks may not run in {root}: {files.cause(error)}"
            return [Check("hooks", False, message, "Mend that, and review them under /hooks.")]
        else:
            if blocks := [*policy.blocks(status, config, self._source, server)]:
                return blocks
            is_trusted = not trust.entries_for(status.hooks)
        message = f"peerpost's hooks are {'' if is_trusted else 'not '}trusted in {config.path}"
        return [Check("hooks", is_trusted, message, _HOW_TO_TRUST)]


def _cached(root: str, server: list[str]) -> dict[str, bytes]:
    return plugin.files(os.path.join(roots.plugin_cache(root), "peerpost", "local"), server)


def _listing(root: str) -> str:
    """Where Codex looks for a marketplace whose table names no source."""
    return os.path.join(root, ".tmp", "marketplaces", "peerpost")


def _has_needless_path(config: TomlFile, status: trust.PluginStatus | None) -> bool:
    """Whether the marketplace's entry has a path that leads nowhere, or that no policy needs."""
    path = config.get((*_MARKETPLACE, "source"))
    if not isinstance(path, str) or is_read_only(config.path):
        return False
    return not os.path.isdir(path) or bool(status and not status.requirements)


def _config_path(root: str) -> str:
    return os.path.join(root, "config.toml")


def _config(root: str) -> TomlFile:
    return TomlFile(_config_path(root))


def _trust_keys(config: TomlFile) -> list[Keys]:
    state = config.get(("hooks", "state"))
    keys = state if isinstance(state, dict) else {}
    return [("hooks", "state", key) for key in keys if key.startswith(f"{trust.PLUGIN}:")]
