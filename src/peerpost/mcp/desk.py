"""Running tool calls and hooks. Whatever may take long gets a thread, so that it blocks nothing."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from peerpost.clients.protocol import Depth
from peerpost.core import limits
from peerpost.core.errors import PeerpostError, unexpected
from peerpost.core.names import TERMINAL
from peerpost.courier import hooks
from peerpost.courier.carrier import Carrier
from peerpost.mail import inbox
from peerpost.mcp import catalog, jsonrpc, tools
from peerpost.mcp.jsonrpc import Channel, Id, Request
from peerpost.runtime import wording
from peerpost.runtime.context import Office
from peerpost.runtime.listening import Patience
from peerpost.sessions import callers

_HOOK = "hook"  # called by the client's hooks, and not listed, so that no model sees it
_GLANCING = ("send", "search")  # they look further by themselves, where they must
_FAREWELL_S = 2


class Desk:
    def __init__(
        self, channel: Channel, folder: str | None, as_name: str | None, client: str | None
    ) -> None:
        self._office = Office(folder)
        if client is None and as_name is None:  # registered by hand, with neither flag
            with suppress(PeerpostError):
                client = callers.surrounding_client(self._office)
        self._channel, self._client = channel, client
        self._as_name = TERMINAL if as_name is None else as_name
        self._spare_offices: list[Office] = []
        self._waits: dict[Id, Patience] = {}
        self._threads: list[threading.Thread] = []
        self._carrier = Carrier(self._office.folder, client) if client else None
        self._is_closing = False
        if self._carrier:
            self._start(self._carry)
        else:
            # So that others can write to the mailbox before its host has called a tool.
            with suppress(PeerpostError):
                callers.of_host(self._office, self._as_name)

    def _start(self, work: Any, *arguments: Any) -> None:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _carry(self) -> None:
        assert self._carrier
        self._carrier.run()
        if not self._is_closing:
            os._exit(0)  # the client is gone

    def call(self, request: Request) -> None:
        name, params = request.params.get("name"), request.params
        arguments, meta = params.get("arguments") or {}, params.get("_meta") or {}
        is_known = name in (*catalog.TOOLS, *[_HOOK] * bool(self._client))
        if not (is_known and isinstance(arguments, dict) and isinstance(meta, dict)):
            message = f"The tools are {', '.join(catalog.TOOLS)}; arguments are an object."
            self._channel.fail(request.id, jsonrpc.INVALID_PARAMS, message)
        elif name == _HOOK:
            self._reply(request.id, self.hook(arguments, meta, on_fault="{}"))
        elif arguments.get("wait") or arguments.get("all") or name == "search":
            wait_s = arguments.get("wait")
            patience = Patience(wait_s if isinstance(wait_s, int | float) and wait_s < 10**9 else 0)
            self._waits[request.id] = patience
            self._start(self._run_aside, request.id, name, arguments, meta, patience)
        else:
            self._run(self._office, request.id, str(name), arguments, meta, Patience(0))

    def cancel(self, id_: object) -> None:
        if isinstance(id_, Id) and (patience := self._waits.get(id_)):
            patience.cancel()

    def close(self) -> None:
        self._is_closing = True
        for patience in list(self._waits.values()):
            if patience.left_s:
                patience.cancel()
        if self._carrier:
            self._carrier.stop()
        deadline = time.monotonic() + _FAREWELL_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any], on_fault: str = "") -> str:
        assert self._client
        assert self._carrier
        try:
            self._office.store.lock_wait_s = limits.HOOK_LOCK_WAIT_S
            output = hooks.handle(self._office, self._client, payload, meta, self._carrier.nudge)
            self._office.store.lock_wait_s = limits.STORE_LOCK_WAIT_S
        except Exception:  # a fault of ours never blocks a prompt; a tool call will name it
            self._office.close()
            self._office = Office(self._office.folder)
            return on_fault
        return output.stdout

    def _run_aside(self, *call: Any) -> None:
        try:
            office = self._spare_offices.pop()
        except IndexError:
            office = Office(self._office.folder)
        with suppress(OSError):
            self._run(office, *call)
        self._waits.pop(call[0], None)
        self._spare_offices.append(office)

    def _run(
        self,
        office: Office,
        id_: Id,
        name: str,
        arguments: Mapping[str, Any],
        meta: Mapping[str, Any],
        patience: Patience,
    ) -> None:
        with ExitStack() as stack:
            try:
                given = catalog.checked(name, arguments)
                office.store.check_format()
                caller = self._caller(
                    office, meta, Depth.NAMES if name in _GLANCING else Depth.LIVE
                )
                result = tools.BY_NAME[name](tools.Call(office, caller, given, patience, stack))
            except Exception as error:
                fault = error if isinstance(error, PeerpostError) else unexpected(error)
                self._reply(id_, f"{fault.code}: {wording.refusal(fault)}", is_error=True)
                return
            if patience.cancelled:
                return
            self._reply(id_, result.text)
            if result.collected:
                with suppress(PeerpostError):  # unacknowledged, it is shown again
                    inbox.acknowledge(office, caller, list(result.collected))

    def _caller(self, office: Office, meta: Mapping[str, Any], depth: Depth) -> callers.Caller:
        if not (self._client and self._carrier):
            return callers.of_host(office, self._as_name)
        caller = callers.of_tool_call(office, self._client, meta, depth)
        if not caller.subagent:
            self._carrier.nudge(meta, caller.id)
        return caller

    def _reply(self, id_: Id, text: str, *, is_error: bool = False) -> None:
        self._channel.answer(
            id_, {"content": [{"type": "text", "text": text}], "isError": is_error}
        )
