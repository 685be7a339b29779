"""Bringing the index up to date, in short turns, so that a build can be shared or cut short."""

import time
from collections.abc import Callable, Iterator

from peerpost.clients import passages
from peerpost.clients.passages import Batch, Source
from peerpost.core import limits, literal
from peerpost.core.hits import Coverage
from peerpost.core.records import Problem
from peerpost.runtime.listening import Timeout
from peerpost.transcript_search import copies, echoes
from peerpost.transcript_search.index import EMPTIED, Index
from peerpost.transcript_search.scope import Scope

OnProgress = Callable[[int, int], None]  # bytes done, and bytes in all
_TURN_CHARS = 8 * 1024 * 1024
_TURN_S = 0.5
_SMALL_TURN_CHARS = 256 * 1024  # so little that reading it again would cost nothing


class Indexer:
    def __init__(
        self, index: Index, scope: Scope, timeout: Timeout | None, on_progress: OnProgress | None
    ) -> None:
        self.index, self.scope = index, scope
        self._timeout, self._on_progress = timeout, on_progress
        self._unreadable: dict[str, Problem] = {}
        self._gone = self._choose()
        stamps, needed = index.sources().stamps, scope.wanted | scope.with_own_mail
        # All that it holds is kept in step, or text that was deleted there would stay.
        stale = {
            key: source
            for key, source in scope.indexable.items()
            if stamps.get(key) != source.stamp and (key in needed or key in stamps)
        }
        # The newest first, as in the results.
        order = sorted(stale, key=lambda key: (key in needed, stale[key].changed_at), reverse=True)
        self._stale, self._left_bytes = stale, {key: stale[key].size for key in order}
        self._total_bytes = sum(self._left_bytes.values())
        self._turn_chars = 0

    def _choose(self) -> list[str]:
        """Bring the scope up to date, and give the sources whose text must leave the index."""
        scope, stamps = self.scope, self.index.sources().stamps
        scope.choose(self.index.sources().folders)
        barred = stamps.keys() - scope.indexable.keys()
        return [key for key in barred if key not in scope.emptied or stamps[key] != EMPTIED]

    def catch_up(self) -> None:
        self._take_turns()
        # A transcript may have led into an excluded folder. One that is not listed is another
        # process's, which has listed later.
        self._gone += [key for key in self._choose() if key in self.scope.readers]
        if self._gone and (self.index.is_writing() or self.index.begin()):
            while self._gone:
                self._remove(self._gone.pop())
        self.index.scrub()

    def _take_turns(self) -> None:
        steps, is_later_turn = self._steps(), False
        while (self._gone or self._left_bytes) and self._wait_for_turn():
            self._turn_chars, turn_ends = 0, time.monotonic() + _TURN_S
            for _ in steps:
                if self._turn_chars > _TURN_CHARS or time.monotonic() > turn_ends:
                    break
            if self._gone or self._left_bytes:
                self.index.commit()
            elif self._turn_chars > _SMALL_TURN_CHARS or is_later_turn:
                self._merge()
            else:
                self.index.add_trigrams()
            is_later_turn = True
            self._report()
            if self._is_out_of_time():
                return

    def _merge(self) -> None:
        """What is left when time runs out is done by later searches, a step each."""
        while self.index.merge_and_commit():
            if self._is_out_of_time() or not self.index.begin():
                return

    def searchable(self) -> tuple[dict[int, Source], dict[int, Source], Coverage]:
        """The wanted sources and those with the caller's mail, by their ids in the index.

        Also how much of the wanted ones is there. Call it within the snapshot that is searched.
        """
        scope, ids = self.scope, self.index.sources().ids
        scope.choose(self.index.sources().folders)
        unreadable = {key: each for key, each in self._unreadable.items() if key in scope.wanted}
        # Another process may have dropped one meanwhile.
        sources = {ids[key]: source for key, source in scope.wanted.items() if key in ids}
        unfinished = {ids.get(key) for key in self._left_bytes}
        if not scope.reader.reads_all:
            # Until a transcript is read, it is not known where the files beside it come from.
            unread = (self._stale[key] for key in (*self._left_bytes, *unreadable))
            unplaced = {source.session_id for source in unread if source.kind == "main"}
            sources = {
                id_: source
                for id_, source in sources.items()
                if source.kind == "main" or source.session_id not in unplaced
            }
        whole = [source for id_, source in sources.items() if id_ not in unfinished]
        needed = scope.wanted.keys() | scope.with_own_mail.keys()
        pending = (needed - ids.keys() | needed & self._left_bytes.keys()) - self._unreadable.keys()
        with_own_mail = {ids[key]: each for key, each in scope.with_own_mail.items() if key in ids}
        coverage = Coverage(
            transcripts=copies.count(whole),
            sessions=len({source.session_id for source in whole}),
            pending=len(pending),
            excluded=len(scope.left_out),
            excluded_by=scope.excluded_by(),
            unreadable=(*scope.problems(), *unreadable.values()),
        )
        return sources, with_own_mail, coverage

    def _is_out_of_time(self) -> bool:
        return self._timeout is not None and not self._timeout.left_s

    def _report(self) -> None:
        if self._on_progress:
            self._on_progress(self._total_bytes - sum(self._left_bytes.values()), self._total_bytes)

    def _wait_for_turn(self) -> bool:
        """Another builder does our work too. One that is suspended is not waited for for long."""
        stamps, moved_at = None, time.monotonic()
        while not self.index.begin():
            if stamps != (stamps := dict(self.index.sources().stamps)):
                moved_at = time.monotonic()
            for key in list(self._left_bytes):
                if stamps.get(key) == self._stale[key].stamp:
                    del self._left_bytes[key]
            self._report()
            is_stuck = time.monotonic() - moved_at > limits.STORE_LOCK_WAIT_S
            if is_stuck or self._is_out_of_time() or not self._left_bytes:
                return False
        return True

    def _steps(self) -> Iterator[None]:
        """Between any two steps the turn may end, and another process may write."""
        while self._gone:
            self._remove(self._gone.pop())
            yield
        for key in list(self._left_bytes):
            while key in self._left_bytes:
                yield from self._read(key)

    def _remove(self, key: str) -> None:
        if key in self.scope.emptied:
            self.index.empty(key)
        else:
            self.index.drop(key)

    def _read(self, key: str) -> Iterator[None]:
        """Ends early if another process has moved the source's mark."""
        source = self._stale[key]
        progress = self.index.source(key)
        if progress.stamp != source.stamp:
            for batch in self._batches(key, progress.mark):
                self._add(key, source, batch)
                self._left_bytes[key] = max(0, source.size - batch.size)
                progress = self.index.source(key)
                yield
                if key not in self._left_bytes or self.index.source(key) != progress:
                    return
        if key in self._unreadable:
            self.index.drop(key)
        else:
            self.index.finish(key, source.stamp)
        del self._left_bytes[key]

    def _batches(self, key: str, mark: str | None) -> Iterator[Batch]:
        transcripts, source = self.scope.readers[key], self._stale[key]
        try:
            yield from transcripts.read(source, mark)
        except Exception as error:  # one transcript must not hide the others
            self._unreadable[key] = passages.unreadable(source.key, error)

    def _add(self, key: str, source: Source, batch: Batch) -> None:
        kept, at = [], None
        for passage in batch.passages:
            at = passage.at or at
            text = literal.clean(echoes.without_results(passage))
            if text and not text.isspace():
                kept.append((at or max(0, source.changed_at), bool(passage.at), passage.role, text))
                self._turn_chars += len(text)
        self.index.add(key, kept, batch)
