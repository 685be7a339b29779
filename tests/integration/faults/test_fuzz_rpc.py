"""One real MCP server through all the damaged calls: each is answered, and it goes on."""

import json

import pytest
from hypothesis import given, settings

from peerpost.mcp import catalog
from tests.rig import rpc
from tests.rig.mutations import ANY_JSON, ODD_VALUES, one_field_wrong, spliced

CALL = {
    "jsonrpc": "2.0",
    "id": "fuzz",
    "method": "tools/call",
    "params": {"name": "send", "arguments": {"to": "ann", "text": "hi"}, "_meta": {"a": 1}},
}
SOUND = {"to": "ann", "address": "ann", "name": "ann", "text": "hello there", "action": "start"}


def survives(server, line):
    """What it answered before the next tool call. Those run in order; a ping would overtake."""
    server.write(line)
    server.write(CALL | {"id": "next", "params": {"name": "whoami"}})
    answers = []
    while (answer := server.read())["id"] != "next":
        assert answer["jsonrpc"] == "2.0"
        assert ("result" in answer) != ("error" in answer)
        assert "failed unexpectedly" not in json.dumps(answer)
        answers.append(answer)
    assert not answer["result"]["isError"]
    return answers


def test_a_request_with_any_field_wrong_is_answered(home):
    server = rpc.host(home, "ann")
    for request in one_field_wrong(CALL):
        is_notification = request.get("id") is None
        assert len(survives(server, request)) == (not is_notification), request


def test_a_batch_with_any_field_wrong_is_answered_as_one(home):
    server = rpc.host(home, "ann")
    server.request("initialize", protocolVersion="2025-03-26")
    for request in one_field_wrong(CALL):
        server.write([request, {"jsonrpc": "2.0", "id": "fuzz", "method": "ping"}])
        assert len(server.read()) == 1 + (request.get("id") is not None), request


def test_a_stateless_request_with_any_field_wrong_is_answered(home):
    server = rpc.Server(home, "--as", "ann", "mcp", handshake=False)
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    for params in one_field_wrong({"name": "whoami", "_meta": meta}):
        answer = server.request("tools/call", **params)
        assert "error" in answer or not answer["result"]["isError"], params


@pytest.mark.slow
def test_any_line_leaves_the_server_serving(home):
    server = rpc.host(home, "ann")

    @settings(max_examples=400)
    @given(spliced(json.dumps(CALL).encode()) | ANY_JSON.map(lambda v: json.dumps(v).encode()))
    def serve(line):
        survives(server, line)

    serve()
    assert "ann" in server.call("whoami")


def test_every_tool_takes_or_explains_any_argument(home):
    server, unexplained = rpc.host(home, "ann"), []
    for name, tool in catalog.TOOLS.items():
        for key in tool.parameters:
            for odd in ODD_VALUES:
                arguments = {each: SOUND[each] for each in tool.required} | {key: odd}
                result = server.request("tools/call", name=name, arguments=arguments)["result"]
                if (said := result["content"][0]["text"]).startswith(("internal", "system")):
                    unexplained.append((name, key, odd, said))
    assert not unexplained
