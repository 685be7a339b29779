"""The index file: opening it, and keeping it in step with the sources.

A source's mark is committed together with the passages before it, so a build can be killed at any
moment and taken up by any process.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import apsw

from peerpost.clients.passages import Batch
from peerpost.core import literal
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files, state_folder
from peerpost.store.database import keep_plans
from peerpost.store.queries import statements
from peerpost.transcript_search import trigrams

INDEX_FILE = "search.db"
PIECE_CHARS = 2000
OVERLAP_CHARS = 100
EMPTIED = "emptied"  # the stamp of a source whose text is kept out
_COUNT_EVERY = 256  # pieces
_FORMAT = 3  # raise it when the schema, the folding or what counts as a passage changes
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
        self.folders: dict[str, Sequence[str]] = {}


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
        self._queries = statements(os.path.join(_FOLDER, "queries", "finding.sql")) | statements(
            os.path.join(_FOLDER, "queries", "writing.sql")
        )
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
        self._try_briefly("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE")
        if connection.pragma("user_version") == 0:
            connection.execute(files.read_text(os.path.join(_FOLDER, "schema.sql")))
            connection.pragma("user_version", _FORMAT)
        connection.execute("COMMIT")

    def _try_briefly(self, sql: str, **values: Any) -> list[Any]:
        self._connection.set_busy_timeout(_TURN_WAIT_MS)
        try:
            return self._connection.execute(sql, values).fetchall()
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

    def folders(self) -> Mapping[str, Sequence[str]]:
        """For each source, the folders in which it shows its session working."""
        return self._current_ledger().folders

    def _current_ledger(self) -> Ledger:
        ledger, revision = self._ledger, self.run("revision").get
        if revision != ledger.revision:
            rows: list[Any] = self.run("stamps").fetchall()
            ledger.ids = {key: id_ for key, id_, _, _ in rows}
            ledger.stamps = {key: stamp for key, _, stamp, _ in rows}
            lists = {saved: json.loads(saved) for saved in {row[-1] for row in rows}}
            ledger.folders = {key: lists[saved] for key, _, _, saved in rows}
            ledger.revision = revision
        return ledger

    def is_writing(self) -> bool:
        return self._connection.in_transaction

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

    def scrub(self) -> None:
        """Take the last traces of deleted text out of the files. It rewrites all the trigrams.

        What another process is in the way of, or a kill cuts short, is done by the next search.
        """
        made, out_of_trigrams, out_of_log = self.run("deletions").get
        if made == out_of_log:
            return
        if made > out_of_trigrams and (self.is_writing() or self.begin()):
            self._add_trigrams()
            self.run("rewrite_trigrams")
        if self._connection.in_transaction:
            self.commit()
        _, out_of_trigrams, _ = self.run("deletions").get
        with suppress(apsw.BusyError):
            ((is_blocked, *_),) = self._try_briefly("PRAGMA wal_checkpoint(TRUNCATE)")
            if not is_blocked:
                self._try_briefly(self._queries["note_log_emptied"], deletions=out_of_trigrams)

    def progress(self, key: str) -> Progress:
        found = Progress(*(self.run("source", key=key).get or self.run("add_source", key=key).get))
        self._ledger.ids[key], self._ledger.stamps[key] = found.id, found.stamp
        return found

    def add(self, key: str, passages: Iterable[tuple[float, bool, str, str]], batch: Batch) -> None:
        """`passages` are the batch's: each with its time, whether that is its own, and its role."""
        source = self.progress(key)
        if batch.restarts:
            self._delete_text(source)
        elif source.provisional_from:  # the batch has the same text again
            self._drop_pieces(source.id, source.provisional_from)
        provisional_from = self._last_piece + 1 if batch.provisional else None
        pieces = []
        for at, is_dated, role, text in passages:
            first = self._last_piece + 1
            for start in range(0, len(text), PIECE_CHARS):
                self._last_piece += 1
                pieces.append(
                    (self._last_piece, first, source.id, round(at * 1000), role, is_dated)
                )
                piece = text[start : start + PIECE_CHARS + OVERLAP_CHARS]
                self._connection.execute(self._queries["add_text"], (self._last_piece, piece))
                if self._last_piece % _COUNT_EVERY == 0:
                    self._count("count_trigram", piece)
        self._connection.executemany(self._queries["add_piece"], pieces)
        self._set_mark(key, batch.mark, provisional_from, batch.folders)

    def _set_mark(
        self, key: str, mark: str | None, provisional_from: int | None, folders: Sequence[str]
    ) -> None:
        ledger, place = self._ledger, {"mark": mark, "provisional_from": provisional_from}
        self.run("set_mark", id=ledger.ids[key], folders=json.dumps(folders), **place)
        ledger.stamps[key], ledger.folders[key] = None, [*folders]

    def _count(self, query: str, piece: str) -> None:
        buckets = {trigrams.bucket(each) for each in trigrams.places_in(literal.fold(piece))}
        self._connection.executemany(self._queries[query], [{"bucket": each} for each in buckets])

    def finish(self, key: str, stamp: str) -> None:
        self.run("set_stamp", key=key, stamp=stamp)
        self._ledger.stamps[key] = stamp

    def drop(self, key: str) -> None:
        source = self.progress(key)
        self._delete_text(source)
        self.run("drop_source", id=source.id)
        del self._ledger.ids[key], self._ledger.stamps[key]
        self._ledger.folders.pop(key, None)

    def empty(self, key: str) -> None:
        """Delete a source's text, but remember its folders."""
        self._delete_text(self.progress(key))
        self._set_mark(key, None, None, self._ledger.folders.get(key, []))
        self.finish(key, EMPTIED)

    def _delete_text(self, source: Progress) -> None:
        if source.mark is not None:
            self._drop_pieces(source.id, 0)
            self.run("note_deletion")

    def _drop_pieces(self, source: int, first: int) -> None:
        counted: list[Any] = self.run(
            "counted_texts", id=source, first=first, every=_COUNT_EVERY
        ).fetchall()
        for (piece,) in counted:
            self._count("uncount_trigram", piece)
        self.run("drop_pieces", id=source, first=first)
