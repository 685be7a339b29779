"""What a rollout proves of the frames that were offered.

Each item of the context has a `history_sequence`. It reached the model when something that the
model wrote later has a `sampled_through_sequence` at or above that.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from peerpost.clients.codex import rollout
from peerpost.clients.kit import packed, rows
from peerpost.clients.kit.proof import MARK, Digests, FileProof, mentions
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import FrameEvent
from peerpost.core import envelope
from peerpost.host import tail

_BYTES_PER_TOKEN = 4
_OUTPUT_TOKENS = 2_500  # where a row does not name its limit
# They may repeat a frame without putting it before the model.
_BOOKKEEPING = ("event_msg", "session_meta", "turn_context", "world_state")


class Proof(FileProof):
    def _state_at_end(self, path: str) -> Row:
        with packed.unpacked(path) as plain:
            return {"path": path, "mark": tail.end_of(plain)}

    def _read_on(self, path: str, state: Row, digests: Digests) -> tuple[list[FrameEvent], bool]:
        reader, mark = _Reader(state, digests), rows.text(state, "mark")
        before = rows.text(state, "path") or path
        if rollout.segment_of(before) != rollout.segment_of(path):
            if os.path.exists(before := packed.on_disk(before)):
                reader.read(before, mark)
            reader.rewind(rollout.segment_of(before), rollout.meta(path))
            mark = None
        mark = reader.read(path, mark)
        state.update(path=path, mark=mark, waiting=reader.waiting, understood=reader.understood)
        return reader.events, reader.understood is not False


class _Reader:
    def __init__(self, saved: Row, digests: Digests) -> None:
        self._digests = digests
        self.events: list[FrameEvent] = []
        self.understood: bool | None = saved.get("understood")
        # Recorded and not yet answered: each token's history sequence, and its row's ordinal.
        self.waiting: dict[str, list[int]] = {
            token: place for token, place in rows.part(saved, "waiting").items() if token in digests
        }

    def read(self, path: str, mark: str | None) -> str:
        with packed.unpacked(path) as plain:
            return self._read_plain(plain, mark)

    def _read_plain(self, path: str, mark: str | None) -> str:
        lines, is_first = tail.Tail(path, mark), True
        for line in lines:
            if is_first and lines.from_start and lines.offset:
                self._drop(list(self.waiting))  # it was rewritten
            is_first = False
            self.understood = self.understood or b'"payload"' in line
            if self.waiting or MARK in line or b'"compacted"' in line:
                self._follow(rows.parse(line), line)
        if not is_first and not self.understood:
            self.events += [FrameEvent("unclear", token) for token in self._digests]
        return lines.mark

    def rewind(self, segment: str, meta: Row) -> None:
        """Drop the frames that lie after the row of the earlier file from which the new goes on."""
        if not meta:
            raise OSError("the new file has no first row yet")
        base = rows.part(meta, "history_base")
        end = rows.number(base, "end_ordinal_exclusive") or 0
        is_next = base.get("thread_id") == segment
        self._drop([t for t, (_, at) in self.waiting.items() if not (is_next and at < end)])
        self.events.append(FrameEvent("compacted"))

    def _drop(self, tokens: list[str]) -> None:
        for token in tokens:
            del self.waiting[token]
            self.events.append(FrameEvent("dropped", token))

    def _follow(self, row: Row, line: bytes) -> None:
        event, item = rollout.event_of(row), rollout.item_of(row)
        if rollout.is_models(item):
            self._answer(rows.part(row, "metadata"))
        elif item.get("type") == "message" or rollout.is_output(item):
            self._record(row, item)
        elif row.get("type") == "compacted":
            kept = rows.parts(rows.part(row, "payload"), "replacement_history")
            said = [rollout.texts_of(each) for each in kept if each.get("type") == "message"]
            whole = {t for texts in said for text in texts for t in self._whole(text)}
            self._drop([token for token in self.waiting if token not in whole])
            self.events.append(FrameEvent("compacted"))
        elif event == "thread_rolled_back":
            self._drop(list(self.waiting))
            self.events.append(FrameEvent("compacted"))
        elif event == "turn_aborted":
            self.events += [FrameEvent("escape", token) for token in self.waiting]
        elif event == "task_complete" and rows.part(row, "payload").get("error"):
            self.events += [FrameEvent("error", token) for token in self.waiting]
        elif row and row.get("type") not in _BOOKKEEPING and item.get("type") != "reasoning":
            self.events += mentions("unclear", line, self._digests)

    def _answer(self, metadata: Row) -> None:
        through = rows.number(metadata, "sampled_through_sequence")
        if through is None or metadata.get("compaction_output"):
            return
        for token in [t for t, (sequence, _) in self.waiting.items() if sequence <= through]:
            del self.waiting[token]
            self.events.append(FrameEvent("answered", token))

    def _record(self, row: Row, item: Row) -> None:
        metadata, texts = rows.part(row, "metadata"), rollout.texts_of(item)
        if rollout.is_output(item):
            # The rollout keeps a tool's whole output, while the model gets it cut to this limit.
            limit = rows.number(metadata, "fallback_token_limit_override") or _OUTPUT_TOKENS
            if sum(-(-len(t.encode(errors="replace")) // _BYTES_PER_TOKEN) for t in texts) > limit:
                return
            texts += [inner for text in texts for inner in _json_strings(text)]
        sequence = rows.number(metadata, "history_sequence")
        is_numbered = rows.number(metadata, "sampled_through_sequence") is not None
        for token in dict.fromkeys(token for text in texts for token in self._whole(text)):
            if sequence is None or not is_numbered:
                self.events.append(FrameEvent("unclear", token))
            elif token not in self.waiting:
                self.waiting[token] = [sequence, rows.number(row, "ordinal") or 0]
                self.events.append(FrameEvent("recorded", token))

    def _whole(self, text: str) -> list[str]:
        return envelope.whole_frames(text, self._digests) if envelope.MARK in text else []


def _json_strings(text: str) -> Iterator[str]:
    """Decode the JSON strings in the text. In code mode, a script prints a tool's result so."""
    for literal in re.findall(r'"(?:[^"\\\n]|\\.)*+"', text) if envelope.MARK in text else ():
        with suppress(ValueError):
            yield json.loads(literal)
