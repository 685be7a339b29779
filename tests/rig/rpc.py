"""`peerpost mcp` as a process, spoken to line by line."""

import itertools
import json
import subprocess
import sys

from tests.rig import fixtures
from tests.rig.home import PEERPOST


class Server:
    def __init__(self, home, *arguments, command=(PEERPOST,), handshake=True):
        self.process = home.spawn(
            *command, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._ids = itertools.count(1)
        if handshake:
            self.greeting = self.request("initialize", protocolVersion="2025-06-18")["result"]

    def write(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def begin(self, method, /, **params):
        id_ = next(self._ids)
        self.write({"jsonrpc": "2.0", "id": id_, "method": method, "params": params})
        return id_

    def request(self, method, /, **params):
        id_ = self.begin(method, **params)
        response = self.read()
        assert response["id"] == id_, response
        return response

    def call(self, tool, /, *, fails=False, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)["result"]
        assert result["isError"] == fails, result
        return result["content"][0]["text"]


def host(home, name):
    return Server(home, "--as", name, "mcp")


def courier(home, name=None, **fields):
    """A real courier, by the registered command, under a shell that stands in for the client."""
    registered = [sys.executable, "-E", "-P", "-m", "peerpost", "--home", home.state]
    parent = ["sh", "-c", '"$@"; exit', "sh"]
    server = Server(home, "mcp", "--client", "claude-code", command=[*parent, *registered])
    server.session = fixtures.running(home, name, process=server.process, **fields)
    return server
