"""The list of clients. Each is a package that implements `protocol.Client`."""

from importlib import import_module
from types import ModuleType

PACKAGES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "pi": "pi",
    "goose": "goose",
}


def package(client: str) -> ModuleType:
    return import_module(f"{__name__}.{PACKAGES[client]}")
