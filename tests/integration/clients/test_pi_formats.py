"""Transcripts and records that the real pi does not readily write: rare or later shapes."""

import json

import pytest

from peerpost.clients.pi.proof import Proof
from peerpost.clients.pi.transcripts import Transcripts
from peerpost.core import envelope

TOKEN = "0123456789abcdef"
FRAME = envelope.frame(envelope.Letter("m1", "boss.desk", "id", 0, "the\nbody"), TOKEN).text
DIGESTS = {TOKEN: envelope.digest(FRAME)}
HEADER = {"type": "session", "version": 3, "id": "x", "timestamp": "2026-01-01T00:00:00.000Z"}


def entry(kind, id_, parent, **more):
    return {"type": kind, "id": id_, "parentId": parent, **more}


def said(role, id_, parent, text="ok", **more):
    content = [{"type": "text", "text": text}] if text else []
    return entry("message", id_, parent, message={"role": role, "content": content, **more})


def answer(parent, reason="stop", id_="a", text="ok"):
    return said("assistant", id_, parent, text, stopReason=reason)


def mail(text=FRAME):
    return entry("custom_message", "m", "u", customType="peerpost", content=text)


def compaction(parent, first_kept):
    return entry("compaction", "c", parent, summary=FRAME, firstKeptEntryId=first_kept)


CASES = {
    "answered": ([mail(), answer("m")], "recorded answered"),
    "in a tool's result": (
        [said("toolResult", "m", "u", FRAME), answer("m", "toolUse")],
        "recorded answered",
    ),
    "error, then an answer": (
        [mail(), answer("m", "error", "e"), answer("e")],
        "recorded error answered",
    ),
    "escape": ([mail(), answer("m", "aborted")], "recorded escape"),
    "too long for the model": ([mail(), answer("m", "length", text="")], "recorded error"),
    "an unknown end": ([mail(), answer("m", "deferred")], "recorded"),
    "another branch": ([mail(), answer("u")], "recorded dropped"),
    "two processes": ([mail(), answer("u", id_="b"), answer("m")], "recorded dropped answered"),
    "kept by a compaction": (
        [mail(), compaction("m", "m"), answer("c")],
        "recorded compacted answered",
    ),
    "summarized": (
        [mail(), said("user", "v", "m"), compaction("v", "v"), answer("c")],
        "recorded dropped compacted",
    ),
    "nothing kept": ([mail(), compaction("m", "c"), answer("c")], "recorded dropped compacted"),
    "edited out": (
        [mail(), entry("context_edit", "x", "m", targetId="m", replacement=None), answer("x")],
        "recorded dropped",
    ),
    "cut": ([mail(FRAME.replace("the\nbody", "the")), answer("m")], ""),
    "quoted by the model": ([answer("u", id_="q", text=FRAME), answer("q")], ""),
    "an unknown entry": ([entry("parcel", "m", "u", content=FRAME), answer("m")], "unclear"),
}


def lines(*entries):
    return "".join(json.dumps(each) + "\n" for each in entries)


@pytest.mark.parametrize(("entries", "expected"), CASES.values(), ids=CASES.keys())
def test_findings_are_the_same_however_the_file_grows(home, entries, expected):
    path = home.base / "session.jsonl"
    text = lines(HEADER, said("user", "u", None), *entries)
    path.write_text(text)
    assert [f.kind for f in Proof(None).prove(str(path), None, DIGESTS).events] == expected.split()

    bookmark, kinds = Proof(None).bookmark(None), []
    for size in [*range(0, len(text), 37), len(text)]:
        path.write_text(text[:size])
        findings, bookmark, *_ = Proof(None).prove(str(path), bookmark, DIGESTS)
        kinds += [finding.kind for finding in findings]
    assert kinds == expected.split()


def test_last_turns_follow_the_branch_that_was_written_last(home):
    path = home.base / "session.jsonl"
    start = [HEADER, said("user", "u", None, "question"), answer("u", id_="b", text="abandoned")]
    path.write_text(lines(*start, mail(f"a preface\n{FRAME}"), answer("m")) + '{"type": "mes')
    assert [turn.text for turn in Transcripts(None).last_turns(str(path))] == [
        "ok",
        FRAME,
        "question",
    ]


def test_damaged_transcripts_hide_no_session(home):
    folder = home.path / ".pi/agent/sessions/--shop--"
    folder.mkdir(parents=True)
    ids = [f"0000000{number}-0000-7000-8000-000000000000" for number in range(4)]
    whole = lines(HEADER | {"cwd": "/shop"}).encode()
    contents = [b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"), b"\xff\0junk\n", b"", whole]
    for id_, content in zip(ids, contents, strict=True):
        (path := folder / f"2026-01-01T00-00-00-000Z_{id_}.jsonl").write_bytes(content)
    path.chmod(0)
    roster = home.json("who", "--all")
    assert {row["id"]: row["cwd"] for row in roster["sessions"]} == {
        ids[0]: "/shop",
        ids[1]: None,
        ids[2]: None,
    }
    assert sorted(p["source"][-42:-6] for p in roster["problems"]) == [ids[1], ids[3]]
