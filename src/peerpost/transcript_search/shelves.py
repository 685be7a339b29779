"""Every client's transcripts as they are now. A courier keeps this from search to search."""

from collections.abc import Mapping

from peerpost.clients.kit.walk import Walk
from peerpost.clients.passages import Library, Source
from peerpost.runtime.context import Office
from peerpost.transcript_search.index import Ledger


class Shelf:
    """One client's."""

    def __init__(self, library: Library, places: list[str], known: Mapping[str, str]) -> None:
        self.places, self.known, self.walk = places, known, Walk()
        found = library.sources(places, known, self.walk)
        self.sources: dict[str, Source] = {_index_key(each.key): each for each in found if each}
        self.session_ids = {source.session_id for source in self.sources.values()}

    def refresh(self) -> bool:
        """False if the transcripts must be listed anew."""
        if (changed := self.walk.changed_files()) is None:
            return False
        for path in changed:
            earlier = self.sources[_index_key(path)]
            if not (source := self.walk.source(path, earlier.session_id, earlier.kind)):
                return False
            self.sources[_index_key(path)] = source
        return True


class Shelves:
    """All of it is checked against the files, the store and the index before each use."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.folders: dict[str, str | None] = {}  # of each session that the store knows
        self._known: dict[str, dict[str, str]] = {}  # by client: the session of each transcript
        self._outline: object = None
        self._shelves: dict[str, Shelf] = {}

    def read_sessions(self, office: Office) -> None:
        outline = office.store.value("transcript_outline")
        if outline == self._outline:
            return
        rows = office.store.tuples("session_places")
        self.folders, self._known = {id_: folder for id_, _, folder, _ in rows}, {}
        for session_id, client, _, transcript in rows:
            if transcript:
                self._known.setdefault(client, {})[transcript] = session_id
        self._outline = outline

    def of(self, client: str, library: Library) -> Shelf:
        known = self._known.setdefault(client, {})
        places, shelf = library.folders(), self._shelves.pop(client, None)
        if not (shelf and shelf.places == places and shelf.known is known and shelf.refresh()):
            shelf = Shelf(library, places, known)
        self._shelves[client] = shelf
        return shelf


def _index_key(path: str) -> str:
    return path if path.isascii() else ascii(path)
