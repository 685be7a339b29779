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
)
