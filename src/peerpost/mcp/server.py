"""`peerpost mcp`: a session's courier, or with `--as` a mailbox for any MCP host.

The rest is loaded at the first call, so that the handshake holds up no client's start.
Up to MCP 2025-11-25 a connection begins with `initialize`. In 2026-07-28 there is no handshake, and
each request names its revision in `_meta`.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from peerpost.actions import CLIENTS, traits_of
from peerpost.core.version import VERSION
from peerpost.host import termination
from peerpost.mcp import catalog, jsonrpc
from peerpost.mcp.jsonrpc import Channel, Request

if TYPE_CHECKING:
    from peerpost.mcp.dispatcher import Dispatcher

_WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_WITH_BATCHES = "2025-03-26"
_STATELESS = "2026-07-28"
_REVISIONS = (_STATELESS, *_WITH_HANDSHAKE)
_UNSUPPORTED_REVISION = -32022
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "peerpost", "version": VERSION}
_IN_EVERY_RESULT = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
# Instructions can hold a session's brief, and a client that had the tools might start no courier.
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


def serve(folder: str | None, as_name: str | None, client: str | None) -> int:
    if client not in (None, *CLIENTS):
        print(f"peerpost: --client is one of {', '.join(CLIENTS)}.", file=sys.stderr)
        return 2
    channel = Channel(sys.stdin.buffer, sys.stdout.buffer, is_urgent=_takes_mail)
    server = Server(channel, folder, as_name, client)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.interrupt)
    if client and not as_name:
        termination.watch()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        server.run()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        server.finish()
    os._exit(0)  # the interpreter's own shutdown would wait for a lock on standard input


def _takes_mail(request: Request) -> bool:
    """Whether the answer can hold mail, which a mailbox acknowledges as soon as it is given."""
    name, arguments = request.params.get("name"), request.params.get("arguments")
    return name == "inbox" or (isinstance(arguments, dict) and bool(arguments.get("ask")))


class Server:
    def __init__(
        self, channel: Channel, folder: str | None, as_name: str | None, client: str | None
    ) -> None:
        self._channel, self._folder = channel, folder
        self._client = None if as_name else client
        self._as_name = as_name
        self._dispatcher: Dispatcher | None = None
        self._opening = threading.Lock()
        self._revision: str | None = None
        self._is_interrupted = False

    def interrupt(self, _number: int, _frame: object) -> None:
        """Only the first signal counts. In a shutdown the client adds its own at once."""
        if not self._is_interrupted:
            self._is_interrupted = True
            raise KeyboardInterrupt

    def run(self) -> None:
        for request in self._channel:
            if request.id is not None:
                self._answer(request)
            elif request.method == "notifications/cancelled":
                self.dispatcher().cancel(request.params.get("requestId"))
                self._channel.forget(request.params.get("requestId"))

    def finish(self) -> None:
        self._is_interrupted = True
        if self._dispatcher:
            self._dispatcher.close()
        self._channel.close()

    def dispatcher(self) -> "Dispatcher":
        with self._opening:
            if self._dispatcher is None:
                from peerpost.mcp.dispatcher import Dispatcher

                self._dispatcher = Dispatcher(
                    self._channel, self._folder, self._as_name, self._client
                )
            return self._dispatcher

    def _answer(self, request: Request) -> None:
        if request.method == "initialize":
            wanted = request.params.get("protocolVersion")
            revision = wanted if wanted in _WITH_HANDSHAKE else _WITH_HANDSHAKE[0]
            self._speak(revision)
            greeting = {"protocolVersion": revision, "serverInfo": _SERVER, **self._introduction()}
            self._channel.answer(request.id, greeting)
        elif self._admits(request):
            self._dispatch(request)

    def _admits(self, request: Request) -> bool:
        """Check the revision that a request names, and answer it if that cannot be served."""
        meta = request.params.get("_meta")
        meta = meta if isinstance(meta, dict) else {}
        revision = meta.get(f"{_META}protocolVersion")
        if self._revision in _WITH_HANDSHAKE or (revision is None and self._revision is None):
            return True
        if not (isinstance(revision, str) and f"{_META}clientCapabilities" in meta):
            message = f"`_meta` needs {_META}protocolVersion and {_META}clientCapabilities."
            self._channel.fail(request.id, jsonrpc.INVALID_PARAMS, message)
            return False
        if revision != _STATELESS:
            message = f"Name {_STATELESS}, or begin with `initialize`."
            data = {"supported": _REVISIONS, "requested": revision}
            self._channel.fail(request.id, _UNSUPPORTED_REVISION, message, data)
            return False
        self._speak(revision)
        return True

    def _speak(self, revision: str) -> None:
        if self._revision is None:
            # Mail must move even if the client never calls a tool.
            threading.Timer(0.05, self.dispatcher).start()
        self._revision = revision
        self._channel.takes_batches = revision == _WITH_BATCHES
        self._channel.in_every_result = _IN_EVERY_RESULT if revision == _STATELESS else {}

    def _dispatch(self, request: Request) -> None:
        channel, is_stateless = self._channel, self._revision == _STATELESS
        match request.method:
            case "tools/call":
                self.dispatcher().call(request)
            case "tools/list":
                tools = catalog.listing(traits_of(self._client).tool_meta if self._client else {})
                channel.answer(
                    request.id, {"tools": tools, **(_NOT_CACHED if is_stateless else {})}
                )
            case "ping" if not is_stateless:
                channel.answer(request.id, {})
            case "server/discover" if is_stateless:
                offer = {"supportedVersions": _REVISIONS, **self._introduction(), **_NOT_CACHED}
                channel.answer(request.id, offer)
            case "subscriptions/listen" if is_stateless:
                # The tools never change, so the stream stays open and carries nothing.
                agreed = {"notifications": {}, "_meta": {f"{_META}subscriptionId": request.id}}
                channel.notify("notifications/subscriptions/acknowledged", agreed)
            case _:
                channel.fail(request.id, jsonrpc.METHOD_NOT_FOUND, "peerpost has no such method.")

    def _introduction(self) -> dict[str, Any]:
        instructions = "\n".join(filter(None, [catalog.INSTRUCTIONS, self._brief()]))
        return {"capabilities": {"tools": {}}, "instructions": instructions}

    def _brief(self) -> str:
        """For a client whose own start hook cannot carry one."""
        payload = self._client and traits_of(self._client).handshake_hook
        return (self.dispatcher().hook(payload, {}) if payload else None) or ""
