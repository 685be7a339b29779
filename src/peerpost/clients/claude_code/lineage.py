"""Which rows a model had in context: those from which its response descends.

Rows are linked by `parentUuid`. A row of interest gets a label, and its descendants carry the label
until a real response takes it up. Compaction starts a new line, which carries nothing.
"""

from collections.abc import Collection, Iterator
from typing import Any, Literal

from peerpost.clients.claude_code import entries
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row

Fate = Literal["answered", "dropped", "error", "escape"]
_INTERRUPTED = "[Request interrupted by user"


class Lineage:
    def __init__(self, saved: dict[str, Any]) -> None:
        self.response: str | None = saved.get("response")
        self._carried = {uuid: set(labels) for uuid, labels in saved.get("carried", {}).items()}
        self._in_results = set(saved.get("in_results", ()))

    def saved(self) -> dict[str, Any]:
        carried = {uuid: sorted(labels) for uuid, labels in self._carried.items()}
        return {"response": self.response, "carried": carried, "in_results": [*self._in_results]}

    @property
    def labels(self) -> set[str]:
        return set().union(*self._carried.values())

    def keep(self, labels: Collection[str]) -> None:
        narrowed = ((uuid, own.intersection(labels)) for uuid, own in self._carried.items())
        self._carried = {uuid: own for uuid, own in narrowed if own}
        self._in_results.intersection_update(labels)

    def needs(self, line: bytes) -> bool:
        return bool(self._carried) or b'"assistant"' in line

    def follow(self, row: Row, own: Collection[str] = ()) -> Iterator[tuple[Fate, str]]:
        """Take the next row, which has the labels `own`, and tell what it settles."""
        uuid = rows.text(row, "uuid")
        if not uuid or row.get("isSidechain"):
            return
        carried = self._carried.get(rows.text(row, "parentUuid") or "", set())
        if self._begins_response(row):
            others = self.labels - carried
            yield from (("answered", label) for label in sorted(carried))
            yield from (("dropped", label) for label in sorted(others))
            self._in_results = set()
            self.keep(others)
            return
        if entries.is_tool_result(row):
            # Results of parallel calls hang side by side, yet go into one request.
            self._in_results.update(own)
            own = self._in_results
        elif row.get("isApiErrorMessage"):
            yield from (("error", label) for label in sorted(carried))
        elif carried and (entries.context_of(row) or "").startswith(_INTERRUPTED):
            yield from (("escape", label) for label in sorted(carried))
        if carried or own:
            self._carried[uuid] = carried.union(own)

    def _begins_response(self, row: Row) -> bool:
        """Whether the row is a new response's first. Each block is a row, and they can be apart."""
        response = response_in(row)
        if response is None or response == self.response:
            return False
        self.response = response
        return not row.get("apiBlockIndex")


def response_in(row: Row) -> str | None:
    """The id of the real model response that the row is a part of."""
    message = rows.part(row, "message")
    is_real = rows.text(message, "model") not in (None, "<synthetic>")
    if row.get("type") == "assistant" and is_real and not row.get("isApiErrorMessage"):
        return rows.text(message, "id")
    return None
