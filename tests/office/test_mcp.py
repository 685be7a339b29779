"""The MCP server, driven by the official SDK and line by line."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import psutil
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from peerpost.clients import PACKAGES
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.rpc import Server, host
from tests.rig.scripts import listed, message_ids, send
from tests.rig.waiting import until


def test_the_official_sdk_drives_it(home):
    async def drive():
        server = StdioServerParameters(
            command=PEERPOST, args=["--as", "editor", "mcp"], env=home.env
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()

            async def call(tool, /, **arguments):
                result = await session.call_tool(tool, arguments)
                return result.is_error, result.content[0].text

            names = {tool.name for tool in (await session.list_tools()).tools}
            assert names >= {"whoami", "set_name", "who", "show", "send", "inbox", "status"}
            assert "hook" not in names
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


def test_tools_and_instructions_stay_under_3800_bytes(home):
    for client in PACKAGES:
        server = Server(home, "mcp", "--client", client)
        tools = json.dumps(server.request("tools/list")["result"]["tools"])
        assert len((tools + server.greeting["instructions"]).encode()) < 3800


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
