"""Rows and places of Codex, pi and Goose that a scripted conversation does not produce."""

import json
import time
import uuid

import apsw
import pytest

from tests.search.transcripts import configure, hits, index_bytes, texts


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def roles(home, text):
    return sorted(hit["role"] for hit in hits(home, text))


def rollout(home, *items, source="cli"):
    thread_id = str(uuid.uuid4())
    path = home.path / f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{thread_id}.jsonl"
    meta = {"type": "session_meta", "payload": {"cwd": str(home.project), "source": source}}
    write(path, meta, *({"type": "response_item", "payload": item} for item in items))
    return thread_id, path


def codex_says(text):
    return {"type": "message", "role": "assistant", "content": [{"text": text}]}


def test_codex_code_mode_and_reasoning(home):
    result = json.dumps({"content": [{"type": "text", "text": 'needle "quoted"\nnext line'}]})
    rollout(
        home,
        {"type": "reasoning", "summary": [{"text": "needle"}], "encrypted_content": "needle"},
        {"type": "custom_tool_call", "name": "exec", "input": "text(await needle())"},
        {"type": "custom_tool_call_output", "output": [{"text": f"Output:\n{result}"}]},
    )
    assert roles(home, "needle") == ["thinking", "tool-call", "tool-result"]
    assert roles(home, '"quoted"\nnext line') == ["tool-result"]


def test_codex_nested_subagents_archiving_and_compressed_files(home):
    owner, path = rollout(home, codex_says("needle"))
    parent = owner
    for _ in range(2):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
        parent, _ = rollout(home, codex_says("needle"), source=source)
    assert [hit["session"]["id"] for hit in hits(home, "needle")] == [owner] * 3
    (home.path / ".codex/archived_sessions").mkdir()
    path.rename(home.path / ".codex/archived_sessions" / path.name)
    _, packed = rollout(home)
    packed = packed.rename(f"{packed}.zst")
    found = home.json("search", "needle")
    assert [hit["session"]["state"] for hit in found["hits"]] == ["archived"] * 3
    assert found["coverage"]["unreadable"] == [
        {"source": str(packed), "message": "it is compressed"}
    ]


def test_pi_shell_commands_summaries_and_thoughts(home):
    session_id = str(uuid.uuid4())
    thought = {"type": "thinking", "thinking": "needle", "thinkingSignature": "x"}
    write(
        home.path / f".pi/agent/sessions/--shop--/2026-01-01T00-00-00-000Z_{session_id}.jsonl",
        {"type": "session", "version": 3, "id": session_id, "cwd": str(home.project)},
        {"type": "message", "message": {"role": "system", "content": "needle"}},
        {"type": "message", "message": {"role": "assistant", "content": [thought]}},
        {"type": "message", "message": {"role": "bashExecution", "output": "needle"}},
        {"type": "branch_summary", "summary": "needle"},
        {"type": "session_info", "name": "needle"},
    )
    assert roles(home, "needle") == ["context", "thinking", "tool-result"]
    assert not hits(home, "needle", "--client", "codex")


@pytest.fixture
def goose(home):
    """Goose's database, with one session."""
    path = home.path / ".local/share/goose/sessions/sessions.db"
    path.parent.mkdir(parents=True)
    connection = apsw.Connection(str(path))
    connection.execute(
        """PRAGMA journal_mode = WAL;
        CREATE TABLE sessions (id, created_at, updated_at, working_dir);
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role,
            content_json, created_timestamp, metadata_json);
        INSERT INTO sessions VALUES ('20260101_1', datetime(), datetime(), '/shop')"""
    ).fetchall()
    yield connection
    connection.close()


def say(goose, text):
    goose.execute(
        "INSERT INTO messages VALUES (NULL, 'm', '20260101_1', 'user', ?, ?, '{}')",
        (json.dumps([{"type": "text", "text": text}]), int(time.time())),
    )


def test_goose_rows_that_are_added_edited_and_cleared(home, goose):
    say(goose, "needle one")
    assert texts(home, "needle") == ["needle one"]
    say(goose, "needle two")
    assert texts(home, "needle") == ["needle two", "needle one"]
    goose.execute("UPDATE messages SET content_json = replace(content_json, 'one', 'first')")
    assert texts(home, "needle") == ["needle two", "needle first"]
    goose.execute("DELETE FROM messages")
    say(goose, "needle three")
    assert texts(home, "needle") == ["needle three"]
    assert b"needle two" not in index_bytes(home)


def test_gooses_data_folder_can_be_excluded(home, goose):
    say(goose, "needle")
    configure(home, 'search_exclude = ["~/.local/share/goose"]')
    found = home.json("search", "needle")
    assert (found["hits"], found["coverage"]["excluded"]) == ([], 1)


def test_a_goose_database_of_another_format_is_named(home, goose):
    goose.execute("DROP TABLE messages")
    (problem,) = home.json("search", "needle")["coverage"]["unreadable"]
    assert problem == {"source": goose.filename, "message": "no such table: messages"}
