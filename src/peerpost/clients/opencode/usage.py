"""Where OpenCode records the size of a request."""

from peerpost.clients import protocol
from peerpost.clients.kit import rows, stamps
from peerpost.clients.opencode import database

_LATEST = """
    SELECT CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 20
"""


class Usage(protocol.Usage):
    def context_tokens(self, transcript: str) -> int | None:
        path, _, own_id = transcript.rpartition("#")
        return _last_size(path, own_id)


@stamps.kept_while(stamps.of_database)
def _last_size(path: str, own_id: str) -> int | None:
    with database.opened(path) as db:
        for (data,) in db.execute(_LATEST, (own_id,)):
            tokens = rows.part(info := rows.parse(data), "tokens")
            cache = rows.part(tokens, "cache")
            counts = [rows.number(tokens, "input"), *(rows.number(cache, k) for k in cache)]
            if size := sum(filter(None, counts)):  # a failed request is recorded with zero
                return None if info.get("summary") else size  # a summary ends that context
    return None
