"""The conversations in Goose's database as turns for `show`, and as passages for search."""

import os
from collections.abc import Iterator, Mapping

from peerpost.clients import passages
from peerpost.clients.goose import database, hosts, messages, places
from peerpost.clients.goose.database import GooseSession
from peerpost.clients.goose.messages import GooseMessage
from peerpost.clients.kit import passage_rows, rows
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
                if text == hosts.DOORBELL:
                    continue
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
            yield from passage_rows.batches(
                lambda: messages.select(db, own_id, "ORDER BY id"),
                mark,
                lambda message: f"{message.role}{message.at}{message.raw}",
                passages_in,
            )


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


def passages_in(message: GooseMessage) -> Iterator[Passage]:
    at = message.at
    if message.metadata.get("turnContext"):  # the time and the folder, at every turn
        return
    if not message.blocks:
        yield Passage(at, "unparsed", message.raw)
    role: Role = "assistant" if message.role == "assistant" else "user"
    is_said = message.metadata.get("userVisible", 1) and message.said != hosts.DOORBELL
    yield Passage(at, role if is_said else "context", message.said)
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
