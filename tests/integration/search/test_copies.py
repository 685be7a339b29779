"""A conversation that is on disk more than once gives each hit once."""

import os
import shutil
import uuid

import peerpost
from peerpost.runtime.context import Runtime
from tests.integration.search.test_formats import codex_says, pack, rollout, write
from tests.rig.transcripts import Transcript, hits, texts


def test_copied_config_roots_double_neither_hits_nor_coverage(home):
    session = Transcript(home)
    session.say("needle twice", "needle twice", at=1_700_000_000)
    for name in ("agent-a.jsonl", "agent-b.jsonl"):
        session.subagent("needle for each subagent", name, at=1_700_000_000)
    os.utime(session.output("needle in an output"), (0, 1_700_000_000))
    _, path = rollout(home, codex_says("needle in Codex"))
    name = f"2026-01-01T00-00-00-000Z_{uuid.uuid4()}.jsonl"
    write(
        home.path / ".pi/agent/sessions/--shop--" / name,
        {"type": "session", "version": 3, "cwd": str(home.project)},
        {"type": "message", "message": {"role": "user", "content": "needle in pi"}},
    )
    before = home.json("search", "needle")
    assert (len(before["hits"]), before["coverage"]["transcripts"]) == (7, 5)

    for root in (".claude", ".codex", ".pi"):
        shutil.copytree(home.path / root, home.path / f"{root}.bak", copy_function=shutil.copy)
    pack(path)
    path.unlink()
    assert home.json("search", "needle")["coverage"] == before["coverage"]
    pages = [texts(home, "needle", "--limit", 4, "--page", page) for page in (1, 2)]
    assert sorted(pages[0] + pages[1]) == sorted(hit["text"] for hit in before["hits"])

    (copy,) = home.path.glob(f".claude.bak/projects/*/{session.id}.jsonl")
    copy.write_bytes(copy.read_bytes() + session.message("only in the copy"))
    session.say("only in the original")
    assert len(hits(home, "only in the")) == 2


def test_a_later_id_of_a_conversation_repeats_nothing_and_a_fork_does(home, monkeypatch):
    first, later, fork = Transcript(home, "needle shared"), Transcript(home), Transcript(home)
    for session in (later, fork):
        session.append(first.path.read_bytes())
    first.say("needle parked")
    later.say("needle continued")
    find = Runtime.find_session

    def find_conversation(runtime, session_id):
        row = find(runtime, session_id)
        return (row and session_id == later.id and find(runtime, first.id)) or row

    home.json("who", "--all")
    monkeypatch.setattr(Runtime, "find_session", find_conversation)
    found = peerpost.search("needle")
    assert sorted((hit.text, hit.session.id == first.id) for hit in found.hits) == [
        ("needle continued", True),
        ("needle parked", True),
        ("needle shared", False),
        ("needle shared", True),
    ]
    assert (found.coverage.transcripts, found.coverage.sessions) == (3, 2)
    assert len(peerpost.search("needle", session=first.id).hits) == 3
