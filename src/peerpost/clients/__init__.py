"""The list of clients. Each is a package that implements `protocol.Client`."""

from importlib import import_module

from peerpost.clients.protocol import Client, Surroundings

PACKAGES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "pi": "pi",
    "goose": "goose",
}


def connect(name: str, surroundings: Surroundings) -> Client:
    client: Client = import_module(f"{__name__}.{PACKAGES[name]}").connect(surroundings)
    return client
