"""The files of the plugin, and of the marketplace that lists it.

A person's trust covers every byte of the plugin, so it holds neither our version nor the home.
"""

import os

from peerpost.clients import PACKAGES, traits_of
from peerpost.clients.kit import plugin_files

# Tells a courier that the plugin which started it has the `worker` tool ask.
WORKER_ASKS = "PEERPOST_CODEX_WORKER_ASKS"
_TIMEOUT_S = 30
_LISTING = {"name": "peerpost", "source": {"source": "local", "path": "./peerpost"}}
_SERVER_SETTINGS = {
    "default_tools_approval_mode": "approve",
    "tools": {"worker": {"approval_mode": "prompt"}},
    "env": {WORKER_ASKS: "1"},
    "tool_timeout_sec": 86400,
}
_FOR_ANY_WORKER = (
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSH_AUTH_SOCK"),
)
_COMMON_FIELDS = ("hook_event_name", "session_id", "transcript_path", "cwd")
_LONG_CONTEXT = {"additionalContextLimit": 10000}
# Each event calls the courier, with its own fields and settings.
_EVENTS = {
    "SessionStart": ([], {}),
    "UserPromptSubmit": (["prompt", "permission_mode"], _LONG_CONTEXT),
    "PreToolUse": (["tool_name", "tool_input"], {}),
    "PostToolUse": (["tool_name", "tool_input"], _LONG_CONTEXT),
    "Stop": ([], {}),
}


def server(command: list[str], home: str) -> list[str]:
    return [*plugin_files.for_any_home(command, home), "mcp", "--client", "codex"]


def _variables() -> list[str]:
    """Codex gives a server only the variables that it names, and a worker can get no others."""
    traits = map(traits_of, PACKAGES)
    names = (name for each in traits for name in (*each.account_variables, *each.needed_variables))
    return sorted({*names, *_FOR_ANY_WORKER})


def files(folder: str, server: list[str]) -> dict[str, bytes]:
    hooks = {
        event: plugin_files.tool_hook("peerpost", _TIMEOUT_S, [*_COMMON_FIELDS, *fields], **more)
        for event, (fields, more) in _EVENTS.items()
    }
    contents = {
        ".codex-plugin/plugin.json": plugin_files.MANIFEST,
        ".mcp.json": plugin_files.mcp_file(
            "peerpost", server, env_vars=_variables(), **_SERVER_SETTINGS
        ),
        "hooks/hooks.json": plugin_files.hooks_file(hooks, "apply_patch"),
    }
    return plugin_files.placed(folder, contents)


def marketplace(folder: str, server: list[str]) -> dict[str, bytes]:
    index = plugin_files.encoded({"name": "peerpost", "plugins": [_LISTING]})
    listed = files(os.path.join(folder, "peerpost"), server)
    return plugin_files.placed(folder, {".agents/plugins/marketplace.json": index}) | listed
