"""What clients write, damaged field by field and byte by byte: no crash, and no false proof."""

import json
import os
import tempfile
from contextlib import closing, suppress

import apsw
import pytest
from hypothesis import given

from peerpost.actions.calls import open_runtime
from peerpost.clients import PACKAGES
from peerpost.clients.goose import database
from peerpost.clients.protocol import Depth, HookOutput
from peerpost.core import envelope, records
from peerpost.courier import hooks
from peerpost.host import processes
from peerpost.sessions import presence, roster
from tests.rig import fixtures, opencode_records
from tests.rig.mutations import as_lines, one_field_wrong, spliced
from tests.rig.simulation.sessions import IN_MEMORY

ID, DATE = "1c54daa1-bcf3-4571-870b-29a2c7918e49", "2026-01-01T00:00:00.000Z"
TOKEN, BODY = "0123456789abcdef", "TheWholeBody"
FRAME = envelope.frame(envelope.Letter("m1", "ann", "id", 0, BODY), TOKEN).text
CLAUDE_ROW = {"sessionId": ID, "timestamp": DATE, "cwd": "/shop"}
SAID = [{"type": "text", "text": FRAME}]
# In each, a model answers with the frame in its context.
TRANSCRIPTS = {
    "claude-code": [
        {"type": "user", "uuid": "u", "parentUuid": None, "message": {"content": SAID}}
        | CLAUDE_ROW,
        {"type": "attachment", "uuid": "h", "parentUuid": "u", "attachment": {"type": "date"}},
        {"type": "assistant", "uuid": "a", "parentUuid": "h", "message": {"id": "r", "model": "m"}},
    ],
    "pi": [
        {"type": "session", "version": 3, "id": ID, "timestamp": DATE, "cwd": "/shop"},
        {"type": "custom_message", "id": "m", "parentId": None, "content": SAID},
        {"type": "session_info", "id": "n", "parentId": "m", "name": "api", "timestamp": DATE},
        {
            "type": "message",
            "id": "a",
            "parentId": "n",
            "timestamp": DATE,
            "message": {"role": "assistant", "content": "ok", "stopReason": "stop"},
        },
    ],
    "codex": [
        {"type": "session_meta", "payload": {"id": ID, "cwd": "/shop", "history_base": {}}},
        {
            "type": "response_item",
            "ordinal": 1,
            "timestamp": DATE,
            "payload": {"type": "message", "role": "user", "content": SAID},
            "metadata": {"history_sequence": 1, "sampled_through_sequence": 0},
        },
        {
            "type": "response_item",
            "payload": {"type": "message", "role": "assistant", "content": [{"text": "ok"}]},
            "metadata": {"history_sequence": 2, "sampled_through_sequence": 1},
        },
    ],
    "goose": [
        ["user", SAID, {"agentVisible": True}],
        ["assistant", [{"type": "text", "text": "ok"}], {"inference": {"model": "m"}}],
    ],
    "opencode": [
        [{"role": "user"}, SAID],
        [{"role": "assistant", "parentID": "msg_0"}, [{"type": "step-start"}, {"type": "text"}]],
    ],
}
PLACES = {
    "claude-code": f".claude/projects/-shop/{ID}.jsonl",
    "pi": f".pi/agent/sessions/--shop--/2026-01-01T00-00-00-000Z_{ID}.jsonl",
    "codex": f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{ID}.jsonl",
    "goose": ".local/share/goose/sessions/sessions.db",
    "opencode": ".local/share/opencode/opencode.db",
}
IN_LINES = [client for client in PACKAGES if client not in ("goose", "opencode")]


@pytest.fixture
def runtime():
    with (
        tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder,
        closing(open_runtime(folder)) as runtime,
    ):
        yield runtime


def write(home, client, rows):
    """Gives the transcript's name."""
    path = home.path / PLACES[client]
    path.parent.mkdir(parents=True, exist_ok=True)
    if client in IN_LINES:
        path.write_bytes(rows if isinstance(rows, bytes) else as_lines(rows))
        return str(path)
    path.unlink(missing_ok=True)
    if client == "opencode":
        return opencode_records.write(path, rows)
    db, root = apsw.Connection(str(path)), str(path.parents[1])
    db.execute(
        f"""PRAGMA synchronous = OFF;
        CREATE TABLE sessions AS SELECT '1_1' id, '{DATE}' created_at, '{DATE}' updated_at;
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id DEFAULT '1_1', message_id,
            created_timestamp, role, content_json, metadata_json)"""
    )
    for row in rows:
        cells = [*row, None, None, None][:3] if isinstance(row, list) else [row] * 3
        texts = [
            cells[0] if cells[0] in ("user", "assistant") else None,
            *map(json.dumps, cells[1:]),
        ]
        db.execute("INSERT INTO messages (role, content_json, metadata_json) VALUES (?,?,?)", texts)
    db.close()
    with database.opened(root) as opened:
        return opened.by_own_id("1_1").transcript


def is_proven(runtime, name, transcript):
    client, digests = runtime.client(name), {TOKEN: envelope.digest(FRAME)}
    reading = client.proof.prove(transcript, None, digests)
    client.proof.prove(transcript, reading.bookmark, digests)
    client.proof.bookmark(transcript)
    json.dumps(records.as_json(list(client.transcripts.last_turns(transcript))))
    client.survey(Depth.EVERYTHING)
    return ("answered", TOKEN) in reading.events


def assert_roster_is_whole(runtime, *session_ids):
    """A client whose survey raises hides all its sessions, and that is the problem reported."""

    found = roster.who(runtime, presence.scan(runtime), None, everyone=True)
    assert not [problem for problem in found.problems if problem.source in PACKAGES]
    assert {each.id for each in found.sessions if each.state == "running"} >= set(session_ids)
    json.dumps(records.as_json(found), allow_nan=False)


@pytest.mark.parametrize("client", PACKAGES)
def test_a_transcript_with_any_field_wrong(home, runtime, client):
    assert is_proven(runtime, client, write(home, client, TRANSCRIPTS[client]))
    for rows in one_field_wrong(TRANSCRIPTS[client]):
        if is_proven(runtime, client, write(home, client, rows)):
            assert BODY in str(rows)
            assert "'assistant'" in str(rows)


@pytest.mark.parametrize("client", IN_LINES)
def test_a_transcript_with_any_bytes_wrong(home, runtime, client):
    @given(spliced(as_lines(TRANSCRIPTS[client])))
    def read(data):
        assert not is_proven(runtime, client, write(home, client, data)) or BODY.encode() in data

    read()


@pytest.mark.parametrize("client", IN_LINES)
def test_a_line_that_a_kill_tore_does_not_make_its_frame_unprovable(home, runtime, client):
    """An unprovable message is never repeated, and no client reads such a line back."""
    data = as_lines(TRANSCRIPTS[client])
    torn = data[: data.index(BODY.encode())] + as_lines(TRANSCRIPTS[client][-1:])
    transcript = write(home, client, as_lines(TRANSCRIPTS[client][-1:] * (client != "pi")) + torn)
    assert not runtime.client(client).proof.prove(transcript, None, {TOKEN: "0-0"}).events


def pi_record():
    header, _, naming, _ = TRANSCRIPTS["pi"]
    facts = {"format": 1, "id": ID, "process": processes.own_key(), "mode": "tui", "port": 0}
    return facts | {"header": header, "names": [naming], "since": 1e12, "transcript": "/none"}


def test_one_record_with_any_field_wrong_hides_no_other_session(home, runtime):
    sound, damaged = fixtures.running(home, "sound"), fixtures.running(home, "damaged")
    fixtures.desktop_record(home, ID, title="api", titleSource="user", cwd="/shop")
    (desktop,) = home.path.rglob("local_*.json")
    assert_roster_is_whole(runtime, sound.id, damaged.id)
    os.mkdir(pi_folder := os.path.join(runtime.folder, "pi"))
    samples = {path: json.loads(path.read_text()) for path in (damaged.path, desktop)}
    samples[home.path / pi_folder / f"{os.getpid()}-{ID}.json"] = pi_record()
    os.mkdir(other_folder := os.path.join(runtime.folder, "opencode"))
    samples[home.path / other_folder / f"{os.getpid()}-1.json"] = opencode_records.record()
    for path, sample in samples.items():
        for record in one_field_wrong(sample):
            path.write_text(json.dumps(record))
            assert_roster_is_whole(runtime, sound.id)


def payloads(client):
    if client == "pi":
        calls = [{"name": "edit", "path": "a.py", "command": "ls"}]
        return [{"event": e, "record": pi_record(), "calls": calls} for e in ("start", "step")]
    if client == "opencode":
        record, call = opencode_records.record(), {"name": "edit", "filePath": "a.py"}
        facts = {"record": record, "session": record["sessions"][0], "call": call}
        return [facts | {"event": event} for event in ("start", "step")]
    given = {"file_path": "a.py", "command": "*** Add File: a.py", "to": "ann", "message": "hi"}
    tools = {"claude-code": ("Edit", "SendMessage"), "codex": ("apply_patch",)}
    events = [
        {"hook_event_name": "SessionStart", "cwd": "/shop", "source": "clear"},
        {"hook_event_name": "UserPromptSubmit", "prompt": FRAME, "permission_mode": "default"},
        {
            "hook_event_name": "PostToolBatch",
            "tool_calls": [{"tool_name": "Edit", "tool_input": given}],
        },
        *(
            {"hook_event_name": "PreToolUse", "tool_name": t, "tool_input": given}
            for t in tools[client]
        ),
    ]
    return [{"session_id": ID, "transcript_path": "/none"} | event for event in events]


# Goose's hooks count only below a real Goose, and tests/real/goose/ has those.
@pytest.mark.parametrize("client", [*IN_LINES, "opencode"])
def test_a_hook_with_any_field_wrong_blocks_no_prompt_and_spoils_no_roster(runtime, client):
    for sample in payloads(client):
        hooks.handle(runtime, client, sample, {"threadId": ID})
        for payload in one_field_wrong(sample):
            output = HookOutput()
            with suppress(Exception):  # the faces turn it into no output
                output = hooks.handle(runtime, client, payload, {"threadId": ID})
            assert (output.status, '"block"' in output.stdout) == (0, False)
        assert_roster_is_whole(runtime)
    for session in roster.who(runtime, presence.scan(runtime), None, everyone=True).sessions:
        assert session.id.isprintable(), "an id stands in the first line of a frame"
