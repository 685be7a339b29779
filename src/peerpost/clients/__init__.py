"""The list of clients, and the loading of their parts. docs/adding-a-client.md has the guide.

Every session pays for what a courier, a hook and a send import. So a client's package holds little
more than its `TRAITS`, and each part is a module that is imported here when it is first used.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from peerpost.clients import protocol
from peerpost.clients.protocol import (
    WHOLE,
    Depth,
    Identity,
    Origin,
    Sighting,
    Stamps,
    Surroundings,
    Survey,
)

if TYPE_CHECKING:
    from peerpost.clients.kit.installer import Installer
    from peerpost.clients.launcher import Launcher
    from peerpost.clients.passages import Transcripts

PACKAGES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "pi": "pi",
    "goose": "goose",
    "opencode": "opencode",
}


def _package(client: str) -> ModuleType:
    return import_module(f"{__name__}.{PACKAGES[client]}")


def traits_of(client: str) -> protocol.Traits:
    return cast(protocol.Traits, _package(client).TRAITS)


class Client:
    """One client's parts. The part `routes` is the class `Routes` in its `routes.py`, and so on."""

    def __init__(self, name: str, surroundings: Surroundings) -> None:
        self.traits = traits_of(name)
        self._package, self._surroundings = _package(name).__name__, surroundings

    def survey(self, depth: Depth) -> Survey:
        """Find the client's sessions. Every send asks, so one that is not in use loads no part."""
        if not self.traits.may_have_sessions(self._surroundings, depth):
            return Survey()
        return self.discovery.survey(depth)

    def stamps(self, known: Mapping[str, str | None]) -> Stamps:
        """Stamp the client's sources. What cannot be stamped is left to a survey."""
        try:
            return self.sources.stamps(known) if self.sources else {WHOLE: None}
        except (OSError, ValueError):
            return {WHOLE: None}

    def identify(self, origin: Origin, live: Sequence[Sighting]) -> Identity | None:
        """Find the session that a call comes from, loading no part if there is no sign of one."""
        if live or origin.meta or self.traits.session_variable in self._surroundings.environment:
            return self.discovery.identify(origin, live)
        return None

    @cached_property
    def discovery(self) -> protocol.Discovery:
        return cast(protocol.Discovery, self._part("discovery"))

    @cached_property
    def routes(self) -> protocol.Routes:
        return cast(protocol.Routes, self._part("routes"))

    @cached_property
    def hooks(self) -> protocol.Hooks:
        return cast(protocol.Hooks, self._part("hooks"))

    @cached_property
    def proof(self) -> protocol.Proof:
        return cast(protocol.Proof, self._part("proof"))

    @cached_property
    def transcripts(self) -> "Transcripts":
        return cast("Transcripts", self._part("transcripts"))

    @cached_property
    def sources(self) -> protocol.Sources | None:
        return cast(protocol.Sources | None, self._part("sources", is_optional=True))

    @cached_property
    def native(self) -> protocol.Native | None:
        return cast(protocol.Native | None, self._part("native", is_optional=True))

    @cached_property
    def usage(self) -> protocol.Usage | None:
        return cast(protocol.Usage | None, self._part("usage", is_optional=True))

    @cached_property
    def app(self) -> protocol.App | None:
        return cast(protocol.App | None, self._part("app", is_optional=True))

    @cached_property
    def launcher(self) -> "Launcher | None":
        return cast("Launcher | None", self._part("launcher", is_optional=True))

    def installer(self) -> "Installer":
        """A new one each time, since an installer serves one run."""
        return cast("Installer", self._part("installer"))

    def _part(self, name: str, *, is_optional: bool = False) -> Any:
        path = f"{self._package}.{name}"
        try:
            module = import_module(path)
        except ModuleNotFoundError as error:
            if is_optional and error.name == path:
                return None
            raise
        return getattr(module, name.title())(self._surroundings)
