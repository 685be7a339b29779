"""What has happened to all mail, as a list of events."""

from peerpost.core.records import LogEntry
from peerpost.runtime.context import Runtime


def entries(
    runtime: Runtime, session_id: str | None, limit: int, after: int | None = None
) -> list[LogEntry]:
    """The last events, or the first ones after a given one; oldest first."""
    if after is None:
        rows = runtime.store.mail.log(session_id, limit)[::-1]
    else:
        rows = runtime.store.mail.log_after(session_id, limit, after)
    found = [LogEntry(*row) for row in rows]
    address = {id_: runtime.address(id_) for id_ in {i for e in found for i in (e.sender, e.to)}}
    return [each._replace(sender=address[each.sender], to=address[each.to]) for each in found]
