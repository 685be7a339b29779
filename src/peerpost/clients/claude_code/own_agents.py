"""The subagents and teammates of a session, whom only the client's own tool can reach."""

import os
from glob import escape, glob

from peerpost.clients.kit import rows
from peerpost.host import files


def names(transcript: str) -> set[str | None]:
    """List the names of the subagents and teammates of the session with this transcript."""
    session_id = os.path.basename(transcript).removesuffix(".jsonl")
    root = os.path.dirname(os.path.dirname(os.path.dirname(transcript)))
    subagents = os.path.join(escape(transcript.removesuffix(".jsonl")), "subagents", "*.meta.json")
    agents = [rows.from_file(path) for path in glob(subagents)]
    for team in map(rows.from_file, glob(os.path.join(escape(root), "teams", "*", "config.json"))):
        is_lead = team.get("leadSessionId") == session_id
        if is_lead or _is_teammate(transcript, rows.text(team, "name")):
            agents += rows.parts(team, "members")
    return {"main", *(rows.text(agent, "name") for agent in agents)}


def _is_teammate(transcript: str, team: str | None) -> bool:
    try:
        lines = files.lines_backwards(transcript, 256 * 1024)
        return any(
            rows.parse(line).get("teamName") == team for line in lines if b"teamName" in line
        )
    except OSError:
        return False
