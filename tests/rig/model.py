"""A scripted model server. Its request log is the truth about what a model was given.

A test scripts it with `model.on(trigger, *steps)`. When the trigger shows up in the new part of
a request, the steps answer that request and the following ones of the same conversation.
Each API is a module in `wires/` with `parse(headers, body)` and `stream(request, step)`.
"""

import importlib
import json
import pkgutil
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig import wires
from tests.rig.waiting import until


@dataclass
class Request:
    session_id: str
    texts: list  # every piece of text in the conversation, in order
    fresh_texts: list  # the pieces after the model's last answer
    tools: list
    subagent: bool = False
    side_call: bool = False  # titles and summaries: no turn of the conversation
    body: dict = field(default_factory=dict, repr=False)
    answered: bool = False
    tokens: int = 10  # the size that the server reports for it
    at: float = field(default_factory=time.monotonic)

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def fresh(self):
        return "\n".join(self.fresh_texts)


@dataclass
class Say:
    text: str = "ok"


class Call:
    """Call the tool whose name is, or ends in, `tool`."""

    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments = tool, arguments

    def name_in(self, request):
        if self.tool in request.tools:
            return self.tool
        return next((n for n in request.tools if n.endswith(f"_{self.tool}")), self.tool)


@dataclass
class Fail:
    status: int = 400


@dataclass
class Stall:
    """Send nothing until released, then do `then`; with no `then`, never answer."""

    then: object = None
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


class Model:
    def __init__(self):
        self.log = []
        self.tokens = 10
        self._rules = []
        self._plans = {}
        self._stalls = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def on(self, trigger, *steps, session=None, times=1):
        """A step may be a function of the request that returns a step."""
        with self._lock:
            self._rules.extend([(trigger, steps, session)] * times)

    def requests(self, session_id):
        """The turns of the session's main conversation."""
        return [
            r for r in self.log if r.session_id == session_id and not (r.subagent or r.side_call)
        ]

    def answered_with(self, session_id, text):
        return [r for r in self.requests(session_id) if r.answered and text in r.text]

    def close(self):
        for stall in self._stalls:
            stall.release.set()
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, session_id, text, explain=None):
        """The first answered request of the session that held `text`."""
        return until(lambda: self.answered_with(session_id, text), explain=explain)[0]

    def _step_for(self, request):
        with self._lock:
            self.log.append(request)
            request.tokens = self.tokens
            if request.side_call:
                return Say("A summary")
            plan = self._plans.setdefault((request.session_id, request.subagent), [])
            for rule in self._rules:
                trigger, steps, session = rule
                if trigger in request.fresh and session in (None, request.session_id):
                    self._rules.remove(rule)
                    plan[:0] = steps
                    break
            step = plan.pop(0) if plan else Say()
        return step(request) if callable(step) else step


def _handler(model):
    modules = [
        importlib.import_module(f"{wires.__name__}.{found.name}")
        for found in pkgutil.iter_modules(wires.__path__)
    ]
    wire_by_path = {wire.PATH: wire for wire in modules}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            wire = wire_by_path.get(self.path.partition("?")[0])
            if wire is None:
                return self.send_error(404)
            request = wire.parse(self.headers, json.loads(body))
            step = model._step_for(request)
            if isinstance(step, Stall):
                model._stalls.append(step)
                step.reached.set()
                step.release.wait()
                step = step.then(request) if callable(step.then) else step.then
            if isinstance(step, Fail):
                error = {"type": "invalid_request_error", "message": "scripted failure"}
                self._send(step.status, "application/json", json.dumps({"error": error}))
            elif step is not None:
                request.answered = True
                self._send(200, "text/event-stream", "".join(wire.stream(request, step)))
            return None

        def _send(self, status, content_type, text):
            payload = text.encode()
            try:
                self.send_response(status)
                self.send_header("content-type", content_type)
                self.send_header("content-length", str(len(payload)))
                self.end_headers()
                self.wfile.write(payload)
            except OSError:
                pass  # the test killed the client

        def log_message(self, *_):
            pass

    return Handler
