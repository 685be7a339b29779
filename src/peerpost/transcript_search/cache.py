"""What a courier keeps from search to search, so as not to list every transcript anew."""

from collections.abc import Mapping

from peerpost.clients.passages import Source, Transcripts, Walk
from peerpost.runtime.context import Runtime
from peerpost.transcript_search.index import IndexedSources


class TranscriptList:
    """One client's transcripts, each under the first id of its conversation."""

    def __init__(
        self,
        transcripts: Transcripts,
        places: list[str],
        known: Mapping[str, str],
        ids: Mapping[str, str],
    ) -> None:
        """`ids` gives the first id of the conversation for each later one."""
        self.places, self.known, self.ids, self.walk = places, known, ids, Walk()
        self.sources: dict[str, Source] = {
            _index_key(each.key): each._replace(session_id=self.conversation(each.session_id))
            for each in transcripts.sources(places, known, self.walk)
            if each
        }
        self.session_ids = {source.session_id for source in self.sources.values()}

    def conversation(self, session_id: str) -> str:
        return self.ids.get(session_id, session_id)

    def refresh(self) -> bool:
        """Take in the files that have changed. False if the transcripts must be listed anew."""
        if (changed := self.walk.changed_files()) is None:
            return False
        for path in changed:
            earlier = self.sources[_index_key(path)]
            if not (source := self.walk.source(path, earlier.session_id, earlier.kind)):
                return False
            self.sources[_index_key(path)] = source
        return True


class SearchCache:
    """All of it is checked against the files, the store and the index before each use."""

    def __init__(self) -> None:
        self.indexed = IndexedSources()
        self.folders: dict[str, list[str]] = {}  # the store's, for each conversation that it knows
        self.surveyed: set[Source] = set()  # those whose folder a survey has failed to find
        self._known: dict[str, dict[str, str]] = {}  # by client: the session of each transcript
        self._first_ids: dict[str, str] = {}
        self._outline: object = None
        self._lists: dict[str, TranscriptList] = {}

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

    def of(self, client: str, transcripts: Transcripts) -> TranscriptList:
        basis = transcripts.folders(), self._known.setdefault(client, {}), self._first_ids
        listed = self._lists.pop(client, None)
        if not (listed and (listed.places, listed.known, listed.ids) == basis and listed.refresh()):
            listed = TranscriptList(transcripts, *basis)
        listed.known = basis[1]  # the same object is quicker to compare
        self._lists[client] = listed
        return listed


def _index_key(path: str) -> str:
    return path if path.isascii() else ascii(path)
