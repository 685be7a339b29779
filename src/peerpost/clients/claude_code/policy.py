"""An organization's managed settings, and the parts of peerpost's plugin that they turn off."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from peerpost.clients.claude_code import managed
from peerpost.clients.claude_code.hooks import ALLOWED_TOOLS, TOOLS
from peerpost.clients.claude_code.launch import SERVER
from peerpost.clients.claude_code.managed import Layer
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Check
from peerpost.host.changes import Basis

PLUGIN = "peerpost@peerpost"

_WITHOUT_TOOLS = (
    "Sessions are still listed, but have no peerpost tools and must use the `peerpost` command. "
    + (
        "Mail cannot wake them."
        if sys.platform == "win32"
        else "Mail still wakes those that ask for permission."
    )
)
_STILL_WORKS = {
    "plugin": _WITHOUT_TOOLS,
    "server": _WITHOUT_TOOLS,
    "hooks": "The tools and waking still work, but there are no briefs and no warnings, and quiet "
    "mail waits for the inbox tool.",
    "permission": "All of peerpost works, but each use of its tools asks you first.",
}


class Block(NamedTuple):
    part: str  # a key of _STILL_WORKS
    place: str
    setting: str
    cure: str
    is_managed: bool = True

    def as_check(self) -> Check:
        what = {"server": "MCP server", "permission": "permission for its tools"}
        message = f"{self.setting} in {self.place} turns off peerpost's "
        who = "Ask an administrator to" if self.is_managed else "To mend that,"
        remedy = f"{_STILL_WORKS[self.part]} {who} {self.cure}. Then run `peerpost install`."
        return Check("policy", False, message + what.get(self.part, self.part), remedy)


def blocks(root: str, user: Layer, marketplace: str, server: list[str]) -> list[Block]:
    """Find what turns off part of the plugin in the folder `marketplace`, which runs `server`."""
    policy = _Policy(managed.layers(root, Basis()))
    return [
        *_plugin_blocks(policy, marketplace),
        *_server_blocks(policy, user, server),
        *_hook_blocks(policy, user),
        *_permission_blocks(policy),
    ]


class _Policy:
    def __init__(self, ranks: list[list[Layer]]) -> None:
        self._ranks = ranks

    def setting(self, key: str) -> list[Layer]:
        """The layers of the strongest rank that has the key."""
        ranks = ([each for each in rank if key in each.settings] for rank in self._ranks)
        return next(filter(None, ranks), [])

    def place_if_on(self, key: str) -> str | None:
        return next((s.place for s in self.setting(key)[:1] if s.settings[key] is True), None)

    def choice(self) -> tuple[str, object]:
        """Where the plugin is forced on or off, and which."""
        layers = self.setting("enabledPlugins")
        choices = ((s.place, rows.part(s.settings, "enabledPlugins").get(PLUGIN)) for s in layers)
        return next((each for each in choices if each[1] is not None), ("", None))


def _entries(layers: list[Layer], key: str) -> list[tuple[str, Row]]:
    return [(each.place, entry) for each in layers for entry in rows.parts(each.settings, key)]


def _plugin_blocks(policy: _Policy, folder: str) -> Iterator[Block]:
    place, choice = policy.choice()
    if choice is False:
        yield Block("plugin", place, "enabledPlugins", f'set "{PLUGIN}" to true there')
    for key in ("strictKnownMarketplaces", "allowedMarketplaces"):
        layers = policy.setting(key)
        if layers and not any(_names(entry, folder) for _, entry in _entries(layers, key)):
            wanted = json.dumps({"source": "directory", "path": folder}, ensure_ascii=False)
            yield Block("plugin", layers[0].place, key, f"add {wanted} to that list")
    for place, entry in _entries(policy.setting(key := "blockedMarketplaces"), key):
        expanded = entry | {"path": os.path.normpath(os.path.expanduser(str(entry.get("path"))))}
        if _names(expanded, folder):
            yield Block("plugin", place, key, f"take {json.dumps(entry)} off that list")


def _names(entry: Row, folder: str) -> bool:
    if entry.get("source") == "pathPattern":
        with suppress(re.error):
            return bool(re.search(str(entry.get("pathPattern")), folder))
    return entry.get("source") == "directory" and entry.get("path") == folder


def _server_blocks(policy: _Policy, user: Layer, server: list[str]) -> Iterator[Block]:
    exclusive = os.path.join(managed.FOLDER, "managed-mcp.json")
    if os.path.exists(exclusive):
        if SERVER not in rows.part(managed.read(exclusive).settings, "mcpServers"):
            wanted = {SERVER: {"command": server[0], "args": server[1:]}}
            cure = f"add {json.dumps(wanted, ensure_ascii=False)} to its mcpServers"
            yield Block("server", exclusive, "The exclusive list of MCP servers", cure)
        return
    key = "allowedMcpServers"
    own = [] if policy.place_if_on("allowManagedMcpServersOnly") else [user]
    layers = [*policy.setting(key), *(each for each in own if key in each.settings)]
    # A plugin's server cannot be allowed by its name.
    if layers and all(entry.get("serverCommand") != server for _, entry in _entries(layers, key)):
        cure = f"add {json.dumps({'serverCommand': server}, ensure_ascii=False)} to that list"
        yield Block("server", layers[0].place, key, cure, layers[0] is not user)
    for place, entry in _entries([*policy.setting(key := "deniedMcpServers"), user], key):
        if entry.get("serverName") == SERVER or entry.get("serverCommand") == server:
            cure = f"take {json.dumps(entry)} off that list"
            yield Block("server", place, key, cure, place != user.place)


def _hook_blocks(policy: _Policy, user: Layer) -> Iterator[Block]:
    if place := policy.place_if_on("disableAllHooks"):
        yield Block("hooks", place, "disableAllHooks", "remove that key")
    elif policy.choice()[1] is True:
        return  # the hooks of a plugin that the organization enables count as managed
    elif place := policy.place_if_on("allowManagedHooksOnly"):
        cure = f'add "{PLUGIN}": true to enabledPlugins there'
        yield Block("hooks", place, "allowManagedHooksOnly", cure)
    elif user.settings.get("disableAllHooks"):
        yield Block("hooks", user.place, "disableAllHooks", "remove that key", is_managed=False)


def _permission_blocks(policy: _Policy) -> Iterator[Block]:
    def allows(rules: Any) -> bool:
        return isinstance(rules, list) and (
            TOOLS in rules or f"{TOOLS}__*" in rules or all(t in rules for t in ALLOWED_TOOLS)
        )

    place = policy.place_if_on(key := "allowManagedPermissionRulesOnly")
    rules = (rows.part(each.settings, "permissions") for each in policy.setting("permissions"))
    if place and not any(allows(each.get("allow")) for each in rules):
        yield Block(
            "permission",
            place,
            key,
            f"add {json.dumps(ALLOWED_TOOLS)[1:-1]} to permissions.allow there",
        )
