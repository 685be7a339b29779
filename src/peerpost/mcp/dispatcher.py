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

from peerpost.actions import serving
from peerpost.actions.calls import HostCall, Runtime, Timeout, open_runtime
from peerpost.core import limits, wording
from peerpost.core.errors import EnvironmentFault, PeerpostError, unexpected
from peerpost.core.names import TERMINAL
from peerpost.mcp import catalog, jsonrpc, tools
from peerpost.mcp.jsonrpc import Channel, Id, Request

_HOOK = "hook"  # called by the client's hooks, and not listed, so that no model sees it
_FAREWELL_S = 2
_SHORTENED = (
    "The wait was ended early, since this client allows a call no longer. To wait on, call inbox "
    "with wait; send nothing again."
)


class _Job(NamedTuple):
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
        self._runtime = open_runtime(folder, limits.HOOK_LOCK_WAIT_S)
        if client is None and as_name is None:  # registered by hand, with neither flag
            with suppress(PeerpostError):
                client = serving.surrounding_client(self._runtime)
        self._channel = channel
        self._as_name = TERMINAL if as_name is None else as_name
        self._spare_runtimes: list[Runtime] = []
        self._waits: dict[Id, Timeout] = {}
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._courier = serving.Courier(self._runtime, client) if client else None
        self._is_closing = False
        self._start(self._run_in_order)
        if self._courier:
            self._start(self._carry)
        else:
            # So that others can write to the mailbox before its host has called a tool.
            with suppress(PeerpostError):
                HostCall(self._runtime, self._as_name)

    def _start(self, work: Any, *arguments: Any) -> None:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _carry(self) -> None:
        assert self._courier
        self._courier.loop.run()
        if not self._is_closing:
            os._exit(0)  # the client is gone

    def call(self, request: Request) -> None:
        name, params = request.params.get("name"), request.params
        arguments, meta = params.get("arguments") or {}, params.get("_meta") or {}
        is_known = name in [*catalog.TOOLS] or (name == _HOOK and self._courier)
        if not (is_known and isinstance(arguments, dict) and isinstance(meta, dict)):
            message = f"The tools are {', '.join(catalog.TOOLS)}; arguments are an object."
            self._channel.fail(request.id, jsonrpc.INVALID_PARAMS, message)
        elif name == _HOOK:
            self._reply(
                request.id, "{}" if (answer := self.hook(arguments, meta)) is None else answer
            )
        else:
            wanted = arguments.get("wait")
            wanted_s = wanted if isinstance(wanted, int | float) and wanted < 10**9 else 0
            wait_s = min(wanted_s, self._courier.longest_wait_s if self._courier else math.inf)
            if name == "worker":  # within every client's limit
                wait_s = wanted_s = limits.LAUNCH_WAIT_IN_TOOL_S
            job = _Job(request.id, str(name), arguments, meta, Timeout(wait_s), wait_s < wanted_s)
            if wait_s or arguments.get("all") or arguments.get("space") or name == "search":
                self._waits[request.id] = job.timeout
                self._start(self._run_with_a_runtime, job)
            else:
                self._jobs.put(job)

    def _run_in_order(self) -> None:
        while job := self._jobs.get():
            self._run_with_a_runtime(job)

    def cancel(self, id_: object) -> None:
        if isinstance(id_, Id) and (timeout := self._waits.get(id_)):
            timeout.cancel()

    def close(self) -> None:
        self._is_closing = True
        self._jobs.put(None)
        for timeout in list(self._waits.values()):
            if timeout.left_s:
                timeout.cancel()
        if self._courier:
            self._courier.loop.stop()
        deadline = time.monotonic() + _FAREWELL_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def hook(self, payload: Mapping[str, Any], meta: Mapping[str, Any]) -> str | None:
        assert self._courier
        return self._courier.answer_hook(payload, meta)

    def _run_with_a_runtime(self, job: _Job) -> None:
        try:
            runtime = self._spare_runtimes.pop()
        except IndexError:
            runtime = self._runtime.another()
        with suppress(BrokenPipeError):
            self._run(runtime, job)
        self._waits.pop(job.id, None)
        self._spare_runtimes.append(runtime)

    def _run(self, runtime: Runtime, job: _Job) -> None:
        has_replied = False
        try:
            with ExitStack() as afterwards:
                given = catalog.checked(job.name, job.arguments)
                call = (
                    self._courier.call(runtime, job.meta)
                    if self._courier
                    else HostCall(runtime, self._as_name)
                )
                text = tools.BY_NAME[job.name](tools.Use(call, given, job.timeout, afterwards))
                has_replied = True
                if not job.timeout.cancelled:
                    ran_out = job.is_shortened and not job.timeout.left_s
                    self._reply(job.id, f"{text}\n{_SHORTENED}" if ran_out else text)
        except BrokenPipeError:
            raise
        except Exception as error:
            fault = error if isinstance(error, PeerpostError) else unexpected(error)
            if isinstance(fault, EnvironmentFault):
                serving.record_fault(runtime, f"the {job.name} tool", error)
            if not has_replied:  # otherwise it could not be acknowledged, and is shown again
                self._reply(job.id, f"{fault.code}: {wording.refusal(fault)}", is_error=True)

    def _reply(self, id_: Id, text: str, *, is_error: bool = False) -> None:
        self._channel.answer(
            id_, {"content": [{"type": "text", "text": text}], "isError": is_error}
        )
