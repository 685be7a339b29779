"""Running tool calls and hooks.

A person's prompt waits for its hook, so the thread that reads requests answers hooks and nothing
else. Tools run in order on a second thread, and a call that waits gets a thread of its own.
"""

import math
import os
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

from peerpost.core import limits, wording
from peerpost.core.errors import EnvironmentFault, PeerpostError, unexpected
from peerpost.core.names import TERMINAL
from peerpost.courier import hooks
from peerpost.courier.loop import DeliveryLoop
from peerpost.mail import inbox
from peerpost.mcp import catalog, jsonrpc, tools
from peerpost.mcp.jsonrpc import Channel, Id, Request
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import callers

_HOOK = "hook"  # called by the client's hooks, and not listed, so that no model sees it
_FAREWELL_S = 2
_SHORTENED = (
    "The wait was ended early, since this client allows a call no longer. To wait on, call inbox "
    "with wait; send nothing again."
)


class _Call(NamedTuple):
    id: Id
    name: str
    arguments: Mapping[str, Any]
    meta: Mapping[str, Any]
    timeout: Timeout
    is_shortened: bool  # it asked for a longer wait than its client allows


class Dispatcher:
    def __init__(
        self, channel: Channel, folder: str | None, as_name: str | None, client: str | None
    ) -> None:
        self._runtime = Runtime(folder, lock_wait_s=limits.HOOK_LOCK_WAIT_S)
        if client is None and as_name is None:  # registered by hand, with neither flag
            with suppress(PeerpostError):
                client = callers.surrounding_client(self._runtime)
        self._channel, self._client = channel, client
        self._as_name = TERMINAL if as_name is None else as_name
        self._spare_runtimes: list[Runtime] = []
        self._waits: dict[Id, Timeout] = {}
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._loop = DeliveryLoop(self._runtime.folder, client) if client else None
        self._is_closing = False
        self._start(self._run_in_order)
        if self._loop:
            self._start(self._carry)
        else:
            # So that others can write to the mailbox before its host has called a tool.
            with suppress(PeerpostError):
                callers.of_host(self._runtime, self._as_name)

    def _start(self, work: Any, *arguments: Any) -> None:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _carry(self) -> None:
        assert self._loop
        self._loop.run()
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
        else:
            wanted = arguments.get("wait")
            wanted_s = wanted if isinstance(wanted, int | float) and wanted < 10**9 else 0
            wait_s = min(wanted_s, self._longest_wait_s())
            call = _Call(request.id, str(name), arguments, meta, Timeout(wait_s), wait_s < wanted_s)
            if wait_s or arguments.get("all") or arguments.get("space") or name == "search":
                self._waits[request.id] = call.timeout
                self._start(self._run_with_a_runtime, call)
            else:
                self._calls.put(call)

    def _longest_wait_s(self) -> float:
        return self._runtime.client(self._client).longest_wait_s if self._client else math.inf

    def _run_in_order(self) -> None:
        while call := self._calls.get():
            self._run_with_a_runtime(call)

    def cancel(self, id_: object) -> None:
        if isinstance(id_, Id) and (timeout := self._waits.get(id_)):
            timeout.cancel()

    def close(self) -> None:
        self._is_closing = True
        self._calls.put(None)
        for timeout in list(self._waits.values()):
            if timeout.left_s:
                timeout.cancel()
        if self._loop:
            self._loop.stop()
        deadline = time.monotonic() + _FAREWELL_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any], on_fault: str = "") -> str:
        assert self._client
        assert self._loop
        try:
            output = hooks.handle(self._runtime, self._client, payload, meta, self._loop.nudge)
        except Exception as error:  # a fault of ours never blocks a prompt
            self._loop.note_fault("answering a hook", error)
            self._runtime.close()
            return on_fault
        return output.stdout

    def _run_with_a_runtime(self, call: _Call) -> None:
        try:
            runtime = self._spare_runtimes.pop()
        except IndexError:
            runtime = Runtime(self._runtime.folder)
        with suppress(BrokenPipeError):
            self._run(runtime, call)
        self._waits.pop(call.id, None)
        self._spare_runtimes.append(runtime)

    def _run(self, runtime: Runtime, call: _Call) -> None:
        with ExitStack() as stack:
            try:
                given = catalog.checked(call.name, call.arguments)
                caller = self._caller(runtime, call.meta)
                tool = tools.BY_NAME[call.name]
                result = tool(tools.Call(runtime, caller, given, call.timeout, stack))
            except Exception as error:
                fault = error if isinstance(error, PeerpostError) else unexpected(error)
                if isinstance(fault, EnvironmentFault):
                    faults.record(runtime.folder, f"the {call.name} tool", error)
                    runtime.close()
                self._reply(call.id, f"{fault.code}: {wording.refusal(fault)}", is_error=True)
                return
            if call.timeout.cancelled:
                return
            ran_out = call.is_shortened and not call.timeout.left_s
            self._reply(call.id, f"{result.text}\n{_SHORTENED}" if ran_out else result.text)
            try:
                inbox.acknowledge(runtime, caller, result.taken)
            except PeerpostError as error:  # the mail is shown again
                faults.record(runtime.folder, "acknowledging mail", error)

    def _caller(self, runtime: Runtime, meta: Mapping[str, Any]) -> callers.Caller:
        if not (self._client and self._loop):
            return callers.of_host(runtime, self._as_name)
        caller = callers.of_tool_call(runtime, self._client, meta)
        if not caller.subagent:
            self._loop.nudge(meta, caller.id)
        return caller

    def _reply(self, id_: Id, text: str, *, is_error: bool = False) -> None:
        self._channel.answer(
            id_, {"content": [{"type": "text", "text": text}], "isError": is_error}
        )
