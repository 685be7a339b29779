"""`peerpost mcp`: a session's courier, or with `--as` a mailbox for any MCP host.

The office is loaded at the first call, so that the handshake holds up no client's start.
"""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from peerpost.clients import PACKAGES, package
from peerpost.core.version import VERSION
from peerpost.mcp import catalog, jsonrpc
from peerpost.mcp.jsonrpc import Channel, Request

if TYPE_CHECKING:
    from peerpost.mcp.desk import Desk

_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")


def serve(folder: str | None, as_name: str | None, client: str | None) -> int:
    if client not in (None, *PACKAGES):
        print(f"peerpost: --client is one of {', '.join(PACKAGES)}.", file=sys.stderr)
        return 2
    server = Server(Channel(sys.stdin.buffer, sys.stdout.buffer), folder, as_name, client)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        server.run()
    with suppress(KeyboardInterrupt):
        server.finish()
    os._exit(0)  # the interpreter's own shutdown would wait for a lock on standard input


class Server:
    def __init__(
        self, channel: Channel, folder: str | None, as_name: str | None, client: str | None
    ) -> None:
        self._channel, self._folder = channel, folder
        self._client = None if as_name else client
        self._as_name = as_name
        self._desk: Desk | None = None
        self._opening = threading.Lock()

    def run(self) -> None:
        for request in self._channel:
            if request.id is not None:
                self._answer(request)
            elif request.method == "notifications/cancelled":
                self.desk().cancel(request.params.get("requestId"))

    def finish(self) -> None:
        if self._desk:
            self._desk.close()

    def desk(self) -> "Desk":
        with self._opening:
            if self._desk is None:
                from peerpost.mcp.desk import Desk

                self._desk = Desk(self._channel, self._folder, self._as_name, self._client)
            return self._desk

    def _answer(self, request: Request) -> None:
        if request.method == "initialize":
            self._channel.answer(request.id, self._greeting(request.params))
            # Mail must move even if the client never calls a tool.
            threading.Timer(0.05, self.desk).start()
        elif request.method == "tools/list":
            meta = package(self._client).TOOL_META if self._client else {}
            self._channel.answer(request.id, {"tools": catalog.listing(meta)})
        elif request.method == "ping":
            self._channel.answer(request.id, {})
        elif request.method == "tools/call":
            self.desk().call(request)
        else:
            self._channel.fail(request.id, jsonrpc.METHOD_NOT_FOUND, "peerpost has no such method.")

    def _greeting(self, params: Mapping[str, Any]) -> dict[str, Any]:
        wanted = params.get("protocolVersion")
        return {
            "protocolVersion": wanted if wanted in _PROTOCOLS else _PROTOCOLS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "peerpost", "version": VERSION},
            "instructions": "\n".join(filter(None, [catalog.INSTRUCTIONS, self._brief()])),
        }

    def _brief(self) -> str:
        """For a client whose own start hook cannot carry one."""
        payload = self._client and getattr(package(self._client), "HANDSHAKE_HOOK", None)
        return self.desk().hook(payload, {}) if payload else ""
