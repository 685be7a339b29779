"""The rows of a conversation in Goose's database."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from peerpost.clients.goose.database import Database
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row

_COLUMNS = "id, message_id, role, created_timestamp, content_json, metadata_json"


class GooseMessage(NamedTuple):
    id: int
    message_id: str
    role: str
    at: float | None
    blocks: list[Row]
    metadata: Row
    raw: str

    @property
    def is_understood(self) -> bool:
        return bool(self.blocks) and isinstance(self.metadata.get("agentVisible"), bool)

    @property
    def is_in_context(self) -> bool:
        """Whether the model is given the row. Compaction writes each anew, hidden from it."""
        return self.metadata.get("agentVisible") is True

    @property
    def is_response(self) -> bool:
        """Whether a model wrote the row. Goose's own assistant rows name no model."""
        return self.role == "assistant" and bool(rows.part(self.metadata, "inference"))

    @property
    def is_prompt(self) -> bool:
        is_typed = self.role == "user" and self.metadata.get("userVisible") is True
        return is_typed and self.is_in_context and bool(self.said)

    @property
    def is_tool_result(self) -> bool:
        return any(block.get("type") == "toolResponse" for block in self.blocks)

    @property
    def said(self) -> str:
        return _text_in(self.blocks)

    @property
    def for_model(self) -> str:
        results = (rows.part(rows.part(block, "toolResult"), "value") for block in self.blocks)
        parts = [*self.blocks, *(part for each in results for part in rows.parts(each, "content"))]
        return _text_in([part for part in parts if _is_for_model(part)])


def _text_in(blocks: list[Row]) -> str:
    texts = (block.get("text") for block in blocks if block.get("type") == "text")
    return "\n".join(text for text in texts if isinstance(text, str))


def _is_for_model(block: Row) -> bool:
    audience = rows.part(block, "annotations").get("audience")
    return audience is None or (isinstance(audience, list) and "assistant" in audience)


def select(db: Database, own_id: str, rest: str, *values: Any) -> Iterator[GooseMessage]:
    """Give the session's rows. `rest` is SQL that follows the condition on the session."""
    statement = f"SELECT {_COLUMNS} FROM messages WHERE session_id = ? {rest}"
    for id_, message_id, role, at, content, metadata in db.query(statement, own_id, *values):
        raw = content if isinstance(content, str) else ""
        yield GooseMessage(
            id=id_,
            message_id=message_id if isinstance(message_id, str) else "",
            role=role,
            at=rows.moment({"at": at * 1000}, "at") if isinstance(at, int) else None,
            blocks=rows.objects_in(rows.parse_value(raw)),
            metadata=rows.parse(metadata if isinstance(metadata, str) else ""),
            raw=raw,
        )
