"""Which transcripts the index may hold, and which of them one search covers."""

import os
from collections.abc import Callable, Iterable

from peerpost.clients import PACKAGES, passages
from peerpost.clients.passages import Library, Source
from peerpost.clients.protocol import Depth
from peerpost.core.errors import PeerpostError
from peerpost.core.hits import Query
from peerpost.core.records import Problem
from peerpost.host import files
from peerpost.runtime.context import Office
from peerpost.sessions import fences, presence, resolving, roster
from peerpost.sessions.callers import Caller
from peerpost.transcript_search.shelves import Shelf, Shelves


class Scope:
    def __init__(self, office: Office, caller: Caller, query: Query, shelves: Shelves) -> None:
        self._office, self._caller, self._query = office, caller, query
        self._settings, self._shelves = office.settings, shelves
        self.problems: list[Problem] = [*office.settings_faults]
        self.indexable: dict[str, Library] = {}  # by their keys in the index
        self.wanted: dict[str, Source] = {}
        self.excluded: set[str] = set()  # session ids
        self._only = self._named_session()
        if query.repo is not None:
            roster.within([], query.repo)  # refuses a path that does not exist
        shelves.read_sessions(office)
        listed = [found for client in PACKAGES if (found := self._list(client))]
        self._folders = self._folders_of([shelf for *_, shelf in listed])
        for client, library, shelf in listed:
            self._place(library, shelf, is_asked=query.client in (None, client))

    def _named_session(self) -> str | None:
        if self._query.session is None:
            return None
        row = resolving.resolve(self._office, self._query.session).row
        fences.check(self._office, self._caller, row)
        return row.id

    def _list(self, client: str) -> tuple[str, Library, Shelf] | None:
        problems = self.problems if self._query.client in (None, client) else []
        try:
            library = passages.library_of(client, self._office.surroundings(client))
            shelf = self._shelves.of(client, library)
        except PeerpostError:
            raise
        except Exception as error:  # one client's records must not hide the others' transcripts
            problems.append(Problem(client, f"its transcripts cannot be listed: {error!r}"))
            return None
        problems += shelf.walk.problems
        return client, library, shelf

    def _folders_of(self, listed: list[Shelf]) -> dict[str, str | None]:
        """Surveying every stopped session is slow, so it is done only when one is new."""
        folders, settings = self._shelves.folders, self._settings
        folders_decide = settings.search_exclude or settings.isolated_repos or self._query.repo
        is_known = folders.get if folders_decide else folders.__contains__
        if not all(all(map(is_known, shelf.session_ids)) for shelf in listed):
            presence.scan(self._office, Depth.EVERYTHING)
            self._shelves.read_sessions(self._office)
        return self._shelves.folders

    def _place(self, library: Library, shelf: Shelf, *, is_asked: bool) -> None:
        named = shelf.session_ids
        asked = named.intersection([self._only] if self._only else named) if is_asked else set()
        known = named.intersection(self._folders)
        barred = self._select(known, self._is_barred) if self._settings.search_exclude else set()
        fenced = self._select(known, self._is_fenced) if self._settings.isolated_repos else set()
        if self._query.repo is not None:
            asked -= known - self._select(known, self._is_in_repo)
        barred_paths = self._barred_paths(shelf.sources.values())
        if len(asked) == len(known) == len(named) and not (barred or fenced or barred_paths):
            self.indexable |= dict.fromkeys(shelf.sources, library)
            self.wanted |= shelf.sources
            return
        for key, source in shelf.sources.items():
            session_id = source.session_id
            is_barred = session_id in barred or source.key in barred_paths
            if session_id in known and not is_barred:
                self.indexable[key] = library
            if session_id not in asked:
                continue
            if is_barred or session_id in fenced:
                self.excluded.add(session_id)
            elif session_id in known:
                self.wanted[key] = source
            else:
                self.problems.append(Problem(source.key, "it belongs to no known session"))

    def _select(self, session_ids: set[str], test: Callable[[str], bool]) -> set[str]:
        """Sessions are many and their folders few, and the folder decides."""
        examples = {self._folders[id_]: id_ for id_ in session_ids}
        passing = {folder for folder, id_ in examples.items() if test(id_)}
        return {id_ for id_ in session_ids if self._folders[id_] in passing}

    def _barred_paths(self, sources: Iterable[Source]) -> set[str]:
        if not self._settings.search_exclude:
            return set()
        homes = {source.key: os.path.dirname(source.key) for source in sources}
        barred = set(filter(self._is_excluded, set(homes.values())))
        return {key for key, folder in homes.items() if folder in barred}

    def _is_excluded(self, folder: str) -> bool:
        excluded = map(os.path.expanduser, filter(None, self._settings.search_exclude))
        return any(files.is_inside(folder, each) for each in excluded)

    def _is_barred(self, session_id: str) -> bool:
        return (folder := self._folders[session_id]) is not None and self._is_excluded(folder)

    def _is_fenced(self, session_id: str) -> bool:
        office = self._office
        return fences.between(office, self._caller, office.session(session_id)) is not None

    def _is_in_repo(self, session_id: str) -> bool:
        session = roster.Describer(self._office)(session_id)
        return bool(roster.within([session], self._query.repo or ""))
