"""Where Goose records the size of a request."""

from peerpost.clients import protocol
from peerpost.clients.goose import database


class Usage(protocol.Usage):
    def context_tokens(self, transcript: str) -> int | None:
        with database.conversation(transcript) as (db, own_id):
            found = db.query("SELECT input_tokens FROM sessions WHERE id = ?", own_id)
            return next((size for (size,) in found if isinstance(size, int)), None)
