"""Why Codex does not run some part of peerpost's plugin, and who can change that."""

import json
from collections.abc import Iterator

from peerpost.clients.codex.trust import PLUGIN, PluginStatus
from peerpost.clients.kit import rows
from peerpost.clients.protocol import Check
from peerpost.host.toml_file import TomlFile

_REQUIREMENTS = "Codex's managed requirements (requirements.toml)"
_WITHOUT_SERVER = (
    "Sessions are still listed, but mail for them waits, and they have no peerpost tools."
)
_WITHOUT_HOOKS = (
    "The tools and waking still work, but a woken session must fetch its mail itself, and gets no "
    "brief."
)


def blocks(status: PluginStatus, file: TomlFile, source: str, server: list[str]) -> Iterator[Check]:
    """Find what turns off part of the plugin in the folder `source`, which runs `server`."""
    config, is_off = file.path, file.get(("features", "plugins")) is False
    features = rows.part(status.requirements, "featureRequirements")
    if features.get("plugins") is False:
        yield _managed("features.plugins", "plugin", _WITHOUT_SERVER, "set it to true")
    elif status.requirements and not (status.server or status.hooks or is_off):
        rule = f'source = "local" and path = {_string(source)}'
        cure = f"add [marketplaces.allowed_sources.peerpost] with {rule}"
        yield _managed("marketplaces.restrict_to_allowed_sources", "plugin", _WITHOUT_SERVER, cure)
    elif status.server.get("enabled") is False:
        yield _server_block(status, config, server)
    elif status.requirements.get("allowManagedHooksOnly"):
        yield _managed("allow_managed_hooks_only", "hooks", _WITHOUT_HOOKS, "remove that key")
    elif features.get("hooks") is False:
        yield _managed("features.hooks", "hooks", _WITHOUT_HOOKS, "set it to true")
    elif not status.hooks:
        message = (
            "Codex lists none of peerpost's hooks: its features `hooks` and `plugins` must be on"
        )
        yield Check(
            "hooks", False, message, f"Turn them on in {config}, then run `peerpost install`."
        )
    elif any(hook.get("enabled") is False for hook in status.hooks):
        message = f"One of peerpost's hooks is switched off in {config}"
        yield Check("hooks", False, message, "Switch it on in Codex, under /hooks.")


def _server_block(status: PluginStatus, config: str, server: list[str]) -> Check:
    if not (reason := rows.text(status.server, "disabled_reason")):
        message = f"peerpost's MCP server is switched off in {config}"
        return Check("plugin", False, message, "Remove its `enabled = false` there.")
    arguments = ", ".join(f'{{match = "exact", value = {_string(word)}}}' for word in server[1:])
    identity = f"identity.command = {{executable = {_string(server[0])}, args = [{arguments}]}}"
    cure = (
        f"add `{identity}` under [mcp_servers.peerpost] if that list is empty, and under "
        f'[plugins."{PLUGIN}".mcp_servers.peerpost] if plugins\' servers are listed'
    )
    return _managed("The list of allowed MCP servers", "MCP server", _WITHOUT_SERVER, cure, reason)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _managed(setting: str, part: str, works: str, cure: str, place: str = _REQUIREMENTS) -> Check:
    remedy = f"{works} Ask an administrator to {cure}. Then run `peerpost install`."
    return Check("policy", False, f"{setting} in {place} turns off peerpost's {part}", remedy)
