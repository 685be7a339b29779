"""Rows and places of Codex, pi and Goose that a scripted conversation does not produce."""

import json
import re
import time
import uuid
from importlib import import_module
from itertools import pairwise

import apsw
import pytest

from peerpost.clients.kit import packed
from tests.rig.transcripts import Transcript, configure, hits, index_bytes, texts


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def roles(home, text):
    return sorted(hit["role"] for hit in hits(home, text))


def turns(home, address):
    return [(turn["role"], turn["text"]) for turn in home.json("show", address)["turns"]]


def rollout(home, *items, source="cli"):
    """An item with a payload is a whole row."""
    thread_id = str(uuid.uuid4())
    path = home.path / f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{thread_id}.jsonl"
    meta = {"type": "session_meta", "payload": {"cwd": str(home.project), "source": source}}
    rows = (i if "payload" in i else {"type": "response_item", "payload": i} for i in items)
    return thread_id, write(path, meta, *rows)


def pack(path):
    target = path.with_name(path.name + packed.SUFFIX)
    target.write_bytes(import_module(packed._LIBRARY).compress(path.read_bytes()))
    return target


def codex_says(text, role="assistant"):
    return {"type": "message", "role": role, "content": [{"text": text}]}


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


def test_codex_nested_subagents_and_archiving(home):
    owner, path = rollout(home, codex_says("needle"))
    parent = owner
    for _ in range(2):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
        parent, _ = rollout(home, codex_says("needle"), source=source)
    assert [hit["session"]["id"] for hit in hits(home, "needle")] == [owner] * 3
    (home.path / ".codex/archived_sessions").mkdir()
    path.rename(home.path / ".codex/archived_sessions" / path.name)
    assert [hit["session"]["state"] for hit in hits(home, "needle")] == ["archived"] * 3


def test_a_packed_rollout_counts_once_and_a_damaged_one_is_named(home):
    thread_id, path = rollout(home, codex_says("needle"))
    twin = pack(path)
    assert texts(home, "needle") == ["needle"]
    path.unlink()
    assert texts(home, "needle") == ["needle"]
    assert turns(home, thread_id) == [("assistant", "needle")]
    for damaged in (twin.read_bytes()[:-9], b"junk"):
        twin.write_bytes(damaged)
        (problem,) = home.json("search", "needle")["coverage"]["unreadable"]
        assert (problem["source"], problem["message"][:21]) == (str(twin), "it cannot be unpacked")
    assert not list((home.base / "tmp").iterdir())


def test_every_kind_of_codex_row_has_its_role(home):
    def row(kind, **payload):
        return {"type": kind, "payload": payload}

    shell = "<user_shell_command>\n<command>\nis-typed-call\n</command>\n<result>\nis-its-result"
    unsaid = ("dynamic_tools_updated", "retained_context", "security_risk_score", "event_msg")
    thread_id, _ = rollout(
        home,
        codex_says("<user_instructions>is-standing", "user"),
        codex_says("is-typed", "user"),
        codex_says("<turn_aborted>is-notice", "user"),
        codex_says(f"{shell}\n</result>\n</user_shell_command>", "user"),
        {"type": "agent_message", "author": "/root", "content": [{"text": "is-agent"}]},
        row("inter_agent_communication", author="/root", content="is-older-agent"),
        {"type": "local_shell_call", "action": {"command": ["is-local"]}},
        {"type": "web_search_call", "action": {"query": "is-web"}},
        {"type": "image_generation_call", "revised_prompt": "is-drawn", "result": "is-picture"},
        {"type": "tool_search_output", "tools": [{"name": "is-tool"}]},
        {"type": "additional_tools", "tools": [{"name": "is-definition"}]},
        {"type": "ghost_snapshot", "ghost_commit": {"id": "is-commit"}},
        row("compacted", message="is-summary", replacement_history=[codex_says("is-typed")]),
        row("realtime_item", type="transcript_segment", role="user", text="is-spoken"),
        row("realtime_item", type="turn_input_accepted", input="is-spoken"),
        *(row(kind, type="agent_message", message="is-repeated") for kind in unsaid),
    )
    assert said(home) == {
        "user": ["spoken", "typed"],
        "context": ["notice", "summary"],
        "peer": ["agent", "older-agent"],
        "tool-call": ["drawn", "local", "typed-call", "web"],
        "tool-result": ["its-result", "tool"],
    }
    assert [role for role, _ in turns(home, thread_id)] == ["user", "peer", "peer", "user"]


def said(home):
    """What follows `is-` in each passage, by role."""
    found = {}
    for hit in hits(home, "is-", "--limit", 100):
        found.setdefault(hit["role"], []).append(re.search(r"is-([\w-]+)", hit["text"])[1])
    return {role: sorted(words) for role, words in found.items()}


def test_codexs_first_format(home):
    thread_id, path = rollout(home)
    header = {"id": thread_id, "timestamp": "2025-05-01T00:00:00Z", "instructions": "is-standing"}
    asked, answered = codex_says("is-asked", "user"), codex_says("is-answered")
    write(path, header, {"record_type": "state", "note": "is-state"}, asked, answered)
    assert said(home) == {"user": ["asked"], "assistant": ["answered"]}
    assert turns(home, thread_id) == [("user", "is-asked"), ("assistant", "is-answered")]


def test_what_claude_code_writes_in_the_name_of_the_person_or_the_model(home):
    session = Transcript(
        home,
        "<command-name>/is-command</command-name>",
        "<local-command-stdout>is-printed</local-command-stdout>",
        "<bash-input>is-run</bash-input>",
        "<bash-stdout>is-output</bash-stdout><bash-stderr></bash-stderr>",
        "<task-notification>is-done</task-notification>",
        "[Request interrupted by user] is-escape",
        '<teammate-message teammate_id="a">is-teammate</teammate-message>',
    )
    error = {"role": "assistant", "model": "<synthetic>", "content": "is-error"}
    session.append(session.line("assistant", message=error))
    assert said(home) == {
        "user": ["command"],
        "context": ["done", "error", "escape", "printed"],
        "tool-call": ["run"],
        "tool-result": ["output"],
        "peer": ["teammate"],
    }
    rows = [json.loads(line) for line in session.path.read_text().splitlines()]
    write(session.path, rows[0], *(b | {"parentUuid": a["uuid"]} for a, b in pairwise(rows)))
    assert [role for role, _ in turns(home, session.id)] == ["peer"]


def test_pis_first_format_gives_turns(home):
    def message(role, **fields):
        return {"type": "message", "message": {"role": role, **fields}}

    session_id = str(uuid.uuid4())
    write(
        home.path / f".pi/agent/sessions/--shop--/2026-01-01T00-00-00-000Z_{session_id}.jsonl",
        {"type": "session", "id": session_id, "cwd": str(home.project)},
        message("user", content="is-asked"),
        message("hookMessage", customType="x", content="is-hook"),
        message("compactionSummary", summary="is-summary"),
        {"type": "context_edit", "targetId": "is-id", "replacement": {"content": "is-edit"}},
        message("assistant", content=[{"type": "text", "text": "is-answered"}]),
    )
    assert turns(home, session_id) == [("user", "is-asked"), ("assistant", "is-answered")]
    assert said(home) == {
        "user": ["asked"],
        "assistant": ["answered"],
        "context": ["edit", "hook", "summary"],
    }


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


def say(goose, text, *blocks):
    goose.execute(
        "INSERT INTO messages VALUES (NULL, 'm', '20260101_1', 'user', ?, ?, '{}')",
        (json.dumps([{"type": "text", "text": text}, *blocks]), int(time.time())),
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


def test_gooses_rarer_blocks(home, goose):
    call = {"status": "success", "value": {"name": "x", "arguments": {"a": "is-call"}}}
    say(
        goose,
        "is-typed",
        {"type": "frontendToolRequest", "toolCall": call},
        {"type": "toolRequest", "toolCall": {"status": "error", "error": "is-bad-call"}},
        {"type": "actionRequired", "data": {"actionType": "toolConfirmation", "a": "is-call"}},
        {"type": "actionRequired", "data": {"actionType": "elicitation", "message": "is-asked"}},
        {"type": "document", "mimeType": "application/pdf", "data": "is-encoded"},
        {"type": "systemNotification", "msg": "is-notice"},
    )
    assert said(home) == {
        "user": ["typed"],
        "tool-call": ["call"],
        "context": ["asked", "bad-call", "notice"],
    }


def test_gooses_data_folder_can_be_excluded(home, goose):
    say(goose, "needle")
    configure(home, 'search_exclude = ["~/.local/share/goose"]')
    found = home.json("search", "needle")
    assert (found["hits"], found["coverage"]["excluded"]) == ([], 1)


def test_a_goose_database_of_another_format_is_named(home, goose):
    goose.execute("DROP TABLE messages")
    (problem,) = home.json("search", "needle")["coverage"]["unreadable"]
    assert problem == {"source": goose.filename, "message": "no such table: messages"}
