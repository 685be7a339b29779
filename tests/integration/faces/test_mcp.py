"""The MCP server, driven by the official SDK and line by line."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import methods
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_PROTOCOL_VERSION

from peerpost.clients import PACKAGES
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.rpc import Server, host
from tests.rig.scripts import listed, message_ids, send
from tests.rig.waiting import until

_META = "io.modelcontextprotocol/"


def message(id_, method, /, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id_} if id_ else {})


def speaking(home, revision):
    server = host(home, "editor")
    greeting = server.request("initialize", protocolVersion=revision)["result"]
    assert greeting["protocolVersion"] == revision
    return server


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_sdk_drives_it(home, mode):
    async def drive():
        server = StdioServerParameters(
            command=PEERPOST, args=["--as", "editor", "mcp"], env=home.env
        )
        async with Client(server, mode=mode) as session:
            assert (session.protocol_version == LATEST_PROTOCOL_VERSION) == (mode != "legacy")

            async def call(tool, /, **arguments):
                result = await session.call_tool(tool, arguments)
                return result.is_error, result.content[0].text

            hints = {tool.name: tool.annotations for tool in (await session.list_tools()).tools}
            assert "hook" not in hints
            assert all(hints[name].read_only_hint for name in ("whoami", "who", "show", "status"))
            for name in ("set_name", "send", "inbox"):
                assert (bool(hints[name].read_only_hint), hints[name].destructive_hint) == (
                    False,
                    False,
                )
            assert (await call("whoami"))[1].startswith("editor.")
            assert "writer." in (await call("set_name", name="writer"))[1]
            failed, text = await call("send", to="writre", text="hi")
            assert failed
            assert "Did you mean writer." in text
            waiting = asyncio.ensure_future(call("inbox", wait=60))
            assert "(you)" in (await call("who"))[1]
            message_id = send(home, "writer", "for the host")
            assert message_ids((await waiting)[1]) == [message_id]
            assert (await call("send", to="terminal", text="back", reply_to=message_id))[
                1
            ].startswith("queued")
            assert (await call("status"))[1].startswith("queued")
            return message_id

    assert home.delivery(asyncio.run(drive()), "--wait", 30)["evidence"] == "ack"


@pytest.mark.parametrize("revision", HANDSHAKE_PROTOCOL_VERSIONS)
def test_each_revision_with_a_handshake_has_the_sdks_shapes_and_one_has_batches(home, revision):
    server = speaking(home, revision)
    methods.parse_server_result("initialize", revision, server.greeting)
    for method, params in (("ping", {}), ("tools/list", {}), ("tools/call", {"name": "whoami"})):
        result = server.request(method, **params)["result"]
        methods.parse_server_result(method, revision, result)
        assert "resultType" not in result
    server.write([message("a", "ping")])
    if revision == "2025-03-26":
        assert server.read() == [{"jsonrpc": "2.0", "id": "a", "result": {}}]
    else:
        assert server.read()["error"]["code"] == -32600


def test_the_stateless_revision_has_the_sdks_shapes_and_errors(home):
    revision = "2026-07-28"
    meta = {f"{_META}protocolVersion": revision, f"{_META}clientCapabilities": {}}
    server = Server(home, "--as", "editor", "mcp", handshake=False)

    error = server.request("tools/list", _meta=meta | {f"{_META}protocolVersion": "2099"})["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099")
    assert set(error["data"]["supported"]) == {revision, *HANDSHAKE_PROTOCOL_VERSIONS}
    for method, params in (
        ("server/discover", {}),
        ("tools/list", {}),
        ("tools/call", {"name": "whoami"}),
        ("tools/call", {"name": "send"}),
    ):
        result = server.request(method, _meta=meta, **params)["result"]
        methods.parse_server_result(method, revision, result)
        assert result["resultType"] == "complete"
        assert result["_meta"][f"{_META}serverInfo"]["name"] == "peerpost"
    assert server.request("tools/list")["error"]["code"] == -32602
    assert server.request("ping", _meta=meta)["error"]["code"] == -32601

    id_ = server.begin("subscriptions/listen", _meta=meta, notifications={"toolsListChanged": True})
    agreed = server.read()
    methods.parse_server_notification(agreed["method"], revision, agreed["params"])
    assert agreed["params"] == {"notifications": {}, "_meta": {f"{_META}subscriptionId": id_}}

    # A client whose probe timed out falls back on the same pipe.
    assert "result" in server.request("initialize", protocolVersion="2025-11-25")
    assert server.request("ping")["result"] == {}


def test_a_batch_is_answered_as_one_and_holds_up_nothing_else(home):
    server = speaking(home, "2025-03-26")
    waits = message("waits", "tools/call", name="inbox", arguments={"wait": 60})
    server.write([message(None, "notifications/initialized")])
    server.write([waits, message("me", "tools/call", name="whoami"), 5, message("odd", "what")])
    assert server.request("ping")["result"] == {}
    message_id = send(home, "editor", "for the batch")
    answers = {each["id"]: each for each in server.read()}
    assert answers.keys() == {"waits", "me", None, "odd"}
    assert message_ids(answers["waits"]["result"]["content"][0]["text"]) == [message_id]
    assert [answers[id_]["error"]["code"] for id_ in (None, "odd")] == [-32600, -32601]

    for refused in ([], [message("many", "ping")] * 101):
        server.write(refused)
        assert server.read()["error"]["code"] == -32600
    server.write([waits, message("kept", "ping")])
    server.write(message(None, "notifications/cancelled", requestId="waits"))
    assert [each["id"] for each in server.read()] == ["kept"]
    server.write([waits | {"id": "never"}, message("last", "ping")])
    server.process.stdin.close()
    assert [each["id"] for each in server.read()] == ["last"]


def test_mail_is_not_acknowledged_while_its_answer_waits_for_a_batch(home):
    server = speaking(home, "2025-03-26")
    home.text("--as", "absent", "whoami")
    server.call("whoami")
    message_id = send(home, "editor", "for the batch")
    slow = message("slow", "tools/call", name="send", arguments={"to": "absent", "text": "hi"})
    slow["params"]["arguments"]["wait"] = 60
    server.write([message("mail", "tools/call", name="inbox"), slow])
    assert home.delivery(message_id, "--wait", 30)["state"] == "seen"
    server.process.kill()
    (answer,) = server.read()
    assert message_ids(answer["result"]["content"][0]["text"]) == [message_id]


def test_tools_and_instructions_stay_under_3800_bytes(home):
    for client in PACKAGES:
        server = Server(home, "mcp", "--client", client)
        tools = server.request("tools/list")["result"]["tools"]
        text = json.dumps(tools) + server.greeting["instructions"]
        assert len(text.encode()) < 3800


def test_a_cancelled_wait_takes_no_mail(home):
    server = host(home, "editor")
    me = home.json("--as", "editor", "whoami")["id"]
    waiting = server.begin("tools/call", name="inbox", arguments={"wait": 60})
    until(lambda: listed(home, me)["reach"] == "wake")
    server.write(
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": waiting}}
    )
    until(lambda: listed(home, me)["reach"] == "next-turn")
    message_id = send(home, "editor", "later")
    assert message_ids(server.call("inbox")) == [message_id]


@pytest.mark.slow
def test_readers_of_one_mailbox_get_each_message_once(home):
    readers, sender = [host(home, "shared") for _ in range(3)], host(home, "sender")
    readers[0].call("whoami")

    def read(server):
        got = []
        while "stop now" not in (text := server.call("inbox", wait=60)):
            got += message_ids(text)
        return got

    with ThreadPoolExecutor() as pool:
        reading = [pool.submit(read, server) for server in readers]
        sent = [sender.call("send", to="shared", text="job").split()[1] for _ in range(100)]
        for left in (2, 1, 0):
            home.text("--as", "sender", "status", "--wait", 60)
            sender.call("send", to="shared", text="stop now")
            until(lambda left=left: sum(not each.done() for each in reading) <= left)
        assert sorted(id_ for each in reading for id_ in each.result()) == sorted(sent)


def test_with_no_flag_it_serves_the_session_that_started_it_or_else_the_terminal(home):
    assert Server(home, "mcp").call("whoami").startswith("terminal.")
    fixtures.running(home, "parent", process=psutil.Process())
    assert Server(home, "mcp").call("whoami").startswith("parent.")


def test_bad_calls_get_errors_and_the_server_goes_on(home):
    server = host(home, "editor")
    server.write(b"\xff{")
    assert server.read()["error"]["code"] == -32700
    assert server.request("server/discover")["error"]["code"] == -32601
    assert server.request("tools/call", name="approve")["error"]["code"] == -32602
    assert "needs text" in server.call("send", to="editor", fails=True)
    assert "must be a number" in server.call("inbox", wait="soon", fails=True)
    assert "It takes" in server.call("send", to="editor", body="hi", fails=True)
    server.process.stdin.close()
    assert server.process.wait() == 0


def test_the_servers_load_neither_click_nor_rich_nor_spaces(home):
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "0123456789"})
    call = json.dumps({"id": 1, "method": "tools/call", "params": {"name": "who"}})
    for arguments, stdin in ((["hook", "claude-code"], start), (["--as", "x", "mcp"], call)):
        trace = home.run(*arguments, stdin=stdin, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        loaded = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
        assert "apsw" in loaded
        assert not loaded & {"click", "rich", "psutil", "httpx", "nacl", "peerpost.spaces"}
