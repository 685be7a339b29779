"""What the terminal client cannot be made to do: the desktop app's tools, and managed settings.

These use hand-made payloads and records, so they show peerpost's answer and no more.
"""

import json

import pytest

from peerpost.clients.claude_code import launch, registry
from peerpost.clients.claude_code import managed as claude_managed
from tests.rig import fixtures, rpc
from tests.rig.scripts import query, send


def before_tool(server, tool, **given):
    output = server.call(
        "hook",
        hook_event_name="PreToolUse",
        session_id=server.session.id,
        tool_name=f"mcp__ccd_session_mgmt__{tool}",
        tool_input=json.dumps(given),
    )
    return json.loads(output).get("hookSpecificOutput", {})


def test_the_desktop_apps_tools_are_helped_only_where_they_would_fail(home):
    server = rpc.courier(home, "alice", entrypoint="claude-desktop")
    in_app = fixtures.desktop_record(home, fixtures.running(home, entrypoint="claude-desktop").id)
    in_terminal = fixtures.running(home, "bob")
    assert "who tool" in before_tool(server, "list_sessions")["additionalContext"]
    assert before_tool(server, "send_message", session_id=in_app, message="native") == {}
    for address in ("bob", f"local_{in_terminal.id}"):
        answer = before_tool(server, "send_message", session_id=address, message="carried")
        assert "took this message over" in answer["permissionDecisionReason"]
    assert query(home, "SELECT recipient FROM deliveries") == [(in_terminal.id,)] * 2


def test_a_frame_that_surfaces_in_another_session_of_the_window_is_blocked(home):
    server = rpc.courier(home, "alice")
    send(home, server.session.id, "for the first", "--quiet")
    frame = server.call("inbox")
    prompt = f'<cross-session-message from="peerpost:x">\n{frame}\n</cross-session-message>'
    answers = [
        json.loads(
            server.call("hook", hook_event_name="UserPromptSubmit", session_id=id_, prompt=prompt)
        )
        for id_ in (server.session.id, "another-session")
    ]
    assert [answer.get("decision") for answer in answers] == [None, "block"]


@pytest.mark.parametrize(
    ("managed", "user", "project", "rule"),
    [
        ("refuse", "accept", None, "refuse"),
        ("accept", "hold", None, "accept"),
        (None, "hold", "accept", "hold"),
        (None, "accept", "hold", "hold"),
        (None, "a later word", None, "hold"),
        (None, "{", None, "unknown"),
    ],
)
def test_which_inbound_setting_counts(home, monkeypatch, managed, user, project, rule):
    monkeypatch.setattr(claude_managed, "FOLDER", str(home.folder("managed")))
    for path, value in (
        (home.base / "managed/managed-settings.json", managed),
        (home.folder("home/.claude") / "settings.json", user),
        (home.folder("shop/.claude") / "settings.json", project),
    ):
        if value:
            path.write_text(value if value == "{" else json.dumps({"crossSessionInbound": value}))
    record = registry.read(str(home.path / ".claude"), fixtures.running(home).process.pid)
    assert launch.terms(record).inbound == rule
