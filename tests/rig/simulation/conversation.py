"""A conversation as Claude Code keeps it: a context in memory, and a transcript that lags behind.

What the model was given is taken from the context, with none of peerpost's code.
"""

import json
import os
import re
from typing import NamedTuple

_FRAME = re.compile(
    r"\[peerpost:(\w+) begin\] message (m\w+) ([^\n]*)\n(.*?)\n\[peerpost:\1 end\]", re.DOTALL
)


class Piece(NamedTuple):
    """One frame: a message, or a page of one."""

    token: str
    message_id: str
    facts: str
    text: str

    @property
    def span(self):
        """Start, stop and the length of the whole body."""
        page = re.search(r"characters (\d+) to (\d+) of (\d+)", self.facts)
        size = len(self.text)
        return (int(page[1]) - 1, int(page[2]), int(page[3])) if page else (0, size, size)

    @property
    def is_repeat(self):
        return "a repeat" in self.facts


def pieces_in(text):
    return [Piece(*found) for found in _FRAME.findall(text)]


def whole_bodies(pieces):
    """(id, body) for each message of which all is there. Twice if it is there twice."""
    begun = {}
    for piece in pieces:
        start, stop, size = piece.span
        before = begun.pop(piece.message_id, "") if start else ""
        if len(before) == start and stop == size:
            yield piece.message_id, before + piece.text
        elif len(before) == start:
            begun[piece.message_id] = before + piece.text


class Conversation:
    def __init__(self, session_id, path):
        """Resumes from the transcript, if there is one."""
        self.id, self.path = session_id, path
        self.chain = []  # (uuid, pieces) of the rows in context
        self._unwritten = []
        rows = {row["uuid"]: row for row in self._saved() if "uuid" in row}
        row = next(reversed(rows.values()), None)
        while row:
            self.chain.append((row["uuid"], pieces_in(_text_of(row))))
            row = rows.get(row["parentUuid"])
        self.chain.reverse()

    def _saved(self):
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            try:
                yield json.loads(line)
            except ValueError:
                continue

    @property
    def pieces(self):
        return [piece for _, pieces in self.chain for piece in pieces]

    def _add(self, kind, **fields):
        parent = self.chain[-1][0] if self.chain else None
        row = {"parentUuid": parent, "type": kind, **fields, "uuid": os.urandom(16).hex()}
        self._write(row)
        self.chain.append((row["uuid"], pieces_in(_text_of(row))))

    def _write(self, row):
        self._unwritten.append(json.dumps(row | {"sessionId": self.id}).encode() + b"\n")

    def note_queued(self, text):
        self._write({"type": "queue-operation", "operation": "enqueue", "content": text})

    def add_prompt(self, text):
        self._add("user", message={"role": "user", "content": text})

    def add_context(self, text):
        self._add("attachment", attachment={"type": "hook_additional_context", "content": [text]})

    def add_absorbed(self, text):
        self._add("attachment", attachment={"type": "queued_command", "prompt": text})

    def add_result(self, text):
        content = [{"type": "tool_result", "content": text}]
        self._add("user", message={"role": "user", "content": content})

    def add_response(self):
        self._add("assistant", message={"id": os.urandom(8).hex(), "model": "scripted"})

    def add_error(self):
        message = {"id": os.urandom(8).hex(), "model": "<synthetic>"}
        self._add("assistant", message=message, isApiErrorMessage=True)

    def compact(self):
        self.chain = []
        self._add("system", subtype="compact_boundary")
        self.add_prompt("A summary")

    def flush(self, share=1.0):
        """A share under 1 is a kill in the middle of the write: the rest is gone."""
        data, self._unwritten = b"".join(self._unwritten), []
        if data := data[: int(len(data) * share)]:
            with self.path.open("ab") as file:
                file.write(data)


def _text_of(row):
    attachment = row.get("attachment", {})
    content = row.get("message", {}).get("content") or attachment.get("content")
    if isinstance(content, list):
        return content[0] if isinstance(content[0], str) else content[0]["content"]
    return content or attachment.get("prompt", "")
