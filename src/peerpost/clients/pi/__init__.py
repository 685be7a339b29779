"""pi: the terminal, `-p`, and its JSON and RPC modes.

pi keeps no list of running sessions and has no hooks. extension.js supplies both, and starts the
courier.
"""

from peerpost.clients.kit.plugin_records import PluginRecords
from peerpost.clients.protocol import Traits

RECORDS = PluginRecords("pi")  # one for each running session
TRAITS = Traits(
    session_variable="PI_SESSION_ID",
    longest_wait_s=float("inf"),
    resumes_by_itself=True,
    shows_mail=True,
    may_have_sessions=RECORDS.may_have_sessions,
    passed_on=(
        *("PI_SESSION_FILE", "PI_MODEL", "PI_PROVIDER", "PI_CODING_AGENT", "PI_REASONING_LEVEL"),
        *("PEERPOST_PI_SESSION", "AI_AGENT"),
    ),
    needed_variables=(
        *("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
        *("PI_OFFLINE", "PI_SKIP_VERSION_CHECK", "PI_TELEMETRY"),
    ),
    account_variables=(
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "OPENAI_API_KEY"),
        *("GEMINI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY"),
        *("XAI_API_KEY", "MISTRAL_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_BASE_URL"),
    ),
)
