"""The courier and the hooks as a client starts them. On Windows, launchers stand between."""

import json
import shlex

import psutil
import pytest

from tests.portable.sessions import BASH, TEXT, Session, is_alive, registered
from tests.rig import rpc
from tests.rig.home import PEERPOST
from tests.rig.waiting import until

BY_LAUNCHER = [PEERPOST, "mcp", "--client", "claude-code"]
either_way = pytest.mark.parametrize("command", [None, BY_LAUNCHER], ids=["registered", "launcher"])


@pytest.fixture(autouse=True)
def _installed(home):
    home.text("install", "claude-code")


@either_way
def test_a_message_and_its_reply_pass_whole_between_two_sessions(home, command):
    api, web = (Session(home, name).start_courier(command) for name in ("api", "web"))
    assert api.id in api.call("whoami")
    assert web.id in web.call("whoami")

    web.call("send", to="api", text=TEXT * 3000)
    api.got(TEXT * 3000)
    question = api.frames()[0].partition("] message ")[2].split()[0]
    api.call("send", to="web", text=f"{TEXT}\r\nback", reply_to=question)
    web.got(f"{TEXT}\r\nback")
    until(lambda: web.call("status", id=question).startswith("seen"))


def test_mail_for_a_killed_session_arrives_once_when_it_resumes(home):
    first = Session(home).start_courier()
    assert first.state() == "running"
    first.kill()
    sent = home.json("send", "api", TEXT)
    assert sent["deliveries"][0]["state"] == "queued"

    again = Session(home, session_id=first.id).start_courier()
    assert home.delivery(sent["id"], "--wait", 45)["evidence"] == "transcript"
    assert [TEXT in frame for frame in again.frames()] == [True]


@pytest.mark.slow
@either_way
def test_the_courier_ends_with_its_client_though_its_input_stays_open(home, command):
    session = Session(home).start_courier(command)
    session.call("whoami")
    couriers = psutil.Process(session.process.pid).children(recursive=True)
    couriers = [each for each in couriers if "mcp" in each.cmdline()]
    holder = psutil.Process(session.order("hold_couriers_input"))
    try:
        assert couriers
        session.kill()
        until(lambda: not any(map(is_alive, couriers)))
        assert is_alive(holder)
    finally:
        holder.kill()
    assert session.state() == "stopped"


@pytest.mark.parametrize("launcher", [None, PEERPOST], ids=["registered", "launcher"])
def test_a_hook_is_taken_for_its_clients_and_not_for_a_launchers(home, launcher):
    session = Session(home)
    command = registered(home, "hooks/hooks.json", "hooks", "SessionStart", 0, "hooks", 0)
    payload = {"hook_event_name": "SessionStart", "session_id": session.id, "cwd": TEXT}
    printed = session.run(
        *([launcher, "hook", "claude-code"] if launcher else command),
        stdin=json.dumps(payload, ensure_ascii=False),
    )
    output = json.loads(printed)["hookSpecificOutput"]
    assert session.id in output["additionalContext"]
    assert output["watchPaths"] == [str(home.state / f"bells/claude-code-{session.process.pid}")]


def test_a_command_that_a_session_runs_through_bash_is_that_sessions(home):
    session = Session(home)
    line = f"{shlex.quote(PEERPOST)} whoami --json"  # one command: under Wine, bash cannot fork
    assert json.loads(session.run(BASH, "-c", line))["id"] == session.id


def test_a_waiting_tool_call_blocks_no_other_and_ends_when_mail_comes(home):
    server = rpc.host(home, "bob")
    waiting = server.begin("tools/call", name="inbox", arguments={"wait": 100})
    assert "bob" in server.call("whoami")
    home.text("send", "bob", TEXT)
    answer = server.read()
    assert answer["id"] == waiting
    assert TEXT in answer["result"]["content"][0]["text"]
    server.process.stdin.close()
    assert server.process.wait(45) == 0
