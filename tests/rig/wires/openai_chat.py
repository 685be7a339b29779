"""The streamed Chat Completions API."""

import json
import uuid

from tests.rig.model import Request, Say

PATH = "/v1/chat/completions"
_SESSION_HEADERS = ("agent-session-id", "x-session-affinity")  # Goose's; pi's and OpenCode's


def parse(headers, body):
    texts, fresh = [], []
    for message in body["messages"]:
        pieces = _texts(message.get("content"))
        texts += pieces
        fresh = [] if message["role"] == "assistant" else fresh + pieces
    tools = [tool["function"]["name"] for tool in body.get("tools") or []]
    return Request(
        session_id=next(filter(None, map(headers.get, _SESSION_HEADERS)), None),
        texts=texts,
        fresh_texts=fresh,
        tools=tools,
        side_call=not tools,
        body=body,
    )


def _texts(content):
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or [] if block["type"] == "text"]


def stream(request, step):
    if isinstance(step, Say):
        delta, finish_reason = {"content": step.text}, "stop"
    else:
        function = {"name": step.name_in(request), "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function"}
        delta, finish_reason = {"tool_calls": [call | {"function": function}]}, "tool_calls"
    common = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": request.body["model"],
    }
    usage = {
        "prompt_tokens": request.tokens,
        "completion_tokens": 1,
        "total_tokens": request.tokens + 1,
    }
    for chunk in (
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}], "usage": usage},
    ):
        yield f"data: {json.dumps(common | chunk)}\n\n"
    yield "data: [DONE]\n\n"
