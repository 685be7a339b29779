"""Which transcripts the index may hold, and which of them one search covers."""

import os
from collections.abc import Callable
from functools import cache

from peerpost.clients import PACKAGES, passages
from peerpost.clients.passages import Library, Source
from peerpost.clients.protocol import Depth
from peerpost.core.errors import PeerpostError
from peerpost.core.hits import Query
from peerpost.core.records import Problem
from peerpost.host import files
from peerpost.office import fences, presence, resolving, roster
from peerpost.office.callers import Caller
from peerpost.office.context import Office


class Scope:
    def __init__(self, office: Office, caller: Caller, query: Query) -> None:
        self._office, self._caller, self._query = office, caller, query
        self.problems: list[Problem] = [*office.settings_faults]
        self.indexable: dict[str, tuple[Library, Source]] = {}  # by their keys in the index
        self.wanted: dict[str, Source] = {}
        self.excluded: set[str] = set()  # session ids
        self._only = self._named_session()
        listed = {client: self._list(client) for client in PACKAGES}
        self._folders = self._folders_of(
            {s.session_id for _, all_ in listed.values() for s in all_}
        )
        self._is_barred_folder = cache(self._is_barred)
        self._is_fenced = self._by_folder(self._fences_off)
        self._is_in_repo = self._by_folder(self._lies_in_repo)
        if query.repo is not None:
            roster.within([], query.repo)  # refuses a path that does not exist
        for client, (library, sources) in listed.items():
            for source in sources:
                assert library
                self._place(client, library, source)

    def _named_session(self) -> str | None:
        if self._query.session is None:
            return None
        row = resolving.resolve(self._office, self._query.session).row
        fences.check(self._office, self._caller, row)
        return row.id

    def _list(self, client: str) -> tuple[Library | None, list[Source]]:
        problems = self.problems if self._query.client in (None, client) else []
        try:
            library = passages.library_of(client, self._office.surroundings(client))
            known = dict(self._office.store.tuples("known_transcripts", client=client))
            return library, list(library.sources(known, problems))
        except PeerpostError:
            raise
        except Exception as error:  # one client's records must not hide the others' transcripts
            problems.append(Problem(client, f"its transcripts cannot be listed: {error!r}"))
            return None, []

    def _folders_of(self, session_ids: set[str]) -> dict[str, str | None]:
        folders = dict(self._office.store.tuples("session_folders"))
        settings = self._office.settings
        folders_decide = settings.search_exclude or settings.isolated_repos or self._query.repo
        if not all(map(folders.get if folders_decide else folders.__contains__, session_ids)):
            presence.scan(self._office, Depth.EVERYTHING)
            folders = dict(self._office.store.tuples("session_folders"))
        return folders

    def _place(self, client: str, library: Library, source: Source) -> None:
        query, session_id = self._query, source.session_id
        is_asked = query.client in (None, client) and self._only in (None, session_id)
        if session_id not in self._folders:
            self.problems += [Problem(source.key, "it belongs to no known session")] * is_asked
            return
        is_asked = is_asked and (query.repo is None or self._is_in_repo(session_id))
        key = source.key if source.key.isascii() else ascii(source.key)
        is_barred = self._is_barred_folder(self._folders[session_id]) or self._is_barred_folder(
            source.key.rpartition(os.sep)[0]
        )
        if not is_barred:
            self.indexable[key] = (library, source)
        if is_asked and (is_barred or self._is_fenced(session_id)):
            self.excluded.add(session_id)
        elif is_asked:
            self.wanted[key] = source

    def _is_barred(self, folder: str | None) -> bool:
        barred = filter(None, self._office.settings.search_exclude)
        return bool(folder) and any(
            files.is_inside(folder or "", os.path.expanduser(each)) for each in barred
        )

    def _fences_off(self, session_id: str) -> bool:
        office = self._office
        return fences.between(office, self._caller, office.session(session_id)) is not None

    def _lies_in_repo(self, session_id: str) -> bool:
        session = roster.Describer(self._office)(session_id)
        return bool(roster.within([session], self._query.repo or ""))

    def _by_folder(self, test: Callable[[str], bool]) -> Callable[[str], bool]:
        """Sessions are many and their folders few, and the folder decides."""
        answers: dict[str | None, bool] = {}

        def remembered(session_id: str) -> bool:
            if (folder := self._folders[session_id]) not in answers:
                answers[folder] = test(session_id)
            return answers[folder]

        return remembered
