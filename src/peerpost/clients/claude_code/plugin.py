"""The files of the plugin, in a marketplace folder that holds nothing else."""

from peerpost.clients.claude_code.hooks import EDIT_TOOLS, TOOLS
from peerpost.clients.claude_code.launch import SERVER
from peerpost.clients.kit import plugin_files
from peerpost.clients.kit.rows import Row

_TIMEOUT_S = 15
_MARKETPLACE = {
    "name": "peerpost",
    "owner": {"name": "peerpost"},
    "plugins": [{"name": "peerpost", "source": "./peerpost"}],
}
_REWAKE = {
    "asyncRewake": True,
    "rewakeMessage": "Mail from a peer session:",
    "rewakeSummary": "peerpost: mail",
}
_COMMAND_EVENTS = ("SessionStart", "CwdChanged", "FileChanged", "SessionEnd")
_COMMON_FIELDS = ("hook_event_name", "session_id", "agent_id", "transcript_path", "permission_mode")
# The events that call the courier, which starts no process, each with its own fields.
_COURIER_EVENTS = {
    "UserPromptSubmit": ["prompt"],
    "PreToolUse": ["tool_name", "tool_input"],
    "PostToolBatch": ["tool_calls"],
    "Stop": [],
    "StopFailure": [],
}
_WATCHED_TOOLS = (
    *("Bash", "PowerShell", *EDIT_TOOLS, "SendMessage", "ListAgents", f"{TOOLS}__.*"),
    "mcp__ccd_session_mgmt__(send_message|list_sessions)",
)


def server(command: list[str]) -> list[str]:
    return [*command, "mcp", "--client", "claude-code"]


def files(folder: str, command: list[str], *, has_server: bool) -> dict[str, bytes]:
    """Make the files. With no server, the hooks that call it are left out, as each would fail."""
    run = plugin_files.run_entry([*command, "hook", "claude-code"]) | {"timeout": _TIMEOUT_S}
    hooks: Row = {event: {"type": "command", **run} for event in _COMMAND_EVENTS}
    hooks["FileChanged"] |= _REWAKE
    for event, fields in _COURIER_EVENTS.items() if has_server else ():
        hooks[event] = plugin_files.tool_hook(SERVER, _TIMEOUT_S, [*_COMMON_FIELDS, *fields])
        hooks[event]["input"]["hook_event_name"] = event
    watched = f"^({'|'.join(_WATCHED_TOOLS)})$"
    contents = {
        ".claude-plugin/marketplace.json": plugin_files.encoded(_MARKETPLACE),
        "mcp-config.json": plugin_files.mcp_file(SERVER, server(command)),
        "peerpost/.claude-plugin/plugin.json": plugin_files.MANIFEST,
        "peerpost/.mcp.json": plugin_files.mcp_file("peerpost", server(command)),
        "peerpost/hooks/hooks.json": plugin_files.hooks_file(hooks, watched),
    }
    return plugin_files.placed(folder, contents)
