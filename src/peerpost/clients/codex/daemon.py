"""Calls to the shared daemon, about what Codex writes nowhere."""

import _socket  # `socket` would add 0.5 MB to the courier of a thread outside the daemon
import json
import os
from contextlib import closing, suppress

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core.version import VERSION

# The daemon takes its first client's name as the origin of every later thread, the person's too.
# This is the name that it knows not to take.
GREETING = {
    "clientInfo": {"name": "codex_app_server_daemon", "title": "peerpost", "version": VERSION}
}
_TIMEOUT_S = 1
_TURN_START_S = 20
_LOOPBACK = "127.0.0.1"


class Connection:
    """Raises OSError. It answers none of the daemon's requests, such as those for approval."""

    def __init__(self, root: str, timeout_s: float = _TIMEOUT_S) -> None:
        from peerpost.host.websocket import WebSocket

        path = os.path.join(root, "app-server-control", "app-server-control.sock")
        self._socket, self._calls = WebSocket(path, timeout_s), 0
        try:
            self.call("initialize", **GREETING)
        except OSError:
            self.close()
            raise

    def call(self, method: str, **params: object) -> Row:
        self._calls += 1
        self._socket.send(json.dumps({"id": self._calls, "method": method, "params": params}))
        answer: Row = {}
        while answer.get("id") != self._calls or "method" in answer:
            answer = rows.parse(self._socket.receive())
        if "error" in answer:
            raise OSError(f"Codex refused {method}: {rows.part(answer, 'error').get('message')}")
        return rows.part(answer, "result")

    def close(self) -> None:
        self._socket.close()


def _ask(root: str, method: str, **params: str) -> Row:
    """Call a method of the daemon. The result is empty if it does not answer."""
    with suppress(OSError), closing(Connection(root)) as daemon:
        return daemon.call(method, **params)
    return {}


def is_running(root: str) -> bool:
    return bool(_ask(root, "thread/loaded/list"))


def start_turn(root: str, thread_id: str, text: str) -> None:
    """Unlike the queue, this works after a turn that was cut short. Raises OSError."""
    with closing(Connection(root, _TURN_START_S)) as daemon:
        daemon.call("turn/start", threadId=thread_id, input=[{"type": "text", "text": text}])


def thread(root: str, thread_id: str) -> Row:
    return rows.part(_ask(root, "thread/read", threadId=thread_id), "thread")


def set_name(root: str, thread_id: str, name: str) -> None:
    _ask(root, "thread/name/set", threadId=thread_id, name=name)


def waits_for_person(root: str, thread_id: str) -> bool:
    return "waitingOn" in str(rows.part(thread(root, thread_id), "status").get("activeFlags"))


def window_port(root: str, thread_id: str) -> int | None:
    """Find the port on which a terminal window serves its thread tools while it is open."""
    status = _ask(
        root,
        "mcpServerStatus/list",
        threadId=thread_id,
        serverName="codex_tui",
        detail="toolsAndAuthOnly",
    )
    for server in rows.parts(status, "data"):
        port = (rows.text(server, "httpOrigin") or "").removeprefix(f"http://{_LOOPBACK}:")
        if server.get("name") == "codex_tui" and port.isdecimal() and int(port) < 2**16:
            return int(port)
    return None


def window_is_closed(root: str, thread_id: str, known_port: int | None) -> bool:
    """Whether the thread's window is surely closed, and it was not resumed in another."""
    if known_port and not is_closed(known_port):
        return False
    port = window_port(root, thread_id)
    return port is not None and is_closed(port)


def is_closed(port: int) -> bool:
    try:
        with closing(_socket.socket()) as probe:
            probe.settimeout(_TIMEOUT_S)
            probe.connect((_LOOPBACK, port))
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False
