"""JSON-RPC, one message or batch a line. The SDK's server would cost each session 1 s and 70 MB."""

import json
import threading
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from peerpost.core.limits import RPC_LINE_BYTES

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
_BATCH_MESSAGES = 100
_BATCH_GRACE_S = 1

Id = str | int | None
Message = dict[str, Any]
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Request(NamedTuple):
    id: Id  # None in a notification
    method: str
    params: dict[str, Any]


class _Batch:
    def __init__(self, due: list[Id], urgent: list[Id], answers: list[Message]) -> None:
        self.due, self.urgent, self.answers = due, urgent, answers


class Channel:
    """Any thread may answer. The answers to a batch go out together, once the last is given.

    The caller takes an urgent request's answer as sent when `answer` returns. So that answer waits
    only a moment for the rest of its batch, and slower ones follow in a second array.
    """

    def __init__(
        self, source: BinaryIO, sink: BinaryIO, is_urgent: Callable[[Request], bool]
    ) -> None:
        self._source, self._sink, self._is_urgent = source, sink, is_urgent
        self._writing = threading.Condition()
        self._batches: list[_Batch] = []
        self.takes_batches = False
        self.in_every_result: Message = {}

    def __iter__(self) -> Iterator[Request]:
        """The well-formed requests. The others are answered here."""
        while line := self._source.readline(RPC_LINE_BYTES):
            if len(line) == RPC_LINE_BYTES and not line.endswith(b"\n"):
                while line and not line.endswith(b"\n"):
                    line = self._source.readline(RPC_LINE_BYTES)
                self.fail(None, PARSE_ERROR, f"A line may have {RPC_LINE_BYTES:,} bytes.")
            elif line.strip():
                yield from self._requests_in(line)

    def _requests_in(self, line: bytes) -> list[Request]:
        try:
            message = json.loads(line.removeprefix(BOM_UTF8).decode())
        except (ValueError, RecursionError):
            self.fail(None, PARSE_ERROR, "The line is not JSON in UTF-8.")
            return []
        if not isinstance(message, list):
            parsed = _parse(message)
        elif not self.takes_batches:
            parsed = _error(None, INVALID_REQUEST, "Only MCP 2025-03-26 has batches.")
        elif not 0 < len(message) <= _BATCH_MESSAGES:
            parsed = _error(None, INVALID_REQUEST, f"A batch has 1 to {_BATCH_MESSAGES} messages.")
        else:
            return self._open_batch([*map(_parse, message)])
        if isinstance(parsed, dict):
            self._write(parsed)
        return [parsed] if isinstance(parsed, Request) else []

    def _open_batch(self, parsed: list[Request | Message | None]) -> list[Request]:
        """Its requests, with the urgent ones last, so that the others are under way by then."""
        requests = sorted(
            (each for each in parsed if isinstance(each, Request)), key=self._is_urgent
        )
        batch = _Batch(
            due=[each.id for each in requests if each.id is not None],
            urgent=[each.id for each in requests if self._is_urgent(each)],
            answers=[each for each in parsed if isinstance(each, dict)],
        )
        with self._writing:
            self._batches.append(batch)
            self._settle(batch)
        return requests

    def answer(self, id_: Id, result: Message) -> None:
        self._respond(id_, {"jsonrpc": "2.0", "id": id_, "result": self.in_every_result | result})

    def fail(self, id_: Id, code: int, message: str, data: object = None) -> None:
        self._respond(id_, _error(id_, code, message, data))

    def notify(self, method: str, params: Message) -> None:
        self._write({"jsonrpc": "2.0", "method": method, "params": params})

    def forget(self, id_: object) -> None:
        """A cancelled request gets no answer, so its batch must not wait for one."""
        with self._writing:
            if batch := self._take_from_batch(id_):
                self._settle(batch)

    def close(self) -> None:
        """Send the answers that still wait for the rest of their batch."""
        with self._writing:
            for batch in self._batches:
                self._flush(batch)

    def _respond(self, id_: Id, message: Message) -> None:
        with self._writing:
            if (batch := self._take_from_batch(id_)) is None:
                self._write(message)
                return
            batch.answers.append(message)
            self._settle(batch)
            if id_ in batch.urgent:
                self._writing.wait_for(lambda: not batch.due, _BATCH_GRACE_S)
                self._flush(batch)

    def _take_from_batch(self, id_: Any) -> _Batch | None:
        batch = next((each for each in self._batches if id_ in each.due), None)
        if batch:
            batch.due.remove(id_)
        return batch

    def _settle(self, batch: _Batch) -> None:
        if not batch.due:
            self._batches = [each for each in self._batches if each.due]
            self._writing.notify_all()
            self._flush(batch)

    def _flush(self, batch: _Batch) -> None:
        if batch.answers:
            self._write(batch.answers)
            batch.answers.clear()

    def _write(self, message: Message | list[Message]) -> None:
        line = _encode(message).encode() + b"\n"
        with self._writing:
            self._sink.write(line)
            self._sink.flush()


def _parse(message: object) -> Request | Message | None:
    """A request, or the error that answers it, or None for a response."""
    fields = message if isinstance(message, dict) else {}
    if "method" not in fields and ("result" in fields or "error" in fields):
        return None
    id_, method, params = fields.get("id"), fields.get("method"), fields.get("params") or {}
    if isinstance(id_, Id) and isinstance(method, str) and isinstance(params, dict):
        return Request(id_, method, params)
    return _error(id_ if isinstance(id_, Id) else None, INVALID_REQUEST, "That is no request.")


def _error(id_: Id, code: int, message: str, data: object = None) -> Message:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": id_, "error": error}
