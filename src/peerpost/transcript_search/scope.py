"""Which transcripts the index may hold, and which of them one search covers."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import filterfalse

from peerpost.clients import PACKAGES
from peerpost.clients.passages import Source, Transcripts
from peerpost.clients.protocol import Depth
from peerpost.core import literal
from peerpost.core.errors import PeerpostError
from peerpost.core.hits import Query
from peerpost.core.records import Problem
from peerpost.core.text import count
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences, presence, resolving, roster
from peerpost.sessions.callers import Caller
from peerpost.transcript_search import own_mail
from peerpost.transcript_search.cache import SearchCache, TranscriptList


class Scope:
    """The transcripts of one search. They are listed when it is made, and sorted by `choose`."""

    def __init__(
        self, runtime: Runtime, snapshot: Snapshot, caller: Caller, query: Query, kept: SearchCache
    ) -> None:
        self.runtime, self.caller, self.query, self._cache = runtime, caller, query, kept
        self.reader = fences.Reader(runtime, caller)
        self.needle = literal.fold(literal.clean(query.text))
        self.sent = [] if self.reader.reads_all else own_mail.sent(runtime, caller, self.needle)
        self._recipients = {each.recipient for each in self.sent}
        self._exclusions = runtime.settings.search_exclude
        self._is_excluded = cache(lambda folder: fences.is_listed(folder, self._exclusions))
        self._chosen_by: Mapping[str, Sequence[str]] | None = None
        self._client_problems: list[Problem] = []
        # All by their keys in the index.
        self.readers: dict[str, Transcripts] = {}  # of all that it may hold
        self.indexable: dict[str, Source] = {}
        self.wanted: dict[str, Source] = {}  # to be searched
        self.with_own_mail: dict[str, Source] = {}  # closed to the caller, but for its messages
        self.emptied: set[str] = set()  # kept in it only for their folders, which exclude them
        self.left_out: dict[str, str] = {}  # the setting that keeps out each of these sessions
        self._snapshot = snapshot
        self._only = self._named_session()
        if query.repo is not None:
            roster.within([], query.repo)  # refuses a path that does not exist
        kept.read_sessions(runtime)
        self._listed = self._list()
        if not (unplaced := self._unplaced()) <= kept.surveyed:
            # Surveying every stopped session is slow, so it is done only when it can tell more.
            self._snapshot = presence.scan(runtime, Depth.EVERYTHING)
            kept.read_sessions(runtime)
            self._only, self._listed = self._named_session(), self._list()
            kept.surveyed = unplaced
        self._asked = self._asked_sessions()

    def _named_session(self) -> str | None:
        if self.query.session is None:
            return None
        row = resolving.resolve(self.runtime, self._snapshot, self.query.session).row
        fences.check(self.runtime, self.caller, row)
        return row.id

    def _list(self) -> dict[str, tuple[Transcripts, TranscriptList]]:
        listed, self._client_problems = {}, []
        for client in PACKAGES:
            try:
                transcripts = self.runtime.client(client).transcripts
                listed[client] = transcripts, self._cache.of(client, transcripts)
            except PeerpostError:
                raise
            except Exception as error:  # one client's records must not hide the others'
                problem = Problem(client, f"its transcripts cannot be listed: {error!r}")
                self._client_problems += [problem] if self._is_asked(client) else []
        return listed

    def _is_asked(self, client: str) -> bool:
        return self.query.client in (None, client)

    def _unplaced(self) -> set[Source]:
        """The sources of sessions that the store does not know, or whose folder it does not."""
        found: set[Source] = set()
        for _, listed in self._listed.values():
            if ids := set(filterfalse(self._cache.folders.get, listed.session_ids)):
                found.update(each for each in listed.sources.values() if each.session_id in ids)
        return found

    def _asked_sessions(self) -> set[str]:
        asked: set[str] = set()
        for client, (_, listed) in self._listed.items():
            asked |= listed.session_ids if self._is_asked(client) else set()
        asked &= {self._only} if self._only else asked
        if self.query.repo is not None:
            # Sessions are many and their folders few, and the folder decides.
            folders, describe = self._cache.folders, roster.Describer(self.runtime, self._snapshot)
            examples = {str(folders[id_]): id_ for id_ in asked if id_ in folders}
            inside = roster.within([*map(describe, examples.values())], self.query.repo)
            passing = {str(folders[session.id]) for session in inside}
            asked = {id_ for id_ in asked if id_ not in folders or str(folders[id_]) in passing}
        return asked

    def choose(self, indexed_folders: Mapping[str, Sequence[str]]) -> None:
        """Sort the transcripts. Reading them can reveal further folders, so ask again after it."""
        folders_decide = self._exclusions or not self.reader.reads_all
        if self._chosen_by == (indexed_folders := indexed_folders if folders_decide else {}):
            return
        self._chosen_by = dict(indexed_folders)
        self.readers, self.indexable, self.wanted, self.with_own_mail = {}, {}, {}, {}
        self.emptied, self.left_out = set(), {}
        known = self._cache.folders.keys()
        for transcripts, listed in self._listed.values():
            self.readers |= dict.fromkeys(listed.sources, transcripts)
            if not folders_decide and listed.session_ids <= self._asked and self._asked <= known:
                self.indexable |= listed.sources
                self.wanted |= listed.sources
            else:
                self._sort(listed, indexed_folders)

    def _sort(self, listed: TranscriptList, indexed_folders: Mapping[str, Sequence[str]]) -> None:
        stored = self._cache.folders
        folders = {id_: stored[id_] for id_ in listed.session_ids if id_ in stored}
        for key, source in listed.sources.items():
            shown, id_ = indexed_folders.get(key), source.session_id
            if shown and id_ in folders and shown != folders[id_]:
                folders[id_] = [*folders[id_], *shown]
        settings = {id_: self._setting_against(id_, places) for id_, places in folders.items()}
        for key, source in listed.sources.items():
            if (id_ := source.session_id) not in settings:
                continue
            setting = settings[id_]
            if setting == "search_exclude":
                if not any(map(self._is_excluded, stored[id_])) and indexed_folders.get(key):
                    self.emptied.add(key)
            elif self._exclusions and self._is_excluded(os.path.dirname(source.key)):
                setting = "search_exclude"
            else:
                self.indexable[key] = source
            if id_ not in self._asked:
                continue
            if setting is None:
                self.wanted[key] = source
                continue
            self.left_out[id_] = setting
            if setting == "open_repos" and id_ in self._recipients and source.kind == "main":
                self.with_own_mail[key] = source

    def _setting_against(self, session_id: str, folders: Sequence[str | None]) -> str | None:
        folders = folders or [None]
        if self._exclusions and any(map(self._is_excluded, folders)):
            return "search_exclude"
        fence = self.reader.fence(session_id, folders)
        return fence and fence.setting

    def excluded_by(self) -> dict[str, int]:
        return dict(sorted(Counter(self.left_out.values()).items()))

    def problems(self) -> list[Problem]:
        """What could not be listed. A path is given only to a caller who may read what is there."""
        found, stored = [*self.runtime.settings_faults], self._cache.folders
        unnamed = Counter[str]()
        if self.reader.reads_all:
            found += self._client_problems
        else:
            unnamed.update(problem.source for problem in self._client_problems)
        for client, (_, listed) in self._listed.items():
            if not self._is_asked(client):
                continue
            problems = [*listed.walk.problems]
            if strangers := (listed.session_ids & self._asked) - stored.keys():
                paths = (s.key for s in listed.sources.values() if s.session_id in strangers)
                problems += [Problem(path, "it belongs to no known session") for path in paths]
            for problem in problems:
                owner = listed.conversation(listed.walk.owners.get(problem.source, ""))
                if not self.reader.fence(owner, stored.get(owner) or [None]):
                    found.append(problem)
                elif not stored.get(owner):
                    unnamed[client] += 1
        for client, number in unnamed.items():
            paths_text = f"{count(number, 'path')} cannot be read, and may be another repository's"
            found.append(Problem(client, f"{paths_text}. A person's own search names them"))
        return found
