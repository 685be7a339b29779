"""Where Goose records the size of a request."""

from peerpost.clients import protocol
from peerpost.clients.goose import database, places


class Usage(protocol.Usage):
    def context_tokens(self, transcript: str) -> int | None:
        root, session_id = places.parts_of(transcript)
        session = database.by_ids(root, (session_id,))[session_id]
        return session.input_tokens if session else None
