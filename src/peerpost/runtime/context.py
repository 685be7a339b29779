"""The store, the clock, the settings and the clients. One runtime serves one thread."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from peerpost.clients import Client
from peerpost.clients.protocol import Surroundings
from peerpost.core import limits, names
from peerpost.core.errors import EnvironmentFault
from peerpost.core.records import REMOTE, Problem
from peerpost.core.settings import Settings
from peerpost.host import processes, state_folder
from peerpost.host.life import Life
from peerpost.runtime.remote import Spaces
from peerpost.runtime.settings_file import SettingsFile
from peerpost.runtime.source_map import SourceMap
from peerpost.store.database import Store, replaced
from peerpost.store.rows import Mail, SessionRow

_Found = TypeVar("_Found")


class Runtime:
    def __init__(
        self,
        folder: str | None,
        open_spaces: Callable[["Runtime"], Spaces],
        clock: Callable[[], float] = time.time,
        lock_wait_s: float = limits.STORE_LOCK_WAIT_S,
    ) -> None:
        self.environment: Mapping[str, str] = dict(os.environ)
        self.folder = state_folder.locate(folder, self.environment)
        self.settings_path = os.path.join(self.folder, "config.toml")
        self.now = clock
        self.store = Store(self.folder, lock_wait_s)
        self.life = Life(self.folder)
        self.source_maps: dict[str, SourceMap] = {}  # by client, for sessions/looking.py
        self._open_spaces = open_spaces
        self._clients: dict[str, Client] = {}
        self._settings_file = SettingsFile(self.settings_path)

    def another(self) -> "Runtime":
        """For another thread."""
        return Runtime(self.folder, self._open_spaces)

    @cached_property
    def spaces(self) -> Spaces:
        return self._open_spaces(self)

    @property
    def has_store(self) -> bool:
        """A dry run must not make one."""
        return os.path.exists(self.store.path)

    def follow_store(self) -> bool:
        """If the store has been replaced, forget all that came from the old one, and say so."""
        if is_replaced := self.store.is_replaced():
            self.close()
        return is_replaced

    def client(self, name: str) -> Client:
        if name not in self._clients:
            self._clients[name] = Client(name, self.surroundings(name))
        return self._clients[name]

    @cached_property
    def ancestors(self) -> list[int]:
        return processes.ancestors()

    def surroundings(self, client: str) -> Surroundings:
        return _Surroundings(self, client)

    def session(self, session_id: str) -> SessionRow:
        if (row := self.find_session(session_id)) is None:
            raise replaced(self.store.path)  # within one store, no session is ever deleted
        return row

    def find_session(self, session_id: str) -> SessionRow | None:
        return self.store.sessions.get(session_id)

    def mail(self, delivery: int | None) -> Mail | None:
        return self.store.mail.get(delivery)

    def address(self, session_id: str) -> str:
        row = self.session(session_id)
        if row.client == REMOTE:
            return row.display_name or row.id
        return f"{row.nickname or row.handle}.{self.profiles()[0]}"

    def profiles(self) -> list[str]:
        """This profile's name, then its earlier ones. It is stored, since host names change."""
        if not (known := self.store.sessions.profiles()):
            with self.store.transaction():
                if not self.store.sessions.profiles():
                    self.store.sessions.set_profile(self._default_profile())
            known = self.store.sessions.profiles()
        return known

    def _default_profile(self) -> str:
        from socket import gethostname

        user = self.environment.get("USER") or self.environment.get("USERNAME") or ""
        return names.slug(f"{user} {gethostname().partition('.')[0]}") or "local"

    @property
    def settings(self) -> Settings:
        return self._settings_file.current()

    @property
    def settings_faults(self) -> list[Problem]:
        return [Problem(self.settings_path, fault) for fault in self.settings.faults]

    def close(self) -> None:
        """It can be used again afterwards, and then starts afresh."""
        self.store.close()
        self._clients, self.source_maps = {}, {}


class _Surroundings:
    def __init__(self, runtime: Runtime, client: str) -> None:
        self._runtime, self._client = runtime, client
        self.home = os.path.expanduser("~")
        self.environment = runtime.environment
        self.state_folder = runtime.folder
        self.life = runtime.life

    def extra_roots(self) -> list[str]:
        configured = self._runtime.settings.roots.get(self._client, [])
        seen = self._read(lambda store: store.upkeep.roots(self._client)) or []
        return [*(os.path.abspath(os.path.expanduser(path)) for path in configured), *seen]

    def memos(self, kind: str) -> Mapping[str, str]:
        return dict(self._read(lambda store: store.upkeep.memos(self._client, kind)) or [])

    def memo(self, kind: str, key: str) -> str | None:
        return self._read(lambda store: store.upkeep.memo(self._client, kind, key))

    def _read(self, query: Callable[[Store], _Found]) -> _Found | None:
        """Installing, removing and checking a client must work with no store, or a broken one."""
        with suppress(EnvironmentFault):
            if self._runtime.store.is_open or self._runtime.has_store:
                return query(self._runtime.store)
        return None
