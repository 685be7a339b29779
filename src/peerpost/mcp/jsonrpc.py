"""JSON-RPC, one message a line. The SDK's server would cost each session 1 s and 70 MB."""

import json
from _thread import allocate_lock
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from peerpost.core.limits import RPC_LINE_BYTES

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602

Id = str | int | None
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Request(NamedTuple):
    id: Id  # None in a notification
    method: str
    params: dict[str, Any]


class Channel:
    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._writing = allocate_lock()

    def __iter__(self) -> Iterator[Request]:
        """The well-formed requests. The others are answered here."""
        while line := self._source.readline(RPC_LINE_BYTES):
            if len(line) == RPC_LINE_BYTES and not line.endswith(b"\n"):
                while line and not line.endswith(b"\n"):
                    line = self._source.readline(RPC_LINE_BYTES)
                self.fail(None, PARSE_ERROR, f"A line may have {RPC_LINE_BYTES:,} bytes.")
            elif line.strip() and (request := self._parse(line)):
                yield request

    def _parse(self, line: bytes) -> Request | None:
        try:
            message = json.loads(line.removeprefix(BOM_UTF8).decode())
        except (ValueError, RecursionError):
            self.fail(None, PARSE_ERROR, "The line is not JSON in UTF-8.")
            return None
        fields = message if isinstance(message, dict) else {}
        if "method" not in fields and ("result" in fields or "error" in fields):
            return None
        id_, method, params = fields.get("id"), fields.get("method"), fields.get("params") or {}
        if isinstance(id_, Id) and isinstance(method, str) and isinstance(params, dict):
            return Request(id_, method, params)
        self.fail(id_ if isinstance(id_, Id) else None, INVALID_REQUEST, "That is no request.")
        return None

    def answer(self, id_: Id, result: Any) -> None:
        self._write({"jsonrpc": "2.0", "id": id_, "result": result})

    def fail(self, id_: Id, code: int, message: str) -> None:
        self._write({"jsonrpc": "2.0", "id": id_, "error": {"code": code, "message": message}})

    def _write(self, message: dict[str, Any]) -> None:
        line = _encode(message).encode() + b"\n"
        with self._writing:
            self._sink.write(line)
            self._sink.flush()
