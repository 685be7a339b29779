"""Calls to the shared daemon, about what Codex writes nowhere."""

import _socket  # `socket` would add 0.5 MB to the courier of a thread outside the daemon
import json
import os
from contextlib import closing

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.core.version import VERSION

GREETING = {"clientInfo": {"name": "peerpost", "version": VERSION}}
_TIMEOUT_S = 1
_LOOPBACK = "127.0.0.1"


def _ask(root: str, method: str, **params: str) -> Row:
    """Call a method of the daemon. The result is empty if it does not answer."""
    from peerpost.host.websocket import WebSocket

    path = os.path.join(root, "app-server-control", "app-server-control.sock")
    try:
        with closing(WebSocket(path, _TIMEOUT_S)) as daemon:
            for number, call in enumerate([("initialize", GREETING), (method, params)]):
                daemon.send(json.dumps({"id": number, "method": call[0], "params": call[1]}))
                while (answer := rows.parse(daemon.receive())).get("id") != number:
                    pass
    except OSError:
        return {}
    return rows.part(answer, "result")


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
    if known_port and not _is_closed(known_port):
        return False
    port = window_port(root, thread_id)
    return port is not None and _is_closed(port)


def _is_closed(port: int) -> bool:
    try:
        with closing(_socket.socket()) as probe:
            probe.settimeout(_TIMEOUT_S)
            probe.connect((_LOOPBACK, port))
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False
