"""Saved threads: from Codex's state database, or from the transcripts where that fails."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

import apsw

from peerpost.clients.codex import DOORBELL, WORKER, rollout, roots
from peerpost.clients.kit import packed, rows, stamps
from peerpost.core.records import Problem

_BUSY_MS = 500
_ALL = """
    SELECT id, rollout_path, cwd, originator, source, substr(name, 1, 200) AS name,
    substr(title, 1, 200) AS title, archived, updated_at_ms, approval_mode, sandbox_policy,
    thread_source
    FROM threads
"""


class Thread(NamedTuple):
    id: str
    path: str | None
    cwd: str | None = None
    originator: str | None = None
    is_subagent: bool = False
    name: str | None = None
    title: str | None = None
    archived: bool = False
    updated_at: float | None = None
    bypasses: bool = False


def read(root: str, ids: Sequence[str] | None, problems: list[Problem]) -> dict[str, Thread]:
    """The threads with these ids, or all. One that has had no turn is not saved yet."""
    if path := roots.database(root, "state"):
        try:
            found = query(path, _ALL, ()) if ids is None else _rows_of(path, tuple(ids))
            return {thread.id: thread for thread in map(_from_row, found) if thread.id}
        except apsw.Error as error:
            message = f"It is not understood ({error}), so Codex's sessions have no titles."
            problems.append(Problem(path, message))
    return {thread.id: thread for thread in _from_rollouts(root, ids)}


@stamps.kept_while(stamps.of_database)
def _rows_of(path: str, ids: tuple[str, ...]) -> list[dict[str, Any]]:
    return query(path, f"{_ALL} WHERE id IN ({', '.join('?' * len(ids))})", ids)


def query(path: str, statement: str, values: Sequence[str]) -> list[dict[str, Any]]:
    """Run a statement on one of Codex's databases, opened read-only. Raises apsw.Error."""
    with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.set_busy_timeout(_BUSY_MS)
        cursor = connection.execute(statement, tuple(values))
        return [
            {column[0]: value for column, value in zip(cursor.get_description(), row, strict=True)}
            for row in cursor
        ]


def _from_row(row: rows.Row) -> Thread:
    sandbox = rows.parse(rows.text(row, "sandbox_policy") or "")
    path = rows.text(row, "rollout_path")  # it stays as it is when Codex packs the file
    return Thread(
        id=(rows.text(row, "id") or "").lower(),
        path=path and packed.on_disk(path),
        cwd=rows.text(row, "cwd"),
        originator=_origin(row),
        is_subagent=is_subagent(rows.parse(rows.text(row, "source") or "")),
        name=_unless_doorbell(rows.text(row, "name")),
        title=_unless_doorbell(rows.text(row, "title")),
        archived=bool(row["archived"]),
        updated_at=rows.moment(row, "updated_at_ms"),
        bypasses=rollout.bypasses(row["approval_mode"], sandbox),
    )


def _origin(row: rows.Row) -> str | None:
    """A daemon gives all its threads one `originator`, so a worker has a mark of its own."""
    return WORKER if row.get("thread_source") == WORKER else rows.text(row, "originator")


def is_subagent(source: rows.Row) -> bool:
    """Whether a thread's `source` marks a subagent, or a thread for Codex's own ends."""
    return any(key.lower() in ("subagent", "internal") for key in source)


def _from_rollouts(root: str, ids: Sequence[str] | None) -> Iterator[Thread]:
    done: set[str] = set()
    for path in rollout.all_in(root):
        thread_id = rollout.thread_of(path)
        if thread_id in done or not (ids is None or thread_id in ids):
            continue
        done.add(thread_id)
        with suppress(OSError):
            meta = rollout.meta(path)
            yield Thread(
                thread_id,
                path,
                rows.text(meta, "cwd"),
                _origin(meta),
                is_subagent(rows.part(meta, "source")),
                archived=path.startswith(os.path.join(root, roots.ARCHIVE)),
                updated_at=os.path.getmtime(path),
                bypasses=ids is not None and rollout.last_turn_bypasses(path),
            )
        if ids is not None and len(done) == len(ids):
            return


def _unless_doorbell(title: str | None) -> str | None:
    return None if title and title.startswith(DOORBELL[:20]) else title
