"""What could start or name a session: which records there are, and their names in the database."""

import json
from collections.abc import Mapping

from peerpost.clients import protocol
from peerpost.clients.goose import places
from peerpost.clients.kit import stamps
from peerpost.clients.kit.database import snapshot
from peerpost.clients.protocol import WHOLE, Stamps
from peerpost.host import files

_NAMES = """
    SELECT id, CAST(name AS BLOB) FROM sessions
    WHERE id IN (SELECT value FROM json_each(?)) AND user_set_name
"""


class Sources(protocol.Sources):
    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """A source is a root and the name of a record's file. They have one stamp together."""
        names = sorted(
            n for n in files.names(places.records(self.surroundings)) if n.endswith(".json")
        )
        own_id = self.surroundings.environment.get(places.SESSION_VARIABLE)
        if own_id and own_id not in map(places.own_id_in, names):
            return {WHOLE: None}  # this command may run in a session that has no plugin
        by_root: dict[str, list[str]] = {}
        for root, name in map(places.parts_of, known):
            by_root.setdefault(root, []).append(name)
        given = [_names(places.database(root), tuple(by_root[root])) for root in by_root]
        return {WHOLE: stamps.combined([stamps.of_value("/".join(names)), *given])}


@stamps.kept_while(stamps.of_database)
def _names(database: str, records: tuple[str, ...]) -> int:
    ids = json.dumps([*map(places.own_id_in, records)])
    with snapshot(database) as connection:
        return stamps.of_value(connection.execute(_NAMES, (ids,)).fetchall())
