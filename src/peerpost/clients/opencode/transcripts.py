"""The conversations in OpenCode's database as turns for `show`, and as passages for search."""

import os
from collections.abc import Iterator, Mapping

from peerpost.clients import passages
from peerpost.clients.kit import passage_rows, rows
from peerpost.clients.opencode import database
from peerpost.clients.opencode.database import Message
from peerpost.clients.passages import Batch, Passage, Source, Walk, mail_in, words_in
from peerpost.core.hits import Role
from peerpost.core.records import Turn

_EXTENTS = """
    SELECT session_id, count(*), max(time_updated), total(octet_length(data))
    FROM part GROUP BY session_id
"""
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "compaction", "retry")
_UNSAID = ("type", "url", "mime", "source", "time", "metadata")  # `url` can hold a whole picture


class Transcripts(passages.Transcripts):
    def last_turns(self, transcript: str) -> Iterator[Turn]:
        with database.conversation(transcript) as (db, own_id):
            revert = db.execute("SELECT revert FROM session WHERE id = ?", (own_id,)).get
            undone_from = rows.text(rows.parse(revert or ""), "messageID")
            for message in database.messages(db, own_id, latest_first=True):
                if undone_from:  # they stay until the next prompt, for /redo
                    undone_from = None if message.id == undone_from else undone_from
                    continue
                for at, role, text in reversed([*passages_in(message)]):
                    if role in ("user", "assistant", "tool-call"):
                        yield Turn(at, role.removesuffix("-call"), text)
                    elif role == "context" and message.info.get("role") == "user" and mail_in(text):
                        yield Turn(at, "peer", mail_in(text))

    def folders(self) -> list[str]:
        return database.paths(self.surroundings)

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        for path in folders:
            walk.watch(path)
            walk.watch(f"{path}-wal")
            try:
                yield from _sources(path)
            except OSError as error:
                walk.fail(path, error)

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        with database.conversation("#".join(os.path.split(source.key))) as (db, own_id):
            yield from passage_rows.batches(
                lambda: database.messages(db, own_id),
                mark,
                lambda message: b"".join(message.parts).decode(errors="replace"),
                passages_in,
            )


def _sources(path: str) -> Iterator[Source]:
    with database.opened(path) as db:
        sessions = {session.id: session for session in database.sessions(db)}
        extents = [extent for extent in db.execute(_EXTENTS) if extent[0] in sessions]
    for own_id, count, changed_ms, size in extents:
        owner = session = sessions[own_id]
        for _ in sessions:  # bounded, in case the rows form a ring
            if owner.parent not in sessions:
                break
            owner = sessions[owner.parent]
        stamp, key = f"{count}:{changed_ms}:{size}", os.path.join(path, own_id)
        kind: passages.Kind = "subagent" if session.parent else "main"
        yield Source(key, owner.id.lower(), stamp, session.updated_at, int(size), kind)


def passages_in(message: Message) -> Iterator[Passage]:
    at, info = message.at, message.info
    speaker: Role = "user" if info.get("role") == "user" else "assistant"
    for data in message.parts:
        part = rows.parse(data)
        kind, text, state = part.get("type"), rows.text(part, "text"), rows.part(part, "state")
        if not part:
            yield Passage(at, "unparsed", data.decode(errors="replace"))
        elif kind == "text":
            is_context = part.get("synthetic") or info.get("summary") is True
            if text and not part.get("ignored"):  # that is for the window alone
                yield Passage(at, "context" if is_context else speaker, text)
        elif kind == "reasoning":
            yield Passage(at, "thinking", text or "")
        elif kind == "tool":
            yield passages.tool_call(at, part.get("tool"), state.get("input"))
            yield Passage(at, "tool-result", words_in([state.get("output"), state.get("error")]))
        elif kind not in _BOOKKEEPING:
            yield Passage(at, "context", words_in(part, _UNSAID))
