"""The receipt rule, on rows that the pinned Codex cannot be made to write."""

import json

import pytest

from peerpost.clients.codex.proof import Proof
from peerpost.core import envelope

TOKEN = "0123456789abcdef"
FRAME = envelope.frame(envelope.Letter("m1", "boss.desk", "id", 0, 'say "when"\nnow'), TOKEN).text
THREAD = "01a2ac6a-e564-7b11-b4c2-cd7535e35216"


def item(role, text, **metadata):
    payload = {"type": "message", "role": role, "content": [{"text": text}]}
    return {"ordinal": 7, "type": "response_item", "payload": payload, "metadata": metadata}


def given(text=FRAME):
    return item("developer", text, history_sequence=5, sampled_through_sequence=0)


def answer(through, **more):
    return item("assistant", "ok", history_sequence=9, sampled_through_sequence=through, **more)


def event(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


def write(path, rows):
    with path.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read(path, bookmark=None):
    reading = Proof(None).prove(str(path), bookmark, {TOKEN: envelope.digest(FRAME)})
    return [each.kind for each in reading.events if each.token], reading.bookmark


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([given(), answer(5)], ["recorded", "answered"]),
        ([given(), answer(4)], ["recorded"]),
        ([given(), answer("5"), answer(True), answer(None)], ["recorded"]),
        ([given(), answer(5, compaction_output=True)], ["recorded"]),
        ([given(), event("thread_rolled_back"), answer(8)], ["recorded", "dropped"]),
        ([given(FRAME.replace("when", "…")), answer(5)], []),
        ([event("item_completed", text=FRAME), answer(5)], []),
        ([item("assistant", FRAME, history_sequence=5, sampled_through_sequence=4), answer(8)], []),
        ([item("developer", FRAME), answer(5)], ["unclear"]),
        ([{"type": "of_a_later_version", "payload": {"text": FRAME}}, answer(5)], ["unclear"]),
        ([{"kind": "wholly new"}], ["unclear"]),
        ([[], 5, {"type": "response_item", "payload": {"type": [], "content": 5}}], []),
    ],
)
def test_findings(home, rows, expected):
    path = home.base / f"rollout-{THREAD}.jsonl"
    write(path, rows)
    assert read(path)[0] == expected


@pytest.mark.parametrize(
    ("base", "end", "fate"),
    [(THREAD, 8, "answered"), (THREAD, 7, "dropped"), ("a file in between", 8, "dropped")],
)
def test_a_rewind_keeps_only_what_lies_before_its_point(home, base, end, fate):
    first = home.base / f"rollout-{THREAD}.jsonl"
    write(first, [given()])
    _, bookmark = read(first)
    second = home.base / f"rollout-{THREAD}_{THREAD[::-1]}.jsonl"
    history = {"history_base": {"thread_id": base, "end_ordinal_exclusive": end}}
    write(second, [{"type": "session_meta", "payload": history}, answer(8)])
    assert read(second, bookmark)[0] == [fate]
