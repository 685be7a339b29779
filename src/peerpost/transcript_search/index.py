"""The index file: opening it, and keeping it in step with the sources.

A source's mark is committed together with the passages before it, so a build can be killed at any
moment and taken up by any process.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import apsw

from peerpost.core import literal
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files, state_folder
from peerpost.store.database import keep_plans, queries
from peerpost.transcript_search import trigrams

INDEX_FILE = "search.db"
PIECE_CHARS = 2000
OVERLAP_CHARS = 100
_COUNT_EVERY = 256  # pieces
_FORMAT = 2  # raise it when the schema, the folding or what counts as a passage changes
_FOLDER = os.path.dirname(__file__)
_LOCK_WAIT_MS = 10_000
_TURN_WAIT_MS = 200
_DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ConstraintError)


class Damaged(Exception):
    """The file is no index of this format. Discard it."""


class Progress(NamedTuple):
    id: int
    stamp: str | None
    mark: str | None
    provisional_from: int | None


class Ledger:
    """The `sources` table as of one revision of the index, so that it is seldom read."""

    def __init__(self) -> None:
        self.revision: bytes | None = None
        self.ids: dict[str, int] = {}
        self.stamps: dict[str, str | None] = {}


@contextmanager
def opened(folder: str, ledger: Ledger, afterwards: ExitStack | None = None) -> Iterator["Index"]:
    """Closing commits and syncs, which a caller can leave until it has answered."""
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
            yield (index := Index(connection, ledger))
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
    def __init__(self, connection: apsw.Connection, ledger: Ledger) -> None:
        self._connection, self._ledger = connection, ledger
        self._queries = queries(os.path.join(_FOLDER, "queries"))
        self._last_piece = self._indexed_to = 0
        self._has_dropped = False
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
        self._try_briefly("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE")
        if connection.pragma("user_version") == 0:
            connection.execute(files.read_text(os.path.join(_FOLDER, "schema.sql")))
            connection.pragma("user_version", _FORMAT)
        connection.execute("COMMIT")

    def _try_briefly(self, sql: str) -> None:
        self._connection.set_busy_timeout(_TURN_WAIT_MS)
        try:
            self._connection.execute(sql).fetchall()
        finally:
            self._connection.set_busy_timeout(_LOCK_WAIT_MS)

    def run(self, query: str, /, **values: Any) -> apsw.Cursor:
        return self._connection.execute(self._queries[query], values)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN")
        yield
        self._connection.execute("COMMIT")

    def stamps(self) -> Mapping[str, str | None]:
        return self._current_ledger().stamps

    def ids(self) -> Mapping[str, int]:
        return self._current_ledger().ids

    def _current_ledger(self) -> Ledger:
        ledger, revision = self._ledger, self.run("revision").get
        if revision != ledger.revision:
            rows: list[Any] = self.run("stamps").fetchall()
            ledger.ids = {key: id_ for key, id_, _ in rows}
            ledger.stamps = {key: stamp for key, _, stamp in rows}
            ledger.revision = revision
        return ledger

    def begin(self) -> bool:
        """Take the turn to write. False while another process has it."""
        try:
            self._try_briefly("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
        except apsw.BusyError:
            return False
        self._last_piece = self._indexed_to = self.run("last_piece").get
        # If the turn is rolled back, the ledger is left with a revision that the file never has.
        self._current_ledger().revision = revision = os.urandom(16)
        self.run("set_revision", revision=revision)
        return True

    def commit_soon(self) -> None:
        """This connection finds the new text at once, and others when it is closed."""
        if self._has_dropped:
            self.merge_and_commit()
        else:
            self._add_trigrams()

    def finish_turn(self) -> None:
        if self._connection.in_transaction:
            with suppress(apsw.Error):  # the next search reads it again
                self.merge_and_commit()

    def merge_and_commit(self) -> bool:
        """Each commit leaves a segment that queries must read. False once few are left."""
        self._add_trigrams()
        before = self._connection.total_changes()
        self.run("merge_segments")
        has_merged = self._connection.total_changes() - before > 1
        self.commit()
        return has_merged

    def _add_trigrams(self) -> None:
        # In one statement: FTS5 writes a small segment whenever another one comes between.
        if self._last_piece > self._indexed_to:
            self.run("add_trigrams", after=self._indexed_to)
            self._indexed_to = self._last_piece

    def commit(self) -> None:
        self._add_trigrams()
        self._connection.execute("COMMIT")
        if self._has_dropped:  # the log still holds the deleted text
            self._try_briefly("PRAGMA wal_checkpoint(TRUNCATE)")
            self._has_dropped = False

    def progress(self, key: str) -> Progress:
        found = Progress(*(self.run("source", key=key).get or self.run("add_source", key=key).get))
        self._ledger.ids[key], self._ledger.stamps[key] = found.id, found.stamp
        return found

    def add(
        self,
        key: str,
        passages: Iterable[tuple[float, str, str]],
        mark: str,
        *,
        restarts: bool,
        provisional: bool,
    ) -> None:
        source = self.progress(key)
        if restarts or source.provisional_from:
            self._drop_pieces(source.id, 0 if restarts else source.provisional_from)
        provisional_from = self._last_piece + 1 if provisional else None
        pieces = []
        for at, role, text in passages:
            first = self._last_piece + 1
            for start in range(0, len(text), PIECE_CHARS):
                self._last_piece += 1
                pieces.append((self._last_piece, first, source.id, round(at * 1000), role))
                piece = text[start : start + PIECE_CHARS + OVERLAP_CHARS]
                self._connection.execute(self._queries["add_text"], (self._last_piece, piece))
                if self._last_piece % _COUNT_EVERY == 0:
                    self._count_trigrams(piece)
        self._connection.executemany(self._queries["add_piece"], pieces)
        self.run("set_mark", id=source.id, mark=mark, provisional_from=provisional_from)
        self._ledger.stamps[key] = None

    def _count_trigrams(self, piece: str) -> None:
        buckets = {(trigrams.bucket(each),) for each in trigrams.places_in(literal.fold(piece))}
        self._connection.executemany(self._queries["count_trigram"], buckets)

    def finish(self, key: str, stamp: str) -> None:
        self.run("set_stamp", key=key, stamp=stamp)
        self._ledger.stamps[key] = stamp

    def drop(self, key: str) -> None:
        source = self.progress(key)
        self._drop_pieces(source.id, 0)
        self.run("drop_source", id=source.id)
        del self._ledger.ids[key], self._ledger.stamps[key]

    def _drop_pieces(self, source: int, first: int | None) -> None:
        self._has_dropped |= bool(self.run("drop_pieces", id=source, first=first).fetchall())
