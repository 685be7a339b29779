"""The streamed Responses API, as Codex speaks it.

A `Call` goes to the tool itself where the request lists it. In code mode it becomes a script.
"""

import json
import uuid

from tests.rig.model import Request, Say

PATH = "/v1/responses"
_BY_MODEL = ("function_call", "custom_tool_call")


def parse(headers, body):
    texts, fresh, tools = [], [], list(_tool_names(body.get("tools", [])))
    for item in body["input"]:
        pieces = list(_texts(item.get("content") or item.get("output") or []))
        texts += pieces
        tools += _tool_names(item.get("tools", []))
        is_models = item.get("role") == "assistant" or item.get("type") in _BY_MODEL
        fresh = [] if is_models else fresh + pieces
    turn = json.loads(headers.get("x-codex-turn-metadata", "{}"))
    return Request(
        session_id=headers.get("session-id"),
        texts=texts,
        fresh_texts=fresh,
        tools=tools,
        subagent=headers.get("thread-id") != headers.get("session-id"),
        side_call=turn.get("request_kind") != "turn" or turn.get("thread_source") == "thread_title",
        body=body,
    )


def _tool_names(tools):
    """A tool in a namespace is `namespace__name`."""
    for tool in tools:
        if tool["type"] == "namespace":
            yield from (f"{tool['name']}__{name}" for name in _tool_names(tool["tools"]))
        elif "name" in tool:
            yield tool["name"]


def _texts(content):
    if isinstance(content, str):
        yield content
    else:
        yield from (_unwrapped(part["text"]) for part in content if "text" in part)


def _unwrapped(text):
    """What a model reads in an MCP result that a script printed as JSON."""
    try:
        return "\n".join(part["text"] for part in json.loads(text)["content"])
    except (ValueError, KeyError, TypeError):
        return text


def stream(request, step):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": request.tokens, "output_tokens": 1, "total_tokens": request.tokens + 1}
    for event in (
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": _item(request, step)},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ):
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _item(request, step):
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        return {"type": "message", "role": "assistant", "content": content}
    call = {"call_id": f"call_{uuid.uuid4().hex}"}
    full_name = step.name_in(request)
    runner = next((name for name in request.tools if name.split("__")[-1] == "exec"), None)
    if runner and full_name not in request.tools:
        full_name, script = runner, _script(step)
    else:
        script = step.arguments.get("script")
    namespace, _, name = full_name.rpartition("__")
    call |= {"name": name} | ({"namespace": namespace} if namespace else {})
    if full_name == runner:
        return call | {"type": "custom_tool_call", "input": script}
    return call | {"type": "function_call", "arguments": json.dumps(step.arguments)}


def _script(step):
    return (
        f"const wanted = {json.dumps(step.tool)};\n"
        "const tool = ALL_TOOLS.find(t => t.name == wanted || t.name.endsWith('__' + wanted));\n"
        f"text(await tools[tool.name]({json.dumps(step.arguments)}));"
    )
