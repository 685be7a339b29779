"""Messages of Claude Code's own channel that are in a transcript, but that no model was given."""

import json
import re
from binascii import crc32

from peerpost.clients import protocol
from peerpost.clients.claude_code import desktop, entries
from peerpost.clients.claude_code.lineage import Lineage
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import LostMessage, Sighting
from peerpost.core import envelope
from peerpost.host import tail

_TAG = b"<cross-session-message"
_END = "</cross-session-message>"


class Native(protocol.Native):
    def lost_messages(
        self, sighting: Sighting, transcript: str, bookmark: str | None
    ) -> tuple[list[LostMessage], str]:
        return find_lost(transcript, bookmark, sighting.detail.started_at if sighting.detail else 0)


def find_lost(path: str, bookmark: str | None, opened_at: float) -> tuple[list[LostMessage], str]:
    """Read on for lost messages. A queue from before `opened_at`, the process's start, is gone."""
    saved = rows.parse(bookmark or "")
    lineage, lines = Lineage(saved), tail.Tail(path, saved.get("mark"))
    unanswered = {key: LostMessage(*each) for key, each in saved.get("unanswered", {}).items()}
    queued_at: dict[str, float] = saved.get("queued_at", {})
    lost: dict[str, LostMessage] = {}
    for line in lines:
        if _TAG not in line and not lineage.labels:
            continue
        row = rows.parse(line)
        is_queued = row.get("type") == "queue-operation" and row.get("operation") == "enqueue"
        own = _messages_in(rows.text(row, "content") if is_queued else _said_in(row))
        unanswered |= own
        if is_queued:
            queued_at |= dict.fromkeys(own, rows.moment(row, "timestamp") or opened_at)
            continue
        queued_at = {key: at for key, at in queued_at.items() if key not in own}
        for fate, key in list(lineage.follow(row, own)):
            if fate == "answered":
                unanswered.pop(key, None)
                lost.pop(key, None)
            elif fate == "dropped" and key in unanswered:
                lost[key] = unanswered.pop(key)
        lineage.keep(unanswered)
    for key in [key for key, at in queued_at.items() if at < opened_at]:
        del queued_at[key]
        if key in unanswered:
            lost[key] = unanswered.pop(key)
    state = {"mark": lines.mark, "unanswered": unanswered, "queued_at": queued_at}
    return list(lost.values()), json.dumps(state | lineage.saved())


def _said_in(row: Row) -> str | None:
    is_aside = row.get("isSidechain") or row.get("isCompactSummary") or "forkedFrom" in row
    return None if is_aside or entries.is_tool_result(row) else entries.context_of(row)


def _messages_in(text: str | None) -> dict[str, LostMessage]:
    found = {}
    for enveloped in envelope.without_frames(text or "").split(_END)[:-1]:
        attributes, is_tagged, body = enveloped.partition(f"{_TAG.decode()} ")[2].partition(">")
        named = dict(re.findall(r'(?<![\w-])([\w-]+)="([^"]*)"', attributes))
        body = body.removeprefix("\n").removesuffix("\n")
        if is_tagged and not named.get("from", "").startswith("peerpost:") and body != desktop.RING:
            sender = named.get("from-name") or named.get("name") or named.get("from", "a session")
            key = f"{crc32(f'{sender}:{body}'.encode(errors='replace')):08x}"
            if named.get("encoded"):
                from html import unescape  # its tables would add 0.5 MB to every courier

                body = unescape(body)
            found[key] = LostMessage(key, sender, body)
    return found
