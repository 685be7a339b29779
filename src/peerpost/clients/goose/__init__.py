"""Goose: `goose session`, `goose run` and `goose acp`.

Only its Stop hook puts text before the model, so mail arrives at the end of a turn. Nothing can
start one, unless the session runs under our host.
"""

from peerpost.clients.goose import places
from peerpost.clients.protocol import Traits

HANDSHAKE = "Handshake"

TRAITS = Traits(
    session_variable=places.SESSION_VARIABLE,
    longest_wait_s=280.0,  # it gives a call up after 300 s
    resumes_by_itself=False,
    may_have_sessions=places.may_have_sessions,
    # Goose ignores what a start hook prints, but starts one MCP server for each session.
    handshake_hook={"event": HANDSHAKE},
    tells_of_compaction=False,
    has_transcript_files=False,
    passed_on=("GOOSE_TERMINAL", "AGENT=goose"),
    account_variables=(
        *("GOOSE_PROVIDER", "GOOSE_MODEL", "OPENAI_API_KEY", "OPENAI_HOST", "ANTHROPIC_API_KEY"),
        *("ANTHROPIC_HOST", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "OLLAMA_HOST"),
    ),
    needed_variables=("GOOSE_PATH_ROOT", "GOOSE_MODE", "GOOSE_DISABLE_KEYRING"),
)
