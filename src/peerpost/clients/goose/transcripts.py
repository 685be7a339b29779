"""The conversations in Goose's database as turns for `show`, and as passages for search.

Goose writes rows anew under other ids, so a mark is a count of rows and a checksum of them.
"""

import os
from binascii import crc32
from collections.abc import Iterator, Mapping
from itertools import islice

from peerpost.clients import passages
from peerpost.clients.goose import database, messages, places
from peerpost.clients.goose.database import Database, GooseSession
from peerpost.clients.goose.messages import GooseMessage
from peerpost.clients.kit import rows
from peerpost.clients.kit.passage_files import BATCH_BYTES
from peerpost.clients.passages import Batch, Passage, Source, Walk, said_in, words_in
from peerpost.core import envelope
from peerpost.core.hits import Role
from peerpost.core.records import Turn

_UNSAID_BLOCKS = ("text", "redactedThinking")
_EXTENTS = """
    SELECT session_id, count(*), max(id), total(octet_length(content_json))
    FROM messages GROUP BY session_id
"""


class Transcripts(passages.Transcripts):
    def last_turns(self, transcript: str) -> Iterator[Turn]:
        with database.conversation(transcript) as (db, own_id):
            for message in messages.select(db, own_id, "ORDER BY id DESC"):
                yield from passages.calls_in(passages_in(message))
                text = rows.text({"text": message.said}, "text")
                if text and message.metadata.get("userVisible") is not False:
                    role = "assistant" if message.role == "assistant" else "user"
                    yield Turn(message.at, role, text)
                elif text and message.role == "user" and envelope.MAIL_MARK in text:
                    yield Turn(message.at, "peer", text)

    def folders(self) -> list[str]:
        return places.roots(self.surroundings)

    def sources(
        self, folders: list[str], known: Mapping[str, str], walk: Walk
    ) -> Iterator[Source | None]:
        for root in folders:
            walk.watch(path := places.database(root))
            walk.watch(f"{path}-wal")
            try:
                yield from _sources(root)
            except OSError as error:
                walk.fail(path, error)

    def read(self, source: Source, mark: str | None) -> Iterator[Batch]:
        with database.conversation("#".join(os.path.split(source.key))) as (db, own_id):
            count, checksum, size = _resume(db, own_id, mark)
            restarts, batch_began = count == 0, size
            found: list[Passage] = []
            for message in messages.select(db, own_id, "ORDER BY id LIMIT -1 OFFSET ?", count):
                found += passages_in(message)
                count, checksum = count + 1, _with(message, checksum)
                if (size := size + len(message.raw)) - batch_began >= BATCH_BYTES:
                    yield Batch(found, f"{count}:{checksum}", size, restarts)
                    found, restarts, batch_began = [], False, size
        yield Batch(found, f"{count}:{checksum}", size, restarts)


def _sources(root: str) -> list[Source]:
    with database.opened(root) as db:
        sessions = {session.own_id: session for session in db.sessions()}
        extents = list(db.query(_EXTENTS))
    found = []
    for own_id, count, last, size in extents:
        if (session := sessions.get(own_id)) and (owner := _owner(session, sessions)):
            kind: passages.Kind = "subagent" if session.is_subagent else "main"
            stamp = f"{count}:{last}:{size}:{session.updated_at}"
            key = os.path.join(root, session.id)
            found.append(Source(key, owner.id, stamp, session.updated_at, int(size), kind))
    return found


def _owner(session: GooseSession, sessions: dict[str, GooseSession]) -> GooseSession | None:
    """The main session that this one belongs to. None if Goose hides that, or has removed it."""
    for _ in sessions:
        if not session.is_subagent:
            return session if session.kind != "hidden" else None
        parent = sessions.get(session.parent or "")
        if parent is None or parent.created_at > session.created_at:  # its id went to another
            break
        session = parent
    return None


def _resume(db: Database, own_id: str, mark: str | None) -> tuple[int, int, int]:
    """The count, checksum and size of the rows before the mark, if they are as they were."""
    wanted, checksum, size = tuple(map(int, (mark or "0:0").split(":"))), 0, 0
    for message in islice(messages.select(db, own_id, "ORDER BY id"), wanted[0]):
        checksum, size = _with(message, checksum), size + len(message.raw)
    return (wanted[0], checksum, size) if checksum == wanted[1] else (0, 0, 0)


def _with(message: GooseMessage, checksum: int) -> int:
    return crc32(f"{message.role}{message.at}{message.raw}".encode(errors="replace"), checksum)


def passages_in(message: GooseMessage) -> Iterator[Passage]:
    at = message.at
    if message.metadata.get("turnContext"):  # the time and the folder, at every turn
        return
    if not message.blocks:
        yield Passage(at, "unparsed", message.raw)
    role: Role = "assistant" if message.role == "assistant" else "user"
    yield Passage(at, role if message.metadata.get("userVisible", 1) else "context", message.said)
    for block in message.blocks:
        kind = block.get("type")
        if kind in ("toolRequest", "frontendToolRequest"):
            request = rows.part(block, "toolCall")
            call = rows.part(request, "value")
            yield passages.tool_call(at, call.get("name"), call.get("arguments"))
            yield Passage(at, "context", said_in(request.get("error")))
        elif kind == "toolResponse":
            result = rows.part(block, "toolResult")
            content = rows.part(result, "value").get("content") or result.get("value")
            yield Passage(at, "tool-result", said_in(content or result.get("error")))
        elif kind in ("thinking", "reasoning"):
            yield Passage(at, "thinking", words_in(block, ("type", "signature")))
        elif kind not in _UNSAID_BLOCKS and not _asks_to_confirm(block):
            yield Passage(at, "context", said_in(block))


def _asks_to_confirm(block: rows.Row) -> bool:
    """Whether the block is the question before a tool runs, which repeats the call."""
    action = rows.part(block, "data").get("actionType")
    return block.get("type") == "toolConfirmationRequest" or action == "toolConfirmation"
