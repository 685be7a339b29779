"""Every client's transcripts as they are now. A courier keeps this from search to search."""

from collections.abc import Mapping

from peerpost.clients.kit.walk import Walk
from peerpost.clients.passages import Source, Transcripts
from peerpost.runtime.context import Runtime
from peerpost.transcript_search.index import Ledger


class Shelf:
    """One client's. Here, and from here on, a source's session is its whole conversation."""

    def __init__(
        self,
        library: Transcripts,
        places: list[str],
        known: Mapping[str, str],
        ids: Mapping[str, str],
    ) -> None:
        """`ids` gives the first id of the conversation for each later one."""
        self.places, self.known, self.ids, self.walk = places, known, ids, Walk()
        self.sources: dict[str, Source] = {
            _index_key(each.key): each._replace(session_id=self.conversation(each.session_id))
            for each in library.sources(places, known, self.walk)
            if each
        }
        self.session_ids = {source.session_id for source in self.sources.values()}

    def conversation(self, session_id: str) -> str:
        return self.ids.get(session_id, session_id)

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
        self.folders: dict[str, list[str]] = {}  # the store's, for each conversation that it knows
        self.surveyed: set[Source] = set()  # those whose folder a survey has failed to find
        self._known: dict[str, dict[str, str]] = {}  # by client: the session of each transcript
        self._first_ids: dict[str, str] = {}
        self._outline: object = None
        self._shelves: dict[str, Shelf] = {}

    def read_sessions(self, runtime: Runtime) -> None:
        outline = runtime.store.sessions.outline()
        if outline == self._outline:
            return
        self.folders, self._known, self._first_ids, self.surveyed = {}, {}, {}, set()
        for session_id, client, folder, transcript in runtime.store.sessions.places():
            if (first_id := runtime.session(session_id).id) != session_id:
                self._first_ids[session_id] = first_id
            self.folders.setdefault(first_id, []).extend([folder] if folder else [])
            if transcript:
                self._known.setdefault(client, {})[transcript] = session_id
        self._outline = outline

    def of(self, client: str, library: Transcripts) -> Shelf:
        basis = library.folders(), self._known.setdefault(client, {}), self._first_ids
        shelf = self._shelves.pop(client, None)
        if not (shelf and (shelf.places, shelf.known, shelf.ids) == basis and shelf.refresh()):
            shelf = Shelf(library, *basis)
        shelf.known = basis[1]  # the same object is quicker to compare
        self._shelves[client] = shelf
        return shelf


def _index_key(path: str) -> str:
    return path if path.isascii() else ascii(path)
