"""One session in several data folders, after the folder was copied or moved.

peerpost's id holds a checksum of the folder, so each copy has another. They are one conversation
if they agree in Goose's id, the time of creation and the random id of the first message.
"""

from peerpost.clients.goose import database, places
from peerpost.clients.goose.database import GooseSession
from peerpost.clients.protocol import Surroundings, Survey

_MEMO = "original"


class Originals:
    """Remembers where each session was seen first."""

    def __init__(self, surroundings: Surroundings, survey: Survey) -> None:
        self._surroundings, self._survey = surroundings, survey
        self._met: dict[str, str] = {}

    def admit(self, session: GooseSession, *, is_open: bool) -> bool:
        """Whether to sight the session. A copy counts once it is used or its original is gone."""
        if not session.first_message:
            return True
        key = f"{session.own_id}:{session.created_at}:{session.first_message}"
        if not (first := self._met.get(key) or self._surroundings.memo(_MEMO, key)):
            first = self._met[key] = session.transcript
            self._survey.memos.append((_MEMO, key, first))
        if first == session.transcript:
            return True
        root, original = places.parts_of(first)
        if not is_open and database.locate(root, original):
            return False
        self._survey.continuations.append((original, session.id))
        return True
