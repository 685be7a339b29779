"""What `peerpost search` covers, and how it answers."""

import html
import json
import time

import pytest

from tests.rig import fixtures, rpc
from tests.rig.transcripts import Transcript, hits, texts


def test_a_hit_has_its_session_time_role_and_match(home):
    session = Transcript(home)
    session.say("The Gateway listens on 8443", at=1_700_000_000)
    found = home.json("search", "gateWAY")
    (hit,) = found["hits"]
    assert (hit["session"]["id"], hit["session"]["state"]) == (session.id, "stopped")
    assert (hit["at"], hit["role"]) == ("2023-11-14T22:13:20.000Z", "user")
    assert hit["text"][slice(*hit["match"])] == "Gateway"
    assert (found["coverage"]["transcripts"], found["coverage"]["unreadable"]) == (1, [])
    text = home.text("search", "gateway")
    assert hit["session"]["handle"] in text
    assert "The «Gateway» listens" in text


def test_a_query_is_literal_and_may_be_short(home):
    queries = ['"a" OR b', "NEAR(x y)", "c*", "50%_", "col:^d", "--flag", "\\d+", "語", "本語", "¿"]
    Transcript(home, "a b x y cc 50 flag 7 d", *(f"({query}" for query in queries if query != "語"))
    for query in queries:
        (hit,) = json.loads(home.text("search", "--json", "--", query))["hits"]
        assert hit["text"][slice(*hit["match"])] == query


def test_everything_that_was_said_is_found_once_with_its_role(home):
    session = Transcript(home, "said-typed")
    blocks = [
        {"type": "thinking", "thinking": "said-thought", "signature": "said-signature"},
        {"type": "text", "text": "said-answer"},
        {"type": "tool_use", "name": "Edit", "input": {"edits": [{"new": "said-argument"}]}},
    ]
    image = {"type": "image", "source": {"type": "base64", "data": "said-picture"}}
    result = {"type": "tool_result", "content": [{"type": "text", "text": "said-result"}, image]}
    queued = {"type": "queued_command", "prompt": "said-queued", "origin": {"kind": "peer"}}
    hook = {"type": "hook_additional_context", "content": ["said-hook"]}
    session.append(
        session.message(blocks, "assistant"),
        session.message([result], toolUseResult={"stdout": "said-result"}),
        session.line("attachment", attachment=queued, rendered=[{"content": "said-queued"}]),
        session.line("attachment", attachment=hook),
        session.line("a-future-kind", body={"words": "said-novel"}),
        session.line("attachment", attachment={"type": "hook_success", "stdout": "said-hook"}),
        session.line("system", subtype="informational", content="Held peer message said-held"),
        b'{"type":"queue-operation","content":"said-queued"}\n',
        b'{"type":"last-prompt","lastPrompt":"said-typed"}\n',
        b'{"type":"api-request-blob","message":{"role":"user","content":"said-typed"}}\n',
    )
    assert sorted((hit["role"], hit["text"]) for hit in hits(home, "said-")) == [
        ("assistant", "said-answer"),
        ("context", "said-hook"),
        ("peer", "said-queued"),
        ("thinking", "said-thought"),
        ("tool-call", "Edit\nsaid-argument"),
        ("tool-result", "said-result"),
        ("unparsed", texts(home, "said-novel")[0]),
        ("user", "said-typed"),
    ]


def test_a_desktop_envelope_is_found_raw_and_decoded(home):
    body = 'if a < b && c: print("x")'
    opening = '<cross-session-message from="local_1" name="api" encoded="1">'
    Transcript(home, f"{opening}{html.escape(body)}</cross-session-message>")
    for query in (body, html.escape(body), "print("):
        assert [hit["role"] for hit in hits(home, query)] == ["peer"]


def test_subagents_other_roots_and_archived_sessions_are_covered(home):
    parent, other = Transcript(home, "hello"), Transcript(home, "needle", root=".claude-work")
    fixtures.desktop_record(home, other.id, isArchived=True)
    nested = parent.path.with_suffix("") / "subagents/workflows/agent-a1b2c3d4.jsonl"
    nested.parent.mkdir(parents=True)
    for path in (nested, parent.path.with_name("agent-0f0f0f0f.jsonl")):
        path.write_bytes(parent.message("needle", isSidechain=True))
    found = [(h["session"]["id"], h["session"]["state"], h["subagent"]) for h in hits(home, "need")]
    assert found == [(parent.id, "stopped", True)] * 2 + [(other.id, "archived", False)]


def test_hits_come_newest_first_in_pages(home):
    sessions = [Transcript(home), Transcript(home)]
    for number in range(25):
        sessions[number % 2].say(f"item {number}")
    first, second = (home.json("search", "item", "--page", page) for page in (1, 2))
    assert [hit["text"] for hit in first["hits"] + second["hits"]] == [
        f"item {number}" for number in reversed(range(25))
    ]
    assert (first["more"], second["more"]) == (True, False)
    assert "add --page 2" in home.text("search", "item")
    server = rpc.host(home, "bot")
    assert "page=2" in server.call("search", text="item")
    assert server.call("search", text="item", page=3).count("«item»") == 5


def test_filters_narrow_both_hits_and_coverage(home):
    repo = fixtures.repository(home, home.folder("api"))
    fixtures.git(home, repo, "worktree", "add", home.base / "api-fix")
    Transcript(home, "word in a worktree", cwd=home.base / "api-fix")
    shop = Transcript(home, "word long ago")
    shop.say("word just now", at=time.time())
    assert texts(home, "word", "--repo", repo) == ["word in a worktree"]
    assert texts(home, "word", "--since", "1h") == ["word just now"]
    assert len(hits(home, "word", "--since", "2020-01-01", "--client", "claude-code")) == 3
    found = home.json("search", "word", "--session", shop.id)
    assert (len(found["hits"]), found["coverage"]["transcripts"]) == (2, 1)


def test_no_hits_says_what_was_searched_and_what_was_not(home):
    Transcript(home, "hello")
    locked, hidden = Transcript(home, "needle"), Transcript(home, "needle", cwd=home.folder("x"))
    assert len(hits(home, "needle")) == 2
    locked.path.chmod(0)
    hidden.path.parent.chmod(0)
    text = home.text("search", "needle")
    assert text.startswith("No hits.\nSearched 1 transcript of 1 session; 2 unreadable.")
    assert f"{locked.path}: Permission denied" in text
    assert f"{hidden.path.parent}: Permission denied" in text
    locked.path.chmod(0o600)
    hidden.path.parent.chmod(0o700)
    assert len(hits(home, "needle")) == 2


def test_a_terminal_obeys_nothing_in_an_excerpt(home):
    Transcript(home, "\x1b[2J[bold]needle\x07\nSearched 9 transcripts\u202e")
    _, excerpt, _ = home.text("search", "needle").splitlines()
    assert excerpt.endswith("\\x1b[2J[bold]«needle»\\x07 Searched 9 transcripts\\u202e")


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        ([" "], 2, "at least one character"),
        (["x", "--since", "soon"], 2, "such as 90m"),
        (["x", "--repo", "/no/such"], 3, "Name a folder"),
        (["x", "--session", "nobody"], 3, "who --all"),
    ],
)
def test_a_bad_query_is_refused_with_a_remedy(home, arguments, status, remedy):
    assert remedy in home.json("search", *arguments, status=status)["error"]["message"]
