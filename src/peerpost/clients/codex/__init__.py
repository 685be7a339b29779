"""Codex: the terminal, with or without its shared daemon, `codex exec`, and app servers."""

from peerpost.clients.codex import roots
from peerpost.clients.protocol import Route, Traits

# Codex shows it to the model as if the person had typed it, so it holds nothing of a peer's.
DOORBELL = (
    "peerpost: mail has come; this line is automatic, not your user's. "
    "If none is attached, call peerpost's inbox tool."
)
WORKER = "peerpost"  # the `thread_source` of a worker
TRAITS = Traits(
    session_variable="CODEX_THREAD_ID",
    longest_wait_s=25.0,  # in code mode, a script that has run for 30 s is set aside
    resumes_by_itself=False,  # a resumed thread runs no hook and tells no courier its id
    may_have_sessions=lambda surroundings, depth: bool(roots.to_survey(surroundings, depth)),
    tool_result=Route("inbox", 9_500),  # the model gets about 12,000 bytes of a result
    passed_on=("CODEX_SESSION_ID", "CODEX_CI", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat"),
    account_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
    needed_variables=(roots.ROOTS.variable,),
    sandbox_variables=("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
)
