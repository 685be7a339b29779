"""Claude Code: the terminal, `-p`, the desktop app and VS Code."""

from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.protocol import Traits

ROOTS = ConfigRoots("claude", "CLAUDE_CONFIG_DIR", (".claude",))
TRAITS = Traits(
    session_variable="CLAUDE_CODE_SESSION_ID",
    longest_wait_s=110.0,  # after 120 s it moves the call to the background, and escapes its result
    resumes_by_itself=True,
    # Without it the tools are deferred behind a search, which costs a woken session a round trip.
    tool_meta={"anthropic/alwaysLoad": True},
    alias_prefix="local_",
    passed_on=(
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_JOB_DIR", "CLAUDE_PROJECT_DIR"),
        *("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_ENV_FILE", "AI_AGENT"),
        *("CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_ENTRYPOINT"),
        *("CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_EXECPATH"),
        *("CLAUDE_CODE_SKIP_PROMPT_HISTORY", "CLAUDE_CODE_SSE_PORT", "GIT_EDITOR=true"),
    ),
    account_variables=(
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
        *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
        "CLAUDE_CODE_USE_FOUNDRY",
    ),
    needed_variables=(
        *(ROOTS.variable, "ANTHROPIC_MODEL", "AWS_PROFILE", "AWS_REGION", "CLOUD_ML_REGION"),
        *("ANTHROPIC_VERTEX_PROJECT_ID", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
        *("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "NODE_EXTRA_CA_CERTS"),
    ),
    sandbox_variables=("SANDBOX_RUNTIME",),
)
