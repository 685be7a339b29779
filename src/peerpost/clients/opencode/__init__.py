"""OpenCode: its terminal window, `opencode run`, and its servers.

One process can serve many sessions, and all lie in one database. plugin.js runs in that process and
gives each open session a courier. window.js tells it which one is on screen.
"""

from peerpost.clients.kit.plugin_records import PluginRecords
from peerpost.clients.protocol import TOOL_RESULT, Depth, Surroundings, Traits
from peerpost.core.envelope import utf8_size

RECORDS = PluginRecords("opencode")  # one for each running process
SESSION_VARIABLE = "PEERPOST_OPENCODE_SESSION"  # the plugin sets it, since OpenCode has none
ASK_VARIABLE = "PEERPOST_OPENCODE_ASK"  # the tools for which the plugin makes a worker ask
CONFIG_VARIABLES = (
    "XDG_CONFIG_HOME",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_PERMISSION",
)


def is_in_bare_session(surroundings: Surroundings) -> bool:
    """Whether an OpenCode without the plugin runs this command, and so must be looked for."""
    environment = surroundings.environment
    return TRAITS.session_variable in environment and SESSION_VARIABLE not in environment


def _may_have_sessions(surroundings: Surroundings, depth: Depth) -> bool:
    return is_in_bare_session(surroundings) or RECORDS.may_have_sessions(surroundings, depth)


TRAITS = Traits(
    session_variable="OPENCODE_PID",
    longest_wait_s=float("inf"),
    resumes_by_itself=True,
    may_have_sessions=_may_have_sessions,
    # It cuts a result at 2,000 lines, however short they are.
    tool_result=TOOL_RESULT._replace(size=lambda text: utf8_size(text) + 16 * text.count("\n")),
    has_transcript_files=False,
    passed_on=("OPENCODE", "AGENT=1", SESSION_VARIABLE, ASK_VARIABLE),
    needed_variables=(*CONFIG_VARIABLES, "XDG_DATA_HOME", "OPENCODE_DB"),
    account_variables=(
        *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
        *("OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT"),
    ),
)
