"""Which of a client's sources showed which session, when the store last agreed with them."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from peerpost.clients.protocol import WHOLE, Sighting, Stamps
from peerpost.core.version import VERSION
from peerpost.host import processes


class Entry(NamedTuple):
    id: str  # the client's own, which need not be the conversation's
    state: str
    process: str | None
    sources: tuple[str, ...]


def entries_of(sightings: Iterable[Sighting]) -> list[Entry]:
    return [
        Entry(each.client_id or each.id, each.state, each.process, each.sources)
        for each in sightings
        if each.state != "stopped"
    ]


class SourceMap:
    def __init__(self, stamps: Stamps, entries: list[Entry]) -> None:
        self.stamps, self._entries = stamps, entries
        self.by_id: dict[str, list[Entry]] = {}
        self._by_source: dict[str, list[Entry]] = {}
        self.process_by_source: dict[str, str | None] = {}
        for entry in entries:
            self.by_id.setdefault(entry.id, []).append(entry)
            for source in entry.sources:
                self._by_source.setdefault(source, []).append(entry)
                self.process_by_source[source] = entry.process

    @cached_property
    def ids_by_pid(self) -> Mapping[int | None, list[str]]:
        found: dict[int | None, list[str]] = {}
        for entry in self._entries:
            found.setdefault(processes.local_pid(entry.process), []).append(entry.id)
        return found

    def with_stamps(self, stamps: Stamps) -> "SourceMap":
        """The same map, for sources that have changed and still show the same sessions."""
        other = SourceMap(stamps, [])
        vars(other).update(vars(self), stamps=stamps)
        return other

    def changed(self, stamps: Stamps) -> set[str]:
        """The sources to read again. One that has come or gone may bear on any other."""
        if stamps.keys() != self.stamps.keys():
            return {WHOLE}
        return {key for key, stamp in stamps.items() if stamp is None or stamp != self.stamps[key]}

    def linked(self, sources: set[str], ids: Iterable[str]) -> tuple[set[str], set[Entry]]:
        """These sources and those of these sessions, with all that must be read beside them."""
        sources, entries = set(sources), set[Entry]()
        due = [entry for each in sources for entry in self._by_source.get(each, ())]
        due += [entry for each in ids for entry in self.by_id.get(each, ())]
        while due:
            if (entry := due.pop()) not in entries:
                entries.add(entry)
                due += self.by_id[entry.id]
                due += [
                    other for each in {*entry.sources} - sources for other in self._by_source[each]
                ]
                sources.update(entry.sources)
        return sources, entries

    def as_memo(self) -> str:
        return json.dumps([_viewpoint(), self.stamps, self._entries])


def from_memo(memo: str | None) -> SourceMap:
    """Read what another process has saved. Without a usable memo, everything counts as changed."""
    try:
        viewpoint, stamps, rows = json.loads(memo or "")
        if viewpoint == _viewpoint():
            entries = [Entry(id_, state, key, tuple(sources)) for id_, state, key, sources in rows]
            return SourceMap(dict(stamps), entries)
    except (ValueError, TypeError):
        pass
    return SourceMap({WHOLE: None}, [])


def _viewpoint() -> str:
    """The same records tell another story after a reboot, or inside a container."""
    return f"{VERSION} {processes.boot_id()} {processes.namespace()}"
