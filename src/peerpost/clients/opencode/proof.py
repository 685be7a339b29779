"""What the database proves of the frames that were offered.

A frame is answered when a model has begun a real answer to its message or to a later one, and
nothing took it out of the context first: a compaction, /undo, or another plugin that filters
requests. Only our plugin can see the last of these, and it adds a part to say so.

OpenCode changes rows in place. So each reading starts from the same time, and the bookmark holds
what has been reported already.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from peerpost.clients import protocol
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.opencode import database
from peerpost.clients.opencode.database import Message
from peerpost.clients.protocol import FrameEvent, ProofReport
from peerpost.core import envelope, offers

_PROMPT_LEAD_S = 60  # a prompt is dated before its hook has added the mail
_OUTPUT = ("text", "reasoning", "tool")

_Finding = tuple[offers.Shown, str, str]  # with the frame's token, and the message that shows it


class Proof(protocol.Proof):
    def bookmark(self, transcript: str | None) -> str:
        """Start at the latest answer, since a tool's result goes into that."""
        with suppress(OSError), database.conversation(transcript or "") as (db, own_id):
            for message in database.messages(db, own_id, latest_first=True):
                if message.info.get("role") == "assistant":
                    return json.dumps({"since": int(message.at) - _PROMPT_LEAD_S})
        return "{}"

    def prove(
        self, transcript: str, bookmark: str | None, digests: Mapping[str, str]
    ) -> ProofReport:
        state = rows.parse(bookmark or "")
        since, told = rows.number(state, "since") or 0, [*map(tuple, state.get("told", []))]
        try:
            with database.conversation(transcript) as (db, own_id):
                messages = list(database.messages(db, own_id, since=since))
        except OSError:
            return ProofReport([], bookmark, readable=False)
        found = list(_findings(messages, digests))
        events = [FrameEvent(*each[:2]) for each in found if each not in told]
        undone = {token for _, token, _ in told} - {token for _, token, _ in found}
        events += [FrameEvent("dropped", token) for token in undone if token in digests]
        return ProofReport(events, json.dumps({"since": since, "told": found}))


def _findings(messages: list[Message], digests: Mapping[str, str]) -> Iterator[_Finding]:
    places = {message.id: place for place, message in enumerate(messages)}
    waiting: dict[str, int] = {}  # the place of each frame that awaits an answer
    has_frames = False
    for place, message in enumerate(messages):
        parts, info = [*map(rows.parse, message.parts)], message.info
        asked_at = places.get(str(info.get("parentID")), -1)
        if info.get("summary") is True and info.get("finish") and not info.get("error"):
            request = map(rows.parse, messages[asked_at].parts)
            kept = next(filter(None, (part.get("tail_start_id") for part in request)), None)
            kept_from = places.get(str(kept), -1) if kept else asked_at
            for token in [token for token, at in waiting.items() if at < kept_from]:
                del waiting[token]
                yield "dropped", token, message.id
            if has_frames:
                yield "compacted", "", message.id
        elif outcome := _outcome(info, parts):
            for token, at in list(waiting.items()):
                if at <= asked_at or messages[at].info.get("role") == "assistant":
                    is_omitted = any(
                        token in _omitted_in(each) for each in messages[asked_at:place]
                    )
                    yield "dropped" if is_omitted else outcome, token, message.id
                    if is_omitted or outcome == "answered":
                        del waiting[token]
        for token in envelope.whole_frames(_given_to_model(info, parts), digests):
            waiting[token], has_frames = place, True
            yield "recorded", token, message.id


def _outcome(info: Row, parts: list[Row]) -> offers.Shown | None:
    if info.get("role") != "assistant" or info.get("summary"):
        return None
    kinds, error = [part.get("type") for part in parts], rows.part(info, "error")
    # A step starts with the provider's first word, and that can be an error.
    has_output = any(kind in _OUTPUT for kind in kinds) or info.get("finish") == "stop"
    if "step-start" in kinds and has_output:
        return "answered"
    if error:
        return "escape" if error.get("name") == "MessageAbortedError" else "error"
    return None


def _given_to_model(info: Row, parts: list[Row]) -> str:
    if info.get("role") == "user":
        texts = [rows.text(part, "text") for part in parts if not part.get("ignored")]
    else:
        texts = [rows.text(rows.part(part, "state"), "output") for part in parts]
    return "\n".join(filter(None, texts))


def _omitted_in(message: Message) -> str:
    marks = (rows.parse(part) for part in message.parts if b'"peerpostOmitted"' in part)
    return str([rows.part(mark, "metadata").get("peerpostOmitted") for mark in marks])
