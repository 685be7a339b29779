"""The index file: opening it, and keeping it in step with the sources.

A source's mark is committed together with the passages before it, so a build can be killed at any
moment and taken up by any process.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import apsw

from peerpost.clients.passages import Batch
from peerpost.core import literal
from peerpost.core.errors import EnvironmentFault
from peerpost.core.hits import Role
from peerpost.host import files, state_folder
from peerpost.store.database import keep_plans
from peerpost.store.queries import bind
from peerpost.transcript_search import trigrams
from peerpost.transcript_search.queries import Queries, SourceRow

INDEX_FILE = "search.db"
PIECE_CHARS = 2000
OVERLAP_CHARS = 100
EMPTIED = "emptied"  # the stamp of a source whose text is kept out
_COUNT_EVERY = 256  # pieces
_FORMAT = 3  # raise it when the schema, the folding or what counts as a passage changes
_FILE_SETTINGS = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL"
_SCHEMA = os.path.join(os.path.dirname(__file__), "schema.sql")
_LOCK_WAIT_MS = 10_000
_TURN_WAIT_MS = 200
_DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ConstraintError)


class Damaged(Exception):
    """The file is no index of this format. Discard it."""


class IndexedSources:
    """The `sources` table by key, as of one revision of the index, so that it is seldom read."""

    def __init__(self) -> None:
        self.revision: bytes | None = None
        self.ids: dict[str, int] = {}
        self.stamps: dict[str, str | None] = {}
        self.folders: dict[str, Sequence[str]] = {}  # those in which each shows its session working


@contextmanager
def opened(
    folder: str, known: IndexedSources, afterwards: ExitStack | None = None
) -> Iterator["Index"]:
    """Open the index. Closing it commits and syncs, which is left to `afterwards` if given."""
    path = os.path.join(folder, INDEX_FILE)
    try:
        # Never open an existing one: closing it would drop this process's SQLite locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise state_folder.unwritable(path, error.strerror) from None
    try:
        with ExitStack() as closing:
            connection = apsw.Connection(path)
            closing.callback(connection.close, True)
            yield (index := Index(connection, known))
            closing.callback(index.finish_turn)
            if afterwards:
                afterwards.push(closing.pop_all())
    except (*_DAMAGE, UnicodeDecodeError) as error:
        raise Damaged(str(error)) from None
    except apsw.Error as error:
        raise EnvironmentFault(
            "index-unusable",
            f"The search index {path} cannot be used ({error}). Free some disk space or check its "
            "permissions; in a sandbox, use peerpost's search tool. The file is safe to delete.",
        ) from None


def discard(folder: str) -> None:
    path = os.path.join(folder, INDEX_FILE)
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)


class Index:
    def __init__(self, connection: apsw.Connection, known: IndexedSources) -> None:
        self._connection, self._known = connection, known
        self.sql = bind(Queries, connection.execute, connection.execute)
        self._last_piece = self._indexed_to = 0
        connection.set_busy_timeout(_LOCK_WAIT_MS)
        keep_plans(connection)
        connection.create_scalar_function("fold", lambda *texts: literal.fold(str(texts[0])), 1)
        connection.execute("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON").fetchall()
        deadline = time.monotonic() + _LOCK_WAIT_MS / 1000
        while (found := connection.pragma("user_version")) == 0:
            try:
                self._create()
            except apsw.BusyError:  # another process got here first, and may be building by now
                if time.monotonic() > deadline:
                    raise
        if found != _FORMAT:
            raise Damaged(f"it has format {found}")

    def _create(self) -> None:
        connection = self._connection
        with self._waiting_briefly():
            connection.execute(f"{_FILE_SETTINGS}; BEGIN IMMEDIATE")
        if connection.pragma("user_version") == 0:
            connection.execute(files.read_text(_SCHEMA))
            connection.pragma("user_version", _FORMAT)
        connection.execute("COMMIT")

    @contextmanager
    def _waiting_briefly(self) -> Iterator[None]:
        self._connection.set_busy_timeout(_TURN_WAIT_MS)
        try:
            yield
        finally:
            self._connection.set_busy_timeout(_LOCK_WAIT_MS)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN")
        yield
        self._connection.execute("COMMIT")

    def sources(self) -> IndexedSources:
        known, revision = self._known, self.sql.revision()
        if revision != known.revision:
            rows = self.sql.sources()
            known.ids = {key: id_ for key, id_, _, _ in rows}
            known.stamps = {key: stamp for key, _, stamp, _ in rows}
            lists = {saved: json.loads(saved) for saved in {row[-1] for row in rows}}
            known.folders = {key: lists[saved] for key, _, _, saved in rows}
            known.revision = revision
        return known

    def is_writing(self) -> bool:
        return self._connection.in_transaction

    def begin(self) -> bool:
        """Take the turn to write. False while another process has it."""
        try:
            with self._waiting_briefly():
                self._connection.execute("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").fetchall()
        except apsw.BusyError:
            return False
        self._last_piece = self._indexed_to = self.sql.last_piece()
        # If the turn is rolled back, the cache is left with a revision that the file never has.
        self.sources().revision = revision = os.urandom(16)
        self.sql.set_revision(revision)
        return True

    def finish_turn(self) -> None:
        if self.is_writing():
            with suppress(apsw.Error):  # the next search reads it again
                self.merge_and_commit()

    def merge_and_commit(self) -> bool:
        """Merge some of the segments, of which each commit leaves one. False once few are left."""
        self.add_trigrams()
        before = self._connection.total_changes()
        self.sql.merge_segments()
        has_merged = self._connection.total_changes() - before > 1
        self.commit()
        return has_merged

    def add_trigrams(self) -> None:
        """Let this connection find the new text. Others find it after the commit."""
        # In one statement: FTS5 writes a small segment whenever another one comes between.
        if self._last_piece > self._indexed_to:
            self.sql.add_trigrams(after=self._indexed_to)
            self._indexed_to = self._last_piece

    def commit(self) -> None:
        self.add_trigrams()
        self._connection.execute("COMMIT")

    def scrub(self) -> None:
        """Take the last traces of deleted text out of the files. It rewrites all the trigrams.

        What another process is in the way of, or a kill cuts short, is done by the next search.
        """
        made, out_of_trigrams, out_of_log = self.sql.deletions()
        if made == out_of_log:
            return
        if made > out_of_trigrams and (self.is_writing() or self.begin()):
            self.add_trigrams()
            self.sql.rewrite_trigrams()
        if self.is_writing():
            self.commit()
        _, out_of_trigrams, _ = self.sql.deletions()
        with suppress(apsw.BusyError), self._waiting_briefly():
            is_blocked, *_ = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
            if not is_blocked:
                self.sql.note_log_emptied(out_of_trigrams)

    def source(self, key: str) -> SourceRow:
        """How far a source has been read. It is added if it is new."""
        found = self.sql.source(key) or self.sql.add_source(key)
        self._known.ids[key], self._known.stamps[key] = found.id, found.stamp
        return found

    def add(
        self, key: str, passages: Iterable[tuple[float, bool, Role, str]], batch: Batch
    ) -> None:
        """Store a batch's passages: each with its time, whether that is its own, and its role."""
        source = self.source(key)
        if batch.restarts:
            self._delete_text(source)
        elif source.provisional_from:  # the batch has the same text again
            self._drop_pieces(source.id, source.provisional_from)
        provisional_from = self._last_piece + 1 if batch.provisional else None
        for at, is_dated, role, text in passages:
            first = self._last_piece + 1
            for start in range(0, len(text), PIECE_CHARS):
                id_ = self._last_piece = self._last_piece + 1
                piece = text[start : start + PIECE_CHARS + OVERLAP_CHARS]
                self.sql.add_piece(id_, first, source.id, round(at * 1000), role, is_dated, piece)
                if id_ % _COUNT_EVERY == 0:
                    self.sql.count_trigrams(_buckets(piece))
        self._set_mark(key, batch.mark, provisional_from, batch.folders)

    def _set_mark(
        self, key: str, mark: str | None, provisional_from: int | None, folders: Sequence[str]
    ) -> None:
        self.sql.set_mark(self._known.ids[key], mark, provisional_from, json.dumps(folders))
        self._known.stamps[key], self._known.folders[key] = None, [*folders]

    def finish(self, key: str, stamp: str) -> None:
        self.sql.set_stamp(key, stamp)
        self._known.stamps[key] = stamp

    def drop(self, key: str) -> None:
        source = self.source(key)
        self._delete_text(source)
        self.sql.drop_source(source.id)
        del self._known.ids[key], self._known.stamps[key]
        self._known.folders.pop(key, None)

    def empty(self, key: str) -> None:
        """Delete a source's text, but remember its folders."""
        self._delete_text(self.source(key))
        self._set_mark(key, None, None, self._known.folders.get(key, []))
        self.finish(key, EMPTIED)

    def _delete_text(self, source: SourceRow) -> None:
        if source.mark is not None:
            self._drop_pieces(source.id, 0)
            self.sql.note_deletion()

    def _drop_pieces(self, source: int, first: int) -> None:
        for piece in self.sql.counted_texts(source, first, _COUNT_EVERY):
            self.sql.uncount_trigrams(_buckets(piece))
        self.sql.drop_pieces(source, first)


def _buckets(piece: str) -> str:
    return trigrams.buckets(trigrams.places_in(literal.fold(piece)))
