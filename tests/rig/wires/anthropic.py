"""The streamed Messages API."""

import json
import uuid

from tests.rig.model import Request, Say

PATH = "/v1/messages"
_COMPACTION_PROMPT = "create a detailed summary of the conversation"


def parse(headers, body):
    texts, fresh = [], []
    for message in body["messages"]:
        pieces = list(_texts(message["content"]))
        texts += pieces
        fresh = [] if message["role"] == "assistant" else fresh + pieces
    tools = [tool["name"] for tool in body.get("tools", [])]
    return Request(
        session_id=headers.get("x-claude-code-session-id"),
        texts=texts,
        fresh_texts=fresh,
        tools=tools,
        subagent="x-claude-code-agent-id" in headers,
        side_call=not tools or any(_COMPACTION_PROMPT in text for text in fresh),
        body=body,
    )


def _texts(content):
    if isinstance(content, str):
        yield content
        return
    for block in content:
        if block["type"] == "text":
            yield block["text"]
        elif block["type"] == "tool_result":
            yield from _texts(block.get("content", ""))


def stream(request, step):
    """A list of calls is one response that makes them in parallel."""
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "usage": {"input_tokens": request.tokens, "output_tokens": 1},
    }
    events = [{"type": "message_start", "message": message}]
    for index, each in enumerate(step if isinstance(step, list) else [step]):
        block, delta = _block(request, each)
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}})
    for event in (*events, {"type": "message_stop"}):
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _block(request, step):
    if isinstance(step, Say):
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": step.name_in(request)}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    return call | {"input": {}}, delta
