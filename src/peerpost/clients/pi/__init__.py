"""pi: the terminal, `-p`, and its JSON and RPC modes.

pi keeps no list of running sessions and has no hooks. extension.js supplies both, and starts the
courier.
"""

import os

from peerpost.clients.protocol import Depth, Surroundings, Traits
from peerpost.host import files


def records_folder(surroundings: Surroundings) -> str:
    """Where the extension keeps a record of each running session."""
    return os.path.join(surroundings.state_folder, "pi")


def _may_have_sessions(surroundings: Surroundings, depth: Depth) -> bool:
    if depth > Depth.LIVE or files.entries(records_folder(surroundings)):
        return True
    return bool(surroundings.memo("bare", "running"))


TRAITS = Traits(
    session_variable="PI_SESSION_ID",
    longest_wait_s=float("inf"),
    resumes_by_itself=True,
    shows_mail=True,
    may_have_sessions=_may_have_sessions,
    passed_on=(
        *("PI_SESSION_FILE", "PI_MODEL", "PI_PROVIDER", "PI_CODING_AGENT", "PI_REASONING_LEVEL"),
        *("PEERPOST_PI_SESSION", "AI_AGENT"),
    ),
    account_variables=(
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "OPENAI_API_KEY"),
        *("GEMINI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY"),
        *("XAI_API_KEY", "MISTRAL_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_BASE_URL"),
    ),
)
